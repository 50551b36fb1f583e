// The allocator is called at awkward moments, and from awkward stacks.
#include "hostile.h"
#include <atomic>
#include <setjmp.h>
#include <string>
#include <sys/time.h>
#include <thread>
#include <vector>

static struct Global {
    std::string text = std::string(100, 'x');
    ~Global() { churn(10); printf("destructor: %zu\n", text.size()); }
} global;
static void before_everything(int, char **, char **) { churn(10); }
__attribute__((used, section(".preinit_array"))) static void (*first)(int, char **, char **) = before_everything;
__attribute__((destructor)) static void after_everything() { churn(10); }

SCENE(thread_destructors) {
    struct Local { ~Local() { churn(10); puts("thread_local"); } };
    static pthread_key_t key;
    // It sets its value again, and so runs in every round of destructors.
    pthread_key_create(&key, [](void *block) { free(block); puts("key"); pthread_setspecific(key, malloc(50)); });
    std::thread([] { static thread_local Local local; used(&local); pthread_setspecific(key, malloc(50)); }).join();
}

// The signals come while the thread is in the hooks of mmap and munmap, where malloc is safe to call.
SCENE(signal_storm) {
    static std::atomic<int> handled;
    signal(SIGALRM, [](int) { churn(5); handled++; });
    itimerval often = {{0, 500}, {0, 500}}, never = {};
    setitimer(ITIMER_REAL, &often, NULL);
    while (handled < 200) REQUIRE(munmap(mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 4096) == 0);
    setitimer(ITIMER_REAL, &never, NULL);
}

// It has room for the kernel's frame and 8 KiB, above a page that can't be touched.
SCENE(alternate_stack) {
    size_t bytes = sysconf(_SC_MINSIGSTKSZ) + 8192;
    char *room = (char *)mmap(NULL, bytes + 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(room, 4096, PROT_NONE);
    stack_t stack = {room + 4096, 0, bytes};
    struct sigaction action = {};
    action.sa_handler = [](int) { churn(100); used(malloc(1 << 20)); };
    action.sa_flags = SA_ONSTACK;
    REQUIRE(sigaltstack(&stack, NULL) == 0 && sigaction(SIGUSR1, &action, NULL) == 0);
    raise(SIGUSR1);
}

// The thread's first call of all is made with so many bytes of its stack left.
SCENE(nearly_full_stack) {
    static char *room = (char *)mmap(NULL, 1 << 17, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(room, 1 << 16, PROT_NONE);
    pthread_attr_t attributes; pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, room + (1 << 16), 1 << 16);
    REQUIRE(!pthread_create(&thread, &attributes, [](void *) {
        used(alloca((char *)__builtin_frame_address(0) - room - (1 << 16) - number));
        return used(malloc(1 << 20));
    }, NULL));
    pthread_join(thread, NULL);
}

static sigjmp_buf back;
KEPT void jump_from(int depth) { churn(1); if (depth) jump_from(depth - 1); else siglongjmp(back, 1); }
SCENE(long_jumps) {
    if (!sigsetjmp(back, 1)) jump_from(pass % 30);
    signal(SIGSEGV, [](int) { jump_from(3); });
    if (!sigsetjmp(back, 1)) *(volatile int *)used(NULL) = 1;
    used(malloc(40));
}

SCENE(cancel) {
    struct Unwound { ~Unwound() { churn(10); puts("unwound"); } };
    pthread_t thread = start([](void *) -> void * {
        Unwound unwound;
        pthread_cancel(pthread_self());
        churn(100000);
        pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
        puts("malloc is no cancellation point");
        pthread_setcancelstate(PTHREAD_CANCEL_ENABLE, NULL);
        for (;;) pause();
    });
    pthread_join(thread, NULL);
}

// Code with no unwind tables calls malloc with the frame pointer that it is given.
SCENE(jit) {
#ifdef __aarch64__
    // stp x29, x30, [sp, #-16]!; mov x29, x2; blr x1; ldp x29, x30, [sp], #16; ret
    static const unsigned code[] = {0xa9bf7bfd, 0xaa0203fd, 0xd63f0020, 0xa8c17bfd, 0xd65f03c0}, after_call = 12;
#else
    // push rbp; mov rbp, rdx; call rsi; pop rbp; ret
    static const unsigned char code[] = {0x55, 0x48, 0x89, 0xd5, 0xff, 0xd6, 0x5d, 0xc3}, after_call = 6;
#endif
    void *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(mprotect(memcpy(page, code, sizeof code), 4096, PROT_READ | PROT_EXEC) == 0);
    size_t loop[2] = {(size_t)loop, (size_t)page + after_call}, wild[2] = {8, ~0ul};
    for (size_t frame : {0ul, 1ul, ~0ul, ~15ul, (size_t)loop, (size_t)wild, (size_t)loop + pass * 512})
        free(((void *(*)(size_t, void *(*)(size_t), size_t))page)(1 << 20, malloc, frame));
    munmap(page, 4096);
}

SCENE(thousand_threads) {
    pthread_barrier_t all;
    pthread_barrier_init(&all, NULL, 1000);
    std::vector<std::thread> threads;
    for (int i = 0; i < 1000; i++) threads.emplace_back([&] { churn(5); pthread_barrier_wait(&all); churn(5); });
    for (auto &thread : threads) thread.join();
}

SCENE(plugin_storm) {
    std::vector<std::thread> threads;
    for (const char *name : {"./libone.so", "./libtwo.so", "./libone.so", "./libtwo.so"})
        threads.emplace_back([name] {
            for (int i = 0; i < 200; i++) {
                void *plugin = dlopen(name, RTLD_NOW);
                REQUIRE(plugin && !dlsym(plugin, "missing") && dlerror());
                ((void (*)())dlsym(plugin, "work"))();
                REQUIRE(dlclose(plugin) == 0 && !dlerror());
                try { throw i; } catch (int) {}
            }
        });
    for (auto &thread : threads) thread.join();
}

// Enough calls to fill a ring, among them the first of a thread and of a forked child.
SCENE(keeps_errno) {
    auto check = [] {
        for (int i = 0; i < 100000; i++) {
            errno = EDOM;
            free(used(realloc(used(calloc(1, 24)), 200 + i % 9)));
            if (i % 1000 == 0) munmap(mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 4096);
            REQUIRE(*(volatile int *)&errno == EDOM);
        }
    };
    std::thread(check).join();
    pid_t child = fork();
    check();
    if (child == 0) _exit(0);
    print_end_of(child);
    leak();
    atexit([] { printf("%m\n"); });
    errno = EDOM;
    exit(0);
}
