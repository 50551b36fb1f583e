/* Descriptors, threads and mappings of files: kept, given back, and given back where no hook sees it. */
#include "common.h"
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <semaphore.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <sys/wait.h>
#include <threads.h>

#define SIZE (256 << 10)

/* With a number, a scene gives back what it makes. */
static void done(int descriptor) {
    REQUIRE(descriptor >= 0);
    if (number) REQUIRE(!close(descriptor));
}

static int listening(struct sockaddr_storage *address, socklen_t *length) {
    int listener = socket(AF_UNIX, SOCK_STREAM, 0);
    *address = (struct sockaddr_storage){AF_UNIX}, *length = sizeof *address;
    REQUIRE(!bind(listener, (void *)address, sizeof(sa_family_t)) && !listen(listener, 4));
    REQUIRE(!getsockname(listener, (void *)address, length));
    return listener;
}

/* 30 descriptors in each pass. */
SCENE(open_in_every_way) {
    volatile int flags = O_RDONLY;
    int pair[2];
    char name[40] = "/tmp/leakline-test-XXXXXX";
    done(open("/dev/null", flags)), done(open64("/dev/null", O_RDONLY)), done(openat(AT_FDCWD, "/", flags));
    done(creat("/dev/null", 0)), done(dup(0)), done(dup2(0, 500 + 2 * pass)), done(dup3(0, 501 + 2 * pass, 0));
    done(fcntl(0, F_DUPFD, 0)), done(fcntl(0, F_DUPFD_CLOEXEC, 0)), done(eventfd(0, 0)), done(epoll_create(1));
    done(epoll_create1(0)), done(timerfd_create(CLOCK_MONOTONIC, 0)), done(inotify_init1(0)), done(memfd_create("m", 0));
    done(mkstemp(name)), unlink(name);
    done(shm_open(name + 4, O_CREAT | O_RDWR, 0600)), shm_unlink(name + 4);
    REQUIRE(!pipe(pair));
    done(pair[0]), done(pair[1]);
    REQUIRE(!pipe2(pair, 0));
    done(pair[0]), done(pair[1]);
    REQUIRE(!socketpair(AF_UNIX, SOCK_STREAM, 0, pair));
    done(pair[0]), done(pair[1]);
    struct sockaddr_storage address;
    socklen_t length;
    int listener = listening(&address, &length), client = socket(AF_UNIX, SOCK_STREAM, 0);
    REQUIRE(!connect(client, (void *)&address, length));
    done(pass % 2 ? accept(listener, 0, 0) : accept4(listener, 0, 0, 0)), done(client), done(listener);
    FILE *streams[] = {fopen("/dev/null", "r"), tmpfile(), fdopen(dup(0), "r")};
    FILE *command = popen("true", "r");
    if (number) REQUIRE(!pclose(command));
    sigset_t no_signals = {};
    done(signalfd(signalfd(-1, &no_signals, 0), &no_signals, 0));
    DIR *folder = opendir("/");
    for (int index = 0; number && index < 3; index++) REQUIRE(!fclose(streams[index]));
    if (number) REQUIRE(!closedir(folder));
    REQUIRE(dup2(0, 0) == 0 && fcntl(0, F_GETFD) >= 0 && open("/none/such", O_RDONLY) < 0 && errno == ENOENT);
}

/* Each number is used once, so that no new descriptor takes a closed one's place. */
SCENE(close_in_other_ways) {
    int descriptor = fcntl(0, F_DUPFD, 100 + pass);
    if (number == 0) syscall(SYS_close, descriptor);
    if (number == 1) REQUIRE(!close_range(descriptor, descriptor + 5, 0));
    if (number == 2) closefrom(100);
    if (number == 3) REQUIRE(!close_range(descriptor, descriptor, CLOSE_RANGE_CLOEXEC));
}

SCENE(reuse_a_number_closed_unseen) { syscall(SYS_close, open("/dev/null", O_RDONLY)); }

SCENE(close_in_a_vfork_child) {
    int descriptor = open("/dev/null", O_RDONLY);
    if (!vfork()) close(descriptor), dup(0), dup(0), _exit(0);
    wait(0);
}

static void open_and_close(int signal) { close(open("/dev/null", O_RDONLY)); }

/* The stack has room for the kernel's frame and little more. */
SCENE(open_on_a_small_signal_stack) {
    long bytes = (sysconf(_SC_MINSIGSTKSZ) + 1024 + 63) & ~63L;
    char *pages = mmap(0, 4096 + bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(!mprotect(pages, 4096, PROT_NONE) && !sigaltstack(&(stack_t){pages + 4096, 0, bytes}, 0));
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = open_and_close, .sa_flags = SA_ONSTACK}, 0);
    raise(SIGUSR1);
}

static sem_t started;
static void *brief(void *result) { return result; }
static int brief_c11(void *unused) { return 7; }
static void *stuck(void *unused) { for (;;) pause(); }
static void *detach_itself(void *unused) { return pthread_detach(pthread_self()), NULL; }
static void *exit_unseen(void *unused) { return syscall(SYS_exit, 0), NULL; }
static void note_cleanup(void *flag) { *(int *)flag = 1; }

static void *wait_to_be_cancelled(void *flag) {
    struct sockaddr_storage address;
    socklen_t length;
    int listener = listening(&address, &length);
    pthread_t other;
    pthread_create(&other, 0, stuck, 0);
    pthread_cleanup_push(note_cleanup, flag);
    sem_post(&started);
    number ? pthread_join(other, 0) : accept(listener, 0, 0);
    pthread_cleanup_pop(0);
    return 0;
}

SCENE(cancel_inside_a_hook) {
    pthread_t thread;
    int was_cleaned_up = 0;
    void *result;
    pthread_create(&thread, 0, wait_to_be_cancelled, &was_cleaned_up);
    sem_wait(&started);
    REQUIRE(!pthread_cancel(thread) && !pthread_join(thread, &result) && result == PTHREAD_CANCELED && was_cleaned_up);
}

static void await_being_alone(void) {
    for (char text[4096] = ""; !strstr(text, "Threads:\t1\n"); usleep(200)) {
        int status = open("/proc/self/status", O_RDONLY);
        REQUIRE(read(status, text, sizeof text - 1) > 0 && !close(status));
    }
}

/* Eight threads in each pass, and one that can't be started. */
SCENE(end_threads_in_every_way) {
    pthread_t thread;
    thrd_t c11;
    void *result;
    int status;
    pthread_attr_t detached, too_large;
    pthread_attr_init(&detached), pthread_attr_setdetachstate(&detached, PTHREAD_CREATE_DETACHED);
    pthread_attr_init(&too_large), pthread_attr_setstacksize(&too_large, 1L << 60);
    REQUIRE(pthread_create(&thread, &too_large, brief, 0));
    REQUIRE(!pthread_create(&thread, 0, brief, &status) && !pthread_join(thread, &result) && result == &status);
    REQUIRE(!pthread_create(&thread, 0, brief, 0));
    while (pthread_tryjoin_np(thread, 0)) usleep(100);
    REQUIRE(!pthread_create(&thread, 0, brief, 0) && !pthread_detach(thread));
    REQUIRE(!pthread_create(&thread, &detached, brief, 0) && !pthread_create(&thread, 0, detach_itself, 0));
    REQUIRE(!pthread_create(&thread, &detached, exit_unseen, 0));
    REQUIRE(!thrd_create(&c11, brief_c11, 0) && !thrd_join(c11, &status) && status == 7);
    REQUIRE(!thrd_create(&c11, brief_c11, 0));
    await_being_alone();
    REQUIRE(!thrd_detach(c11));
}

/* One has ended and is never joined, and one is detached and never ends. */
SCENE(keep_threads) {
    pthread_t thread;
    REQUIRE(!pthread_create(&thread, 0, brief, 0) && !pthread_create(&thread, 0, stuck, 0) && !pthread_detach(thread));
}

/* Three mappings in each pass, of which half the pages are touched. One grows to its size. */
SCENE(map_files) {
    int file = memfd_create("m", 0), program = open("/proc/self/exe", O_RDONLY);
    int segment = shmget(IPC_PRIVATE, SIZE, 0600);
    REQUIRE(!ftruncate(file, SIZE));
    char *shared = mremap(mmap(0, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0), 4096, SIZE, MREMAP_MAYMOVE);
    char *attached = shmat(segment, 0, 0), *untouched = mmap(0, SIZE, PROT_READ, MAP_PRIVATE, program, 0);
    shmctl(segment, IPC_RMID, 0), close(file), close(program);
    memset(used(shared), 1, SIZE), memset(used(attached), 1, SIZE / 2);
    if (number) REQUIRE(!munmap(shared, SIZE) && !shmdt(attached) && !munmap(untouched, SIZE));
}

/* The pages of these mappings show in the system's count of shared memory too. */
SCENE(keep_shared_pages) {
    int file = memfd_create("m", 0);
    REQUIRE(!ftruncate(file, SIZE));
    memset(used(mmap(0, SIZE, PROT_WRITE, MAP_SHARED, file, 0)), 1, SIZE);
    close(file), usleep(2000);
}

/* Makes a named segment in each pass, and lets go of it. With the number, it is unlinked so many passes later. */
SCENE(name_segments) {
    char name[64];
    snprintf(name, sizeof name, "/leakline-test-%d-%d", getpid(), pass);
    int segment = shm_open(name, O_CREAT | O_EXCL | O_RDWR, 0600);
    REQUIRE(!ftruncate(segment, 8192));
    char *start = mmap(0, 8192, PROT_WRITE, MAP_SHARED, segment, 0);
    REQUIRE(!close(segment) && !munmap(memset(start, 1, 8192), 8192));
    REQUIRE(!close(shm_open(name, O_CREAT | O_RDWR, 0600)));
    snprintf(name, sizeof name, "/leakline-test-%d-%d", getpid(), pass - number);
    if (number) shm_unlink(name);
    usleep(500);
}

/* The same, each in a child of its own. */
SCENE(name_segments_in_children) {
    char name[64];
    snprintf(name, sizeof name, "/leakline-test-%d-%d", getpid(), pass);
    pid_t child = fork();
    if (!child) _exit(posix_fallocate(shm_open(name, O_CREAT | O_RDWR, 0600), 0, SIZE));
    REQUIRE(waitpid(child, 0, 0) == child);
    free(used(malloc(100))), usleep(5000);
    if (number) shm_unlink(name);
}

int main(int argc, char **argv) {
    Scene *scene = chosen(argc, argv);
    for (int pass = 0; pass < passes; pass++) scene->pass(pass);
}
