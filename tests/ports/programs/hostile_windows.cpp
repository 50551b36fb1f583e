// Programs that are hard to watch. Each must print and return what it does bare. Usage: hostile_windows SCENE [ARGUMENT...]
#include <windows.h>

#include <atomic>
#include <csetjmp>
#include <cstdio>
#include <cstring>
#include <map>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

static void *volatile sink;
static void allocate() { free(sink = malloc(100)); }
// Enough for the process to be searched as it ends.
static void leak() { for (int pass = 0; pass < 300; pass++) sink = memset(malloc(5000), 1, 5000); }

static void print_line() {
    for (const wchar_t *unit = wcsstr(GetCommandLineW(), L" line"); *unit; unit++) printf("%x ", *unit);
    puts("");
}

static DWORD run(std::string arguments, DWORD flags = 0) {
    std::string line = "hostile_windows " + arguments;
    STARTUPINFOA start = {sizeof start};
    PROCESS_INFORMATION child;
    DWORD status;
    fflush(stdout);
    if (!CreateProcessA(NULL, &line[0], NULL, NULL, TRUE, flags, NULL, NULL, &start, &child)) return GetLastError();
    if (flags & CREATE_SUSPENDED) printf("it was suspended %lu time\n", ResumeThread(child.hThread));
    WaitForSingleObject(child.hProcess, INFINITE);
    GetExitCodeProcess(child.hProcess, &status);
    CloseHandle(child.hProcess), CloseHandle(child.hThread);
    return status;
}

static void children() {
    printf("%lx\n", run("wide_status"));
    printf("%lx\n", run("line \"a b\" c\\\"d", CREATE_SUSPENDED));
    char missing[] = "no_such_program";
    STARTUPINFOA start = {sizeof start};
    PROCESS_INFORMATION child;
    BOOL has_started = CreateProcessA(NULL, missing, NULL, NULL, FALSE, 0, NULL, NULL, &start, &child);
    printf("%d %lu\n", has_started, GetLastError());
}

static void last_error() {
    std::thread([] {
        SetLastError(1234);
        HeapFree(GetProcessHeap(), 0, HeapAlloc(GetProcessHeap(), 0, 100));
        VirtualFree(VirtualAlloc(NULL, 1 << 16, MEM_COMMIT, PAGE_READWRITE), 0, MEM_RELEASE);
        printf("%lu\n", GetLastError());
        for (int time = 0; time < 2; time++) CreateEventA(NULL, FALSE, FALSE, "one name"), printf("%lu\n", GetLastError());
        CreateFileA("no such file", GENERIC_READ, 0, NULL, OPEN_EXISTING, 0, NULL), printf("%lu\n", GetLastError());
        CloseHandle((HANDLE)0x7654), printf("%lu\n", GetLastError());
        GetProcAddress(GetModuleHandleA(NULL), "clCreateBuffer"), printf("%lu\n", GetLastError());
    }).join();
}

static void own_header() {
    char *base = (char *)GetModuleHandleA(NULL);
    auto &header = ((IMAGE_NT_HEADERS *)(base + ((IMAGE_DOS_HEADER *)base)->e_lfanew))->OptionalHeader;
    auto *entry = (IMAGE_IMPORT_DESCRIPTOR *)(base + header.DataDirectory[IMAGE_DIRECTORY_ENTRY_IMPORT].VirtualAddress);
    for (; entry->Name; entry++) puts(base + entry->Name);
}

static void fibers() {
    static void *home = ConvertThreadToFiber(NULL);
    for (int round = 0; round < 200; round++) {
        void *fiber = CreateFiberEx(4096, 64 << 10, 0, [](void *) { allocate(), SwitchToFiber(home); }, NULL);
        SwitchToFiber(fiber);
        DeleteFiber(fiber);
        allocate();
    }
}

static int recurse(int depth) {
    allocate();
    return depth ? recurse(depth - 1) + (sink != NULL) : 0;
}

static void stacks() {
    printf("%d\n", recurse(5000));
    auto small = [](void *) -> DWORD { return recurse(100); };
    WaitForSingleObject(CreateThread(NULL, 64 << 10, small, NULL, STACK_SIZE_PARAM_IS_A_RESERVATION, NULL), INFINITE);
}

static void exceptions() {
    static jmp_buf back;
    static volatile int caught;
    // The heap raises this one from under the hook.
    AddVectoredExceptionHandler(1, [](EXCEPTION_POINTERS *found) -> LONG {
        allocate();
        if (found->ExceptionRecord->ExceptionCode == STATUS_NO_MEMORY) longjmp(back, 1);
        return EXCEPTION_CONTINUE_SEARCH;
    });
    for (int round = 0; round < 100; round++) {
        try { throw std::runtime_error(std::string(100, 'x')); } catch (std::exception &) { caught = caught + 1; }
        if (setjmp(back)) caught = caught + 1;
        else HeapAlloc(GetProcessHeap(), HEAP_GENERATE_EXCEPTIONS, (SIZE_T)1 << 60);
    }
    printf("%d\n", caught);
}

static void loading_while_allocating() {
    std::atomic<bool> is_over{false};
    std::vector<std::thread> threads;
    for (int thread = 0; thread < 3; thread++) threads.emplace_back([&] { while (!is_over) allocate(), Sleep(0); });
    for (int round = 0; round < 100; round++) FreeLibrary(LoadLibraryA("libplugin.dll")), std::thread(allocate).join();
    is_over = true;
    for (auto &thread : threads) thread.join();
}

// A plugin's file is written over as soon as it has been unloaded, for long enough that its symbols are read meanwhile.
static void replaced_plugin() {
    std::string name = "copy" + std::to_string(GetCurrentProcessId()) + ".dll";
    int failures = 0;
    for (int round = 0; round < 30; round++) {
        failures += !CopyFileA("libplugin.dll", name.c_str(), FALSE);
        HMODULE plugin = LoadLibraryA(name.c_str());
        ((void *(*)())(void *)GetProcAddress(plugin, "load_network"))();
        FreeLibrary(plugin);
        Sleep(100);
    }
    printf("%d %d\n", failures, DeleteFileA(name.c_str()));
}

static void exit_among_threads() {
    leak();
    static std::atomic<long> rounds;
    for (int thread = 0; thread < 3; thread++) std::thread([] { for (;;) allocate(), rounds++, Sleep(0); }).detach();
    // It would wait for good if the others were left standing.
    atexit([] { for (long seen = rounds; rounds == seen;) Sleep(1); puts("the others go on"); });
    std::thread([] { exit(7); }).join();
}

int main(int, char **words) {
    std::map<std::string, void (*)()> scenes = {
        {"line", print_line}, {"children", children}, {"last_error", last_error}, {"own_header", own_header},
        {"fibers", fibers}, {"stacks", stacks}, {"exceptions", exceptions}, {"loading", loading_while_allocating},
        {"replaced_plugin", replaced_plugin}, {"exit_among_threads", exit_among_threads},
        {"wide_status", [] { leak(), ExitProcess(0xC0DE1234); }},
        {"abort", [] { leak(), SetErrorMode(SEM_NOGPFAULTERRORBOX), abort(); }},
        {"echo", [] { for (int letter; (letter = getchar()) != EOF;) putchar(letter); }},
    };
    scenes.at(words[1])();
}
