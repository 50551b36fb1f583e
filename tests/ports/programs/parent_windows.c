// Starts a command as a shell would, does something to it, and prints its whole status. Usage: parent_windows ACT COMMAND...
// With "wait" it does nothing. With "interrupt" it presses Ctrl-C, and with "terminate" it ends the command's own process.
// Those two wait for `parent_windows loop`, which the command is to run, and then print what that says.
#include <windows.h>

#include <stdio.h>

static volatile LONG interruptions;
static BOOL WINAPI count(DWORD event) { return InterlockedIncrement(&interruptions), TRUE; }

// The two tell each other how far they are by events, which are named after the first one's process.
static HANDLE event(const char *what) {
    char name[64];
    snprintf(name, sizeof name, "%s-%s", what, getenv("PARENT"));
    return CreateEventA(NULL, TRUE, FALSE, name);
}

static int loop(void) {
    HANDLE acted = event("acted");
    SetConsoleCtrlHandler(count, TRUE);
    for (int pass = 0; pass < 300; pass++) memset(*(void *volatile *)&(void *){malloc(5000)}, 1, 5000);
    SetEvent(event("ready"));
    WaitForSingleObject(acted, 60000);
    // This is many times what a ring holds.
    for (int pass = 0; pass < 500000; pass++) free(*(void *volatile *)&(void *){malloc(16)});
    Sleep(500);
    SetEvent(event(interruptions == 1 ? "interrupted" : "finished"));
    return 5;
}

int main(int argc, char **argv) {
    if (!strcmp(argv[1], "loop")) return loop();
    char id[32];
    snprintf(id, sizeof id, "PARENT=%lu", GetCurrentProcessId());
    _putenv(id);
    HANDLE ready = event("ready"), acted = event("acted"), outcomes[] = {event("interrupted"), event("finished")};
    HANDLE output = GetStdHandle(STD_OUTPUT_HANDLE), errors = GetStdHandle(STD_ERROR_HANDLE);
    if (!strcmp(argv[1], "interrupt")) {
        FreeConsole(), AllocConsole();
        SetConsoleCtrlHandler(NULL, FALSE), SetConsoleCtrlHandler(count, TRUE);
    }
    wchar_t act[16];
    mbstowcs(act, argv[1], 16);
    STARTUPINFOW start = {sizeof start, .dwFlags = STARTF_USESTDHANDLES, .hStdOutput = output, .hStdError = errors};
    PROCESS_INFORMATION child;
    wchar_t *line = wcsstr(wcschr(GetCommandLineW(), L' '), act) + wcslen(act) + 1;
    if (!CreateProcessW(NULL, line, NULL, NULL, TRUE, 0, NULL, NULL, &start, &child)) return 70;
    if (strcmp(argv[1], "wait")) {
        WaitForSingleObject(ready, 60000);
        if (!strcmp(argv[1], "interrupt")) GenerateConsoleCtrlEvent(CTRL_C_EVENT, 0);
        else TerminateProcess(child.hProcess, 9);
        SetEvent(acted);
        DWORD outcome = WaitForMultipleObjects(2, outcomes, FALSE, 60000);
        puts(outcome == 0 ? "interrupted once" : outcome == 1 ? "finished" : "hung");
    }
    DWORD status;
    WaitForSingleObject(child.hProcess, INFINITE);
    GetExitCodeProcess(child.hProcess, &status);
    printf("status %lx\n", status);
}
