// What only Windows can leak, and the lookalikes. Usage: windows SHAPE PASSES
#include <winsock2.h>

#include <windows.h>

#include <cstdio>
#include <cstring>
#include <map>
#include <string>
#include <vector>

#ifdef __clang__
#define FRAME __attribute__((noinline, disable_tail_calls))
#else
#define FRAME __attribute__((noipa, optimize("no-optimize-sibling-calls")))
#endif

static void *volatile sink;
static void fill(void *block, size_t bytes) { sink = memset(block, 1, bytes); }

std::vector<std::string> journal;
static HANDLE own_heap;

FRAME void global_vector() { journal.emplace_back(4000, 'x'); }
FRAME void new_array() { fill(new char[5000], 5000); }
FRAME void private_heap() { fill(HeapAlloc(own_heap, 0, 6000), 6000); }
FRAME void local_alloc() { fill(LocalAlloc(LMEM_FIXED, 7000), 7000); }

FRAME void destroyed_heap() {
    HANDLE heap = HeapCreate(0, 0, 0);
    for (int block = 0; block < 8; block++) fill(HeapAlloc(heap, 0, 3000), 3000);
    fill(HeapAlloc(heap, 0, 2 << 20), 2 << 20);
    HeapDestroy(heap);
    // The next heap can't have the same addresses.
    sink = VirtualAlloc(heap, 1 << 16, MEM_RESERVE, PAGE_NOACCESS);
}

static char *next_pages() {
    static char *next = (char *)VirtualAlloc(NULL, 1 << 30, MEM_RESERVE, PAGE_NOACCESS);
    return (char *)VirtualAlloc(next += 1 << 16, 1 << 16, MEM_COMMIT, PAGE_READWRITE);
}
FRAME void committed() { fill(next_pages(), 1 << 16); }
FRAME void decommitted() {
    char *pages = next_pages();
    fill(pages, 1 << 16);
    VirtualFree(pages, 1 << 16, MEM_DECOMMIT);
}

FRAME void view() {
    HANDLE section = CreateFileMappingW(INVALID_HANDLE_VALUE, NULL, PAGE_READWRITE, 0, 1 << 16, NULL);
    fill(MapViewOfFile(section, FILE_MAP_WRITE, 0, 0, 0), 1 << 16);
    CloseHandle(section);
}

FRAME void event() { CreateEventW(NULL, FALSE, FALSE, NULL); }
FRAME void lost_socket() { socket(AF_INET, SOCK_DGRAM, 0); }
FRAME void registry_key() {
    HKEY key;
    RegOpenKeyExW(HKEY_CURRENT_USER, L"Software", 0, KEY_READ, &key);
}

static DWORD WINAPI do_nothing(void *) { return 0; }
FRAME void thread_handle() { WaitForSingleObject(CreateThread(NULL, 0, do_nothing, NULL, 0, NULL), INFINITE); }

FRAME void tidy_handles() {
    HANDLE reader, writer, copy, self = GetCurrentProcess(), thread = CreateThread(NULL, 0, do_nothing, NULL, 0, NULL);
    CreatePipe(&reader, &writer, NULL, 0);
    DuplicateHandle(self, reader, self, &copy, 0, FALSE, DUPLICATE_SAME_ACCESS | DUPLICATE_CLOSE_SOURCE);
    WaitForSingleObject(thread, INFINITE);
    for (HANDLE handle : {copy, writer, thread}) CloseHandle(handle);
    closesocket(socket(AF_INET, SOCK_DGRAM, 0));
    fclose(fopen("NUL", "w"));
    LocalFree(LocalReAlloc(LocalAlloc(LMEM_FIXED, 100), 5000, LMEM_MOVEABLE));
    GlobalFree(GlobalAlloc(GMEM_MOVEABLE, 5000));
}

FRAME HANDLE notification() { return *(HANDLE *)&(sink = FindFirstChangeNotificationA(".", FALSE, 1)); }
FRAME WCHAR *environment() { return (WCHAR *)(sink = GetEnvironmentStringsW()); }
FRAME char *message() {
    char *text;
    FormatMessageA(FORMAT_MESSAGE_ALLOCATE_BUFFER | FORMAT_MESSAGE_FROM_STRING, "What happened", 0, 0, (char *)&text, 0, NULL);
    return text;
}
FRAME void from_the_system() { notification(), environment(), message(); }
FRAME void back_to_the_system() {
    FindCloseChangeNotification(notification()), FreeEnvironmentStringsW(environment()), LocalFree(message());
}
FRAME void empty_heap() {
    HANDLE heap = HeapCreate(0, 1 << 20, 0);
    void *block = HeapAlloc(heap, 0, 400000);
    memset(sink = block, 1, 400000);
    HeapFree(heap, 0, block);
    Sleep(3);
}

FRAME void thread_slot() {
    static DWORD slot = TlsAlloc();
    void **node = (void **)calloc(1, 3000);
    *node = TlsGetValue(slot);
    TlsSetValue(slot, node);
}

FRAME void crash() {
    static int passes;
    new_array();
    if (++passes == 150) *(volatile int *)(sink = NULL) = 1;
}

// It finds the allocator by its name, as a script's bindings would.
FRAME void looked_up() {
    static auto allocate = (void *(WINAPI *)(HANDLE, DWORD, SIZE_T))(void *)GetProcAddress(GetModuleHandleA("kernel32"), "HeapAlloc");
    fill(allocate(GetProcessHeap(), 0, 9000), 9000);
}

// The leak is in a grandchild, and the child has an empty environment.
static int through_children() {
    char line[] = "cmd.exe /c windows new_array 200", no_variables[] = "\0";
    STARTUPINFOA start = {sizeof start};
    PROCESS_INFORMATION child;
    if (!CreateProcessA(NULL, line, NULL, NULL, TRUE, 0, no_variables, NULL, &start, &child)) return 70;
    return WaitForSingleObject(child.hProcess, INFINITE);
}

int main(int, char **words) {
    if (!strcmp(words[1], "children")) return through_children();
#define SHAPE(name) {#name, name}
    std::map<std::string, void (*)()> shapes = {
        SHAPE(global_vector), SHAPE(new_array), SHAPE(private_heap), SHAPE(local_alloc), SHAPE(destroyed_heap),
        SHAPE(committed), SHAPE(decommitted), SHAPE(view), SHAPE(event), SHAPE(lost_socket), SHAPE(registry_key),
        SHAPE(thread_handle), SHAPE(tidy_handles), SHAPE(thread_slot), SHAPE(crash), SHAPE(looked_up),
        SHAPE(from_the_system), SHAPE(back_to_the_system), SHAPE(empty_heap),
    };
    WSADATA sockets;
    WSAStartup(MAKEWORD(2, 2), &sockets);
    SetErrorMode(SEM_NOGPFAULTERRORBOX);
    own_heap = HeapCreate(0, 0, 0);
    for (int pass = atoi(words[2]); pass > 0; pass--) {
        free(sink = malloc(512));
        shapes.at(words[1])();
    }
}
