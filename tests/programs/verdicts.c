/* Programs whose growth takes more than its curve to judge. Usage: verdicts SCENE PASSES [NUMBER] */
#include "common.h"
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/wait.h>

void *kept[100000];
static int kept_count;

KEPT static void work(void) { free(used(malloc(200))); free(used(malloc(3000))); }
KEPT static void keep(size_t bytes) { kept[kept_count++] = used(malloc(bytes)); }
static int is_last(int pass) { return pass == passes - 1; }

/* A few blocks at odd times, which are lost or, with the number, kept. */
SCENE(now_and_then) {
    static const int when[] = {31, 47, 290, 305, 318, 655, 930, 941};
    for (int index = 0; index < 8; index++)
        if (pass == when[index]) { void *block = used(malloc(100000)); if (number) kept[kept_count++] = block; }
}

/* A cache with random keys, where a miss is far more work than a hit. */
SCENE(costly_misses) {
    int key = rand() % number;
    if (kept[key]) return;
    for (int step = 0; step < 100; step++) free(used(malloc(64)));
    kept[key] = used(malloc(4000));
}

/* Keeps a block, and then does a little for each block that it has kept. */
SCENE(go_through_all_kept) {
    keep(4000);
    for (int index = 0; index < kept_count; index++) free(used(malloc(64)));
}

/* Works through items that were loaded before, and makes a block in the place of each. The number says to keep those. */
SCENE(work_through_items) {
    for (int item = 0; !pass && item < passes; item++) keep(4096);
    free(kept[pass]);
    void *block = used(malloc(4096));
    kept[pass] = number ? block : NULL;
}

/* A cache with random keys, whose table is freed at the end without its entries. */
SCENE(cache_until_the_end) {
    static void **table;
    if (!pass) table = calloc(300, sizeof *table);
    int key = rand() % 300;
    if (!table[key]) table[key] = used(malloc(4000));
    if (is_last(pass)) { explicit_bzero(table, 300 * sizeof *table); free(table); }
}

/* A working set of up to 2,000 blocks, at a site that also keeps one of each pass if the number says so. */
KEPT static void *take(void) { return used(malloc(1000)); }
SCENE(under_waves) {
    static void *set[2000];
    static int size;
    int wanted = abs(pass * 6000 / passes % 4000 - 2000), to_keep = number;
    while (size > wanted) free(set[--size]);
    while (size < wanted || to_keep) {
        void *block = take();
        if (to_keep) { kept[kept_count++] = block; to_keep--; } else set[size++] = block;
    }
}

/* A table of sessions that end at random times. With the number, one in so many is kept when it ends. */
SCENE(under_sessions) {
    static void *table[400];
    int key = rand() % 400;
    if (table[key] && number && rand() % number == 0) kept[kept_count++] = table[key]; else free(table[key]);
    table[key] = used(malloc(4096));
}

/* Keeps a block in each pass. Then comes a second loop, of so many rounds of a millisecond. */
SCENE(then_more_work) {
    keep(10000);
    for (int round = 0; is_last(pass) && round < number; round++) { free(used(malloc(50))); usleep(1000); }
}
SCENE(then_a_summary) {
    keep(10000);
    for (int line = 0; is_last(pass) && line < 30; line++) free(used(malloc(50)));
}

/* A short loop in the middle of a monitor's long one. It keeps a block in each round if the number says so. */
static void *monitor(void *nothing) {
    for (int tick = 0; tick < 40; tick++) { free(used(malloc(100))); usleep(20000); }
    return nothing;
}
SCENE(beside_a_monitor) {
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, monitor, NULL) == 0);
    usleep(300000);
    for (int round = 0; round < 3000; round++) { work(); if (number) keep(number); }
    pthread_join(thread, NULL);
}

/* The main thread makes a block for each job, in a moment, while a worker is at its long work. */
static void *worker(void *nothing) {
    for (int job = 0; job < 400; job++) { work(); usleep(2000); }
    return nothing;
}
SCENE(hand_out_jobs) {
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, worker, NULL) == 0);
    usleep(20000);
    for (int job = 0; job < 400; job++) keep(10000);
    pthread_join(thread, NULL);
}

/* Nearly all of the main thread's allocations come before its loop, or in the first passes, which compile and keep a
 * plan each. Beside it runs a thread that does a little in each pass. */
static int to_helper[2], from_helper[2];
static void *helper(void *nothing) {
    for (char job; read(to_helper[0], &job, 1) == 1; free(used(malloc(64)))) REQUIRE(write(from_helper[1], &job, 1) == 1);
    return nothing;
}
KEPT static void churn(int blocks) { while (blocks--) free(used(malloc(32))); }
SCENE(compile_at_first) {
    static void *plans[60];
    pthread_t thread;
    char job = 0;
    if (pass == 0) {
        REQUIRE(pipe(to_helper) == 0 && pipe(from_helper) == 0 && pthread_create(&thread, NULL, helper, NULL) == 0);
        churn(number);
    }
    if (pass < 60) churn(1000), plans[pass] = used(malloc(100000));
    REQUIRE(write(to_helper[1], &job, 1) == 1 && read(from_helper[0], &job, 1) == 1 && used(plans));
    free(used(malloc(50)));
    usleep(1000);
}

/* Touches 256 KiB more of one mapping in each pass. It has room for so many passes. */
SCENE(touch_pages) {
    static char *pages;
    if (!pass) pages = mmap(NULL, (size_t)number << 18, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(pages != MAP_FAILED);
    memset(pages + ((size_t)pass << 18), 1, 1 << 18);
    usleep(4000);
}

SCENE(lose_descriptor) { REQUIRE(open("/dev/null", O_RDONLY) >= 0); }
SCENE(lose_stream) { REQUIRE(used(fopen("/dev/null", "r"))); }
static void *idle(void *nothing) { return nothing; }
SCENE(never_join) { pthread_t thread; REQUIRE(pthread_create(&thread, NULL, idle, NULL) == 0); }

/* Starts so many workers, one after the other, each of which keeps a block in each of 100 jobs. */
SCENE(workers) {
    for (int worker = 0; is_last(pass) && worker < number; worker++) {
        if (fork()) { wait(NULL); usleep(30000); continue; }
        for (int job = 0; job < 100; job++) { work(); keep(10000); usleep(300); }
        _exit(0);
    }
}

/* One short-lived worker keeps blocks through one line, under twelve callers. */
#define CALLER(name) KEPT static void name(void) { keep(5000); }
CALLER(a) CALLER(b) CALLER(c) CALLER(d) CALLER(e) CALLER(f) CALLER(g) CALLER(h) CALLER(i) CALLER(j) CALLER(k) CALLER(l)
SCENE(worker_with_many_leaks) {
    if (fork()) { wait(NULL); return; }
    for (int job = 0; job < 200; job++) { work(); a(); b(); c(); d(); e(); f(); g(); h(); i(); j(); k(); l(); }
    _exit(0);
}

/* Fills 200 MiB, and then has a worker write to each page of that in its own passes. */
SCENE(copy_pages) {
    if (!is_last(pass)) return;
    char *data = memset(malloc(200 << 20), 1, 200 << 20);
    if (fork()) { wait(NULL); return; }
    for (int part = 0; part < 200; part++) { work(); memset(used(data + (part << 20)), 2, 1 << 20); usleep(5000); }
    _exit(0);
}

/* Runs an inner loop and then keeps a block, but is killed between the two in its last pass. */
KEPT static void killed_between(void) {
    for (int pass = 0;; pass++) {
        for (int step = 0; step < 8; step++) free(used(malloc(300)));
        if (pass == number) raise(SIGKILL);
        kept[pass] = used(malloc(10000));
    }
}
SCENE(broken_off) { killed_between(); }

/* The passes before the one with the number do far more, as they do until a driver's cache has their shaders. */
SCENE(until_cached) {
    for (int step = 0; pass < number && step < 200; step++) work();
    used(malloc(2000));
}

/* Ends with the number as its status, or if that is negative, by that signal. */
SCENE(fail) {
    if (is_last(pass) && number < 0) raise(-number);
    if (is_last(pass)) exit(number);
}

int main(int argc, char **argv) {
    Scene *scene = chosen(argc, argv);
    for (int pass = 0; pass < passes; pass++) {
        work(); /* line: pass */
        scene->pass(pass);
    }
}
