// Host memory, used well and badly.
#include "common.h"
#include <alloca.h>
#include <atomic>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <map>
#include <poll.h>
#include <spawn.h>
#include <stdexcept>
#include <string>
#include <sys/inotify.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <thread>
#include <ucontext.h>
#include <unordered_map>
#include <vector>

extern "C" {
static char *pages(size_t count) {
    return (char *)mmap(NULL, count * 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

struct alignas(128) Aligned { char bytes[256]; };

/* The number says which function, and its sign whether the block is freed. Each asks for 256 bytes. */
SCENE(allocate) {
    void *block = NULL;
    switch (abs(number)) {
    case 1: block = malloc(256); break;
    case 2: block = calloc(16, 16); break;
    case 3: block = realloc(used(malloc(8)), 256); break;
    case 4: block = reallocarray(NULL, 32, 8); break;
    case 5: REQUIRE(posix_memalign(&block, 64, 256) == 0); break;
    case 6: block = aligned_alloc(128, 256); break;
    case 7: block = memalign(32, 256); break;
    case 8: block = valloc(256); break;
    case 9: block = strdup(std::string(255, 'x').c_str()); break;
    case 10: { char *made = (char *)used(new char[256]); if (number < 0) delete[] made; return; }
    case 11: { Aligned *made = (Aligned *)used(new Aligned); if (number < 0) delete made; return; }
    case 12: { int *made = (int *)used(new (std::nothrow) int[64]); if (number < 0) delete[] made; return; }
    }
    used(block);
    if (number < 0) free(block);
}

SCENE(drip) { used(malloc(40)); /* line: drip */ }
SCENE(nothing) {}

SCENE(failed_resize) {
    void *block = used(malloc(100));
    volatile size_t too_much = ~0ul / 2;
    errno = 0;
    REQUIRE(!realloc(block, too_much) && errno == ENOMEM);
    REQUIRE(!realloc(used(malloc(50)), 0));
    REQUIRE(errno == ENOMEM);
}

SCENE(unmap_the_middle) { munmap(pages(8) + 2 * 4096, 5 * 4096); }
SCENE(unmap_in_pieces) { char *all = pages(8); munmap(all + 4096, 4096); munmap(all, 4096); munmap(all + 8192, 6 * 4096); }
SCENE(grow_a_mapping) {
    static char *log = pages(1);
    log = (char *)mremap(log, (pass + 1) * 4096, (pass + 2) * 4096, MREMAP_MAYMOVE);
}

/* Waits until leakline has next looked at this process's memory, which it does by reading the file `smaps`. */
static void wait_for_a_look() {
    static int events = -1;
    if (events < 0) {
        /* The watch is on an inode, and /proc keeps that only while the file is open. */
        REQUIRE(open("/proc/self/smaps", O_RDONLY) >= 0);
        events = inotify_init1(IN_NONBLOCK);
        REQUIRE(inotify_add_watch(events, "/proc/self/smaps", IN_CLOSE_NOWRITE) >= 0);
    }
    char earlier[4096];
    while (read(events, earlier, sizeof earlier) > 0) {}
    /* Only a hang takes two minutes. */
    pollfd next = {events, POLLIN, 0};
    REQUIRE(poll(&next, 1, 120000) == 1);
}

SCENE(map_behind_the_hooks) {
    memset((void *)syscall(SYS_mmap, 0, 1 << 17, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1, 1 << 17);
    if (pass % 16 == 0) wait_for_a_look();
}
/* The last block keeps the allocator from giving the others back. */
SCENE(free_after_a_peak) {
    std::vector<void *> blocks(pass == 0 ? 40000 : 0);
    for (void *&block : blocks) block = memset(malloc(1000), 1, 1000);
    for (size_t i = 0; i + 1 < blocks.size(); i++) free(blocks[i]);
    if (pass % 16 == 0) wait_for_a_look();
}
SCENE(name_the_allocator) {
    void *block = new char[1 << 10];
    if (pass == 0) printf("%zu\n", malloc_usable_size(block));
    delete[] (char *)block;
}

SCENE(grow_a_vector) { static std::vector<double> kept; kept.resize(kept.size() + 1); for (int i = 0; i < 99; i++) kept.push_back(i); }
SCENE(bounded_table) { static std::unordered_map<int, std::string> cache; cache[pass % number].assign(500, 'x'); }
SCENE(replace_what_was_loaded) {
    static std::vector<void *> table;
    if (pass == 0) for (int i = 0; i < 2 * passes; i++) table.push_back(malloc(3000));
    free(table[pass]);
    table[pass] = malloc(3000);
}

/* Every block is freed by another thread, and its address is used again at once. */
SCENE(hand_over) {
    static std::atomic<void *> places[4];
    std::vector<std::thread> threads;
    for (int t = 0; t < 4; t++)
        threads.emplace_back([t] { for (int i = 0; i < 2000; i++) free(places[(i + t) % 4].exchange(malloc(48 + t % 2))); });
    for (auto &thread : threads) thread.join();
}

/* Workers go side by side, and the first stops when the others are half done. The number says whether it leaks. */
KEPT void serve(int rounds, bool leaks, pthread_barrier_t *in_step) {
    for (int round = 0; round < rounds; round++) {
        if (round < 200) pthread_barrier_wait(in_step);
        free(used(malloc(64)));
        void *reply = used(malloc(800));
        if (!leaks && (round >= 60 || number)) free(reply);
    }
}
SCENE(uneven_workers) {
    pthread_barrier_t in_step;
    pthread_barrier_init(&in_step, NULL, 2);
    std::thread first(serve, 200, number, &in_step), second(serve, 600, false, &in_step);
    first.join(); second.join();
}

SCENE(drip_in_threads) { std::thread([] { drip(0); }).join(); }

KEPT void descend(int depth) { if (depth) descend(depth - 1); else drip(0); }
SCENE(drip_deep) { descend(number); }
SCENE(drip_at_any_depth) { descend(pass * 7 % 90); }

KEPT void with_alloca(int bytes) { used(alloca(bytes)); drip(0); }
KEPT void realigned(int bytes) { alignas(64) char line[64]; used(line); used(alloca(bytes)); with_alloca(bytes); }
SCENE(drip_under_odd_frames) { realigned(16 + pass % 3 * 32); }

SCENE(drip_in_handler) { signal(SIGUSR1, drip); raise(SIGUSR1); }
SCENE(drip_in_coroutine) {
    static ucontext_t caller, routine;
    char *stack = pages(16);
    getcontext(&routine);
    routine.uc_stack = {stack, 0, 16 * 4096};
    routine.uc_link = &caller;
    makecontext(&routine, (void (*)())drip, 1, 0);
    swapcontext(&caller, &routine);
    munmap(stack, 16 * 4096);
}
SCENE(drip_on_tiny_stack) {
    pthread_attr_t tiny; pthread_t thread;
    pthread_attr_init(&tiny);
    pthread_attr_setstacksize(&tiny, PTHREAD_STACK_MIN);
    pthread_create(&thread, &tiny, [](void *) { drip(0); return (void *)0; }, NULL);
    pthread_join(thread, NULL);
}
SCENE(throw_and_catch) {
    try { throw std::runtime_error(std::string(100, 'x')); } catch (const std::exception &) {}
    try { used(new char[~0ul / 4]); REQUIRE(false); } catch (const std::bad_alloc &) {}
}
SCENE(close_everything) { for (int fd = 3; fd < 64; fd++) close(fd); drip_in_threads(pass); }

/* Two plugins take turns at the same address. */
SCENE(load_plugins) {
    for (const char *name : {"./libtidy.so", "./libleaky.so"}) {
        void *plugin = dlopen(name, RTLD_NOW);
        REQUIRE(plugin);
        ((void (*)())dlsym(plugin, "plugin_pass"))();
        dlclose(plugin);
    }
}

SCENE(drip_in_child) {
    if (pass > 0) return;
    if (fork() == 0) { for (int i = 0; i < number; i++) drip(i); _exit(0); }
    wait(NULL);
}
SCENE(fork_while_others_allocate) {
    std::atomic<bool> done{false};
    std::thread other([&] { while (!done) free(used(malloc(64))); });
    pid_t child = fork();
    if (child == 0) { free(used(malloc(64))); _exit(7); }
    int status;
    REQUIRE(waitpid(child, &status, 0) == child && WEXITSTATUS(status) == 7);
    done = true;
    other.join();
}
SCENE(exec_itself) {
    char *arguments[] = {(char *)"host", (char *)"drip", (char *)"77", NULL}, *empty[] = {NULL};
    pid_t child;
    if (number == 0) execle("/proc/self/exe", "host", "drip", "77", "0", "a", "b", "c", "d", NULL, empty);
    if (number == 1 && vfork() == 0) execv("/proc/self/exe", arguments);
    if (number == 2) posix_spawn(&child, "/proc/self/exe", NULL, NULL, arguments, empty);
    wait(NULL);
}
SCENE(drip_until_stopped) { drip(pass); if (pass == passes - 1) { puts("waiting"); fflush(stdout); pause(); } }
SCENE(outlive_leakline) { if (pass == 0) kill(getppid(), SIGKILL); if (pass == passes - 1) puts("finished"); }
SCENE(scribble) {
    if (pass != passes / 2) return;
    FILE *maps = fopen("/proc/self/maps", "r");
    char line[512], *start, *end;
    unsigned long offset;
    while (fgets(line, sizeof line, maps))
        if (strstr(line, "memfd:leakline") && sscanf(line, "%p-%p %*s %lx", &start, &end, &offset) == 3 && offset)
            memset(start, 0x5a, 8);
    usleep(30000);
}
}

KEPT void load_input() { for (int i = 0; i < 3000; i++) used(malloc(120)); }
KEPT void scratch_work(int pass) { std::map<int, int> table; for (int i = 0; i < 20 + pass % 7; i++) table[i] = i; }

int main(int argc, char **argv) {
    Scene *scene = chosen(argc, argv);
    if (passes >= 100) load_input();
    for (int pass = 0; pass < passes; pass++) {
        free(used(malloc(300)));
        scratch_work(pass);
        scene->pass(pass);
    }
}
