/* Loops that last long enough for the agent to take its short cuts. Usage: steady SCENE PASSES [NUMBER] */
#include "common.h"
#include <alloca.h>

/* More frames than a glance looks at. */
enum { DEPTH = 40, WAYS = 64 };

KEPT static void borrow(size_t bytes) { free(used(malloc(bytes))); }

/* Two blocks from two lines, far below the caller. Only the second is returned. */
KEPT static void *far_below(int depth) {
    if (depth) return used(far_below(depth - 1));
    borrow(10);
    return used(malloc(100));
}

/* One of two lines, far below the caller. */
KEPT static void *either(int depth, int is_second) {
    if (depth) return used(either(depth - 1, is_second));
    if (is_second) return used(malloc(200));
    return used(malloc(20));
}

SCENE(rare_caller) {
    free(far_below(DEPTH));
    if (pass >= passes / 4 && pass % 10 == 0) far_below(DEPTH); /* line: rare */
}

SCENE(twin_callers) {
    free(either(DEPTH, 0));
    either(DEPTH, 1); /* line: twin */
}

/* The second call moves to another line once its step is trusted. The number adds so many blocks to each pass. */
SCENE(late_caller) {
    for (int block = 0; block < number; block++) borrow(40);
    for (volatile int call = 0; call <= (pass < passes / 2); call++) free(either(DEPTH, call));
    if (pass >= passes / 2) either(DEPTH, 1); /* line: late */
}

/* Each way has a stack of its own, and blocks of its own size. Some of its frames vary in size. */
KEPT static void branch(int way, int bits) {
    if (bits == 3) used(alloca(1024 * (rand() % 4)));
    if (!bits) borrow(1000 + way);
    else if (way >> (bits - 1) & 1) branch(way, bits - 1);
    else branch(way, bits - 1), used(NULL);
}

/* Takes the ways at random, or with the number mostly in order. Prints how often it took each. */
SCENE(ways) {
    static int taken[WAYS];
    for (int step = 0; step < WAYS; step++) {
        int way = number && rand() % 50 ? step : rand() % WAYS;
        taken[way]++;
        branch(way, 6);
    }
    for (int way = 0; pass == passes - 1 && way < WAYS; way++) printf("%d\n", taken[way]);
}

int main(int argc, char **argv) {
    Scene *scene = chosen(argc, argv);
    for (int pass = 0; pass < passes; pass++) {
        borrow(30);
        scene->pass(pass);
    }
}
