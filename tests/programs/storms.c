/* Programs with very many stacks or threads. Usage: storms SCENE PASSES [HOW_MANY] */
#include "common.h"

enum { DEPTH = 22, BLOCK_BYTES = 48, THREADS = 4 };

/* Each number is a way down to `leaf`, so each has a stack of its own. */
static void right(int depth, long way, void (*leaf)(void));
KEPT static void left(int depth, long way, void (*leaf)(void)) {
    if (!depth) leaf(); else if (way & 1) left(depth - 1, way / 2, leaf); else right(depth - 1, way / 2, leaf);
}
KEPT static void right(int depth, long way, void (*leaf)(void)) {
    if (!depth) leaf(); else if (way & 1) left(depth - 1, way / 2, leaf); else right(depth - 1, way / 2, leaf);
}

KEPT static void lose(void) { used(malloc(BLOCK_BYTES)); }
KEPT static void borrow(void) { free(used(malloc(BLOCK_BYTES))); }
KEPT static void compile(long first, long count, void (*leaf)(void)) {
    for (long way = first; way < first + count; way++) left(DEPTH, way, leaf); /* line: compile */
}
KEPT static void work(void) { free(used(malloc(200))); }

static void in_parallel(void *(*routine)(void *)) {
    pthread_t threads[THREADS];
    for (long index = 0; index < THREADS; index++) pthread_create(threads + index, NULL, routine, (void *)index);
    for (long index = 0; index < THREADS; index++) pthread_join(threads[index], NULL);
}
KEPT static void *borrowing_thread(void *index) { compile((long)index * number, number, borrow); return NULL; }
KEPT static void *losing_thread(void *index) { compile((long)index * number, number, lose); return NULL; }

typedef struct Result { struct Result *older; char text[992]; } Result;
Result *results;
KEPT static void remember(void) {
    Result *result = malloc(sizeof *result); /* line: remember */
    result->older = results;
    results = result;
}

SCENE(healthy) { work(); compile(0, number, borrow); }
SCENE(spread) { work(); compile(0, number, lose); }
/* No stack ever comes twice. */
SCENE(ever_new) { work(); compile((long)pass * number, number, lose); }
SCENE(ever_new_and_healthy) { work(); compile((long)pass * number, number, borrow); }
SCENE(leak_after) { if (!pass) compile(0, number, borrow); work(); remember(); }
/* The list has a new head by the time that a search of the running process reads it. */
SCENE(moving_list) { work(); remember(); usleep(100); }
SCENE(leak_beside) { compile(0, number, borrow); remember(); }
SCENE(leak_after_threads) { if (!pass) in_parallel(borrowing_thread); work(); remember(); }
SCENE(healthy_threads) { work(); in_parallel(borrowing_thread); }
SCENE(spread_over_threads) { work(); in_parallel(losing_thread); }

KEPT static void *waiting_thread(void *barrier) {
    work();
    pthread_barrier_wait(barrier);
    pthread_barrier_wait(barrier);
    return NULL;
}

/* Prints how many mappings the process has while so many threads are alive. */
SCENE(crowd) {
    static pthread_barrier_t barrier;
    pthread_attr_t small;
    pthread_t thread;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 65536);
    pthread_barrier_init(&barrier, NULL, number + 1);
    for (int made = 0; made < number; made++) REQUIRE(pthread_create(&thread, &small, waiting_thread, &barrier) == 0);
    pthread_barrier_wait(&barrier);
    FILE *maps = fopen("/proc/self/maps", "r");
    int lines = 0;
    for (int byte; (byte = getc(maps)) != EOF;) lines += byte == '\n';
    printf("%d\n", lines);
    pthread_barrier_wait(&barrier);
}

int main(int argc, char **argv) {
    Scene *scene = chosen(argc, argv);
    for (int pass = 0; pass < passes; pass++) scene->pass(pass);
}
