/* Programs that attaching could harm. Usage: busy SCENE 1 [THREADS]. Each says "waiting", goes on until its input ends, and
 * then says "unharmed". It checks all along that its registers, errno, signal mask and system calls are as they were. */
#include "common.h"
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <poll.h>
#include <sched.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>

static volatile sig_atomic_t is_over;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
/* The longest that one round of allocations has taken. */
static _Atomic long longest_pause_ns;

static long now_ns(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

static int has_input_ended(void) { return is_over = is_over || poll(&(struct pollfd){0, POLLIN, 0}, 1, 0) == 1; }

/* The same blocks and sums in every round. The sums stay in vector registers and in the red zone for long. */
KEPT static unsigned long one_round(void) {
    void *blocks[64] = {0};
    unsigned long seed = 1, sum = 0;
    for (int step = 0; step < 2000; step++) {
        seed = seed * 6364136223846793005 + 1;
        unsigned long **block = (unsigned long **)&blocks[seed >> 58];
        if (*block) sum += **block;
        free(*block);
        **(*block = malloc(8 + (seed >> 40) % 5000), block) = seed;
    }
    for (int index = 0; index < 64; index++) free(blocks[index]);
    volatile double scratch = 0;
    double low = 1, high = 2;
    errno = EDOM;
    for (int step = 0; step < 300; step++) low = low * 1.0001 + 0.5, high = high * 0.999 + low, scratch += high;
    REQUIRE(*(volatile int *)&errno == EDOM);
    return sum + (unsigned long)(scratch * 1000);
}

static void *allocate(void *unused) {
    for (unsigned long first = one_round(), before = now_ns(); !has_input_ended();) {
        REQUIRE(one_round() == first);
        long now = now_ns();
        if (now - (long)before > longest_pause_ns) longest_pause_ns = now - before;
        before = now;
    }
    return unused;
}

static void in_threads(void *(*work)(void *), void *(*own)(void *)) {
    pthread_t threads[64];
    for (int index = 0; index < number; index++) REQUIRE(pthread_create(&threads[index], NULL, work, NULL) == 0);
    own(NULL);
    is_over = 1;
    for (int index = 0; index < number; index++) pthread_join(threads[index], NULL);
}

SCENE(in_malloc) { in_threads(allocate, allocate); }

static void count_signal(int signal) { (void)signal; }
SCENE(with_signals) {
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = count_signal}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 300}, {0, 300}}, NULL);
    in_threads(allocate, allocate);
}

/* The main thread spends most of its time in a handler, which has often interrupted malloc while that holds its lock. */
static void spin(int signal) {
    for (volatile int turns = signal; turns < 500000; turns++) continue;
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 0}, {0, 100}}, NULL);
}
static void *end_at_once(void *unused) { return unused; }
static void in_handlers(int flags) {
    /* Once there has been a second thread, malloc takes locks. */
    pthread_t other;
    REQUIRE(pthread_create(&other, NULL, end_at_once, NULL) == 0 && pthread_join(other, NULL) == 0);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = spin, .sa_flags = flags}, NULL);
    raise(SIGALRM);
    allocate(NULL);
}
SCENE(in_handler) { in_handlers(0); }
SCENE(in_handler_that_blocks_nothing) { in_handlers(SA_NODEFER); }

/* The frame of a handler that has returned stays in the buffer. */
KEPT static void read_into_large_buffer(void) { char buffer[32768]; REQUIRE(read(0, buffer, sizeof buffer) == 0); }
SCENE(after_handler) {
    signal(SIGUSR1, count_signal);
    raise(SIGUSR1);
    read_into_large_buffer();
}

/* The agent's file, which AGENT names, is mapped as a failed dlopen leaves it: with its code, but not relocated. */
SCENE(with_half_loaded_agent) {
    int file = open(getenv("AGENT"), O_RDONLY);
    char *start = mmap(NULL, 16 << 20, PROT_READ, MAP_PRIVATE, file, 0);
    REQUIRE(start != MAP_FAILED);
    Elf64_Ehdr *header = (Elf64_Ehdr *)start;
    Elf64_Phdr *segments = (Elf64_Phdr *)(start + header->e_phoff);
    for (Elf64_Phdr *one = segments; one < segments + header->e_phnum; one++) {
        int access = PROT_READ | (one->p_flags & PF_X ? PROT_EXEC : 0) | (one->p_flags & PF_W ? PROT_WRITE : 0);
        long before = one->p_vaddr % getpagesize();
        if (one->p_type == PT_LOAD)
            mmap(start + one->p_vaddr - before, before + one->p_filesz, access, MAP_PRIVATE | MAP_FIXED, file, one->p_offset - before);
    }
    await_line();
}

SCENE(in_read) { char letter; REQUIRE(read(0, &letter, 1) == 0); }
SCENE(in_poll) { REQUIRE(poll(&(struct pollfd){0, POLLIN, 0}, 1, 600000) == 1); }
SCENE(in_select) {
    fd_set input = {{1}};
    REQUIRE(select(1, &input, NULL, NULL, &(struct timeval){600, 0}) == 1);
}
SCENE(in_epoll) {
    struct epoll_event event = {EPOLLIN, {0}};
    int epoll = epoll_create1(0);
    REQUIRE(epoll_ctl(epoll, EPOLL_CTL_ADD, 0, &event) == 0 && epoll_wait(epoll, &event, 1, -1) == 1);
}
/* Each message comes in two halves. The sender keeps their one core for a while after each, so the receiver is often ready
 * to run and yet still inside its call. */
SCENE(in_partial_message) {
    int ends[2];
    char message[4];
    cpu_set_t one_core = {{0}};
    CPU_SET(sched_getcpu(), &one_core);
    REQUIRE(sched_setaffinity(0, sizeof one_core, &one_core) == 0);
    REQUIRE(sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){0}) == 0);
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    if (fork() == 0)
        for (close(ends[0]);; usleep(150000)) {
            if (send(ends[1], "ab", 2, MSG_NOSIGNAL) != 2) _exit(0);
            for (long sent = now_ns(); now_ns() - sent < 3000000;) continue;
        }
    for (; !has_input_ended(); usleep(20000)) REQUIRE(recv(ends[0], message, 4, MSG_WAITALL) == 4);
}
SCENE(in_sleep) {
    while (!has_input_ended()) {
        long before = now_ns();
        REQUIRE(usleep(300000) == 0 && now_ns() - before >= 300000000);
    }
}

/* One thread holds the loader's lock while it waits for a mutex, which the other holds for most of the time. */
void while_loading(void) {
    pthread_mutex_lock(&mutex);
    pthread_mutex_unlock(&mutex);
}
static void *load(void *unused) {
    while (!is_over) {
        void *plugin = dlopen("./older_plugin.so", RTLD_NOW);
        REQUIRE(plugin && dlsym(plugin, "leak") && dlclose(plugin) == 0);
        usleep(100);
    }
    return unused;
}
static void *hold_mutex(void *unused) {
    while (!has_input_ended()) {
        pthread_mutex_lock(&mutex);
        usleep(20000);
        pthread_mutex_unlock(&mutex);
        usleep(500);
    }
    return unused;
}
SCENE(holding_loader) { in_threads(load, hold_mutex); }
SCENE(loading) { in_threads(load, allocate); }

static int count_module(struct dl_phdr_info *info, size_t size, void *count) { return (void)info, (void)size, ++*(int *)count, 0; }
static void *fork_often(void *unused) {
    while (!has_input_ended()) {
        int status, count = 0;
        if (fork() == 0) _exit(dl_iterate_phdr(count_module, &count) != 0 || !used(malloc(100)));
        REQUIRE(wait(&status) > 0 && status == 0);
    }
    return unused;
}
SCENE(forking) { in_threads(allocate, fork_often); }

int main(int argc, char **argv) {
    Scene *scene = chosen(argc, argv);
    sigset_t mask;
    REQUIRE(write(1, "waiting\n", 8) == 8);
    scene->pass(0);
    REQUIRE(sigprocmask(SIG_BLOCK, NULL, &mask) == 0 && sigisemptyset(&mask));
    printf("unharmed\n");
    fprintf(stderr, "longest pause: %ld ns\n", longest_pause_ns);
}
