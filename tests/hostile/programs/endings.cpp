// Every way to end. Each has a leak, so that the agent makes a copy of the process where it can.
#include "hostile.h"
#include <execinfo.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <netinet/in.h>
#include <stdexcept>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

static void prepare() { leak(); atexit([] { churn(10); puts("atexit"); }); }

SCENE(by_return) { prepare(); }
SCENE(by_exit) { prepare(); exit(3); }
SCENE(at_once) { prepare(); _exit(3); }
SCENE(quickly) { prepare(); at_quick_exit([] { puts("at_quick_exit"); }); quick_exit(3); }
SCENE(by_abort) { prepare(); abort(); }
SCENE(by_exception) { prepare(); throw std::runtime_error("out of main"); }
SCENE(twice) { prepare(); atexit([] { exit(4); }); exit(3); }
SCENE(in_a_thread) { prepare(); pthread_join(start([](void *) -> void * { exit(3); }), NULL); }
SCENE(in_a_handler) { prepare(); signal(SIGUSR1, [](int) { exit(3); }); raise(SIGUSR1); }
SCENE(in_a_fork) { pid_t child = fork(); prepare(); if (child == 0) exit(3); print_end_of(child); }
SCENE(in_a_vfork) { leak(); pid_t child = vfork(); if (child == 0) exit(3); print_end_of(child); leak(); }
SCENE(while_others_allocate) { prepare(); start([](void *) -> void * { for (;;) churn(100); }); }

SCENE(main_thread_first) {
    static pthread_t main_thread = pthread_self();
    prepare();
    start([](void *) { pthread_join(main_thread, NULL); leak(); puts("last thread"); return (void *)0; });
    pthread_exit(NULL);
}

// A second thread calls exit only if it finds the first one asleep in there, which bare it never does.
SCENE(second_exit) {
    static volatile bool has_begun;
    leak();
    start([](void *) -> void * {
        char path[64], state[512] = "";
        sprintf(path, "/proc/self/task/%d/syscall", getpid());
        while (!has_begun || atoi(state) != SYS_futex) {
            int file = open(path, O_RDONLY);
            state[read(file, state, 8) > 0 ? 8 : 0] = 0;
            close(file);
        }
        exit(4);
    });
    has_begun = true;
    exit(3);
}

// What a child had is free the moment that it has ended, although its copy is still being searched.
SCENE(unseen_copy) {
    static volatile int signals;
    signal(SIGCHLD, [](int) { signals++; });
    int ends[2], listener = socket(AF_INET, SOCK_STREAM, 0);
    sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    socklen_t length = sizeof address;
    char path[] = "/tmp/lock-XXXXXX", byte;
    int locked = mkstemp(path), other = open(path, O_RDONLY);
    REQUIRE(unlink(path) == 0 && flock(locked, LOCK_EX) == 0 && pipe2(ends, O_NONBLOCK) == 0);
    REQUIRE(bind(listener, (sockaddr *)&address, length) == 0 && listen(listener, 1) == 0);
    REQUIRE(getsockname(listener, (sockaddr *)&address, &length) == 0);
    pid_t child = fork();
    if (child == 0) { leak(); exit(0); }
    close(ends[1]); close(locked); close(listener);

    print_end_of(child);
    printf("children: %s\nsignals: %d\n", waitpid(-1, NULL, WNOHANG | __WALL) < 0 ? "none" : "some", signals);
    printf("pipe: %zd\nlock: %d\n", read(ends[0], &byte, 1), flock(other, LOCK_EX | LOCK_NB));
    printf("port: %d\n", bind(socket(AF_INET, SOCK_STREAM, 0), (sockaddr *)&address, length));
}

// Its copy takes long enough to search that the next command starts meanwhile.
void *newest;
SCENE(with_a_large_leak) {
    for (int pass = 0; pass < 200; pass++) {
        churn(3);
        for (int block = 0; block < 200; block++) {
            void **older = (void **)calloc(1, 400);
            *older = newest;
            newest = older;
        }
    }
}

SCENE(killed_if_it_forks) {
    sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_clone, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    sock_fprog filter = {4, rules};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter)) lacking("seccomp");
    leak();
    exit(3);
}

SCENE(own_backtrace) {
    void *frames[64];
    Dl_info found;
    for (int i = 0, count = backtrace(frames, 64); i < count; i++)
        if (dladdr(frames[i], &found) && found.dli_sname) puts(found.dli_sname);
}
