/* malloc and free, 20 frames deep. Usage: pairs THREADS PAIRS_EACH [now | later | wait]
   With `later`, a block is freed 20,000 blocks after it was made, and blocks come from 16 stacks in random order.
   With `wait`, it begins when its input ends. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define OWN_FRAME __attribute__((noipa, optimize("no-optimize-sibling-calls")))
enum { ALIVE = 20000 };

static long pairs;
static int is_later;

static void free_at_once(void) {
    for (long pair = 0; pair < pairs; pair++) {
        void *block = malloc(16 + pair % 16 * 16);
        __asm__ volatile("" : : "r"(block) : "memory");
        free(block);
    }
}

/* Each of the low bits of `way` chooses between two calls. */
OWN_FRAME static void *make(unsigned way, int bits) {
    if (bits == 0) return malloc(16 + way % 16 * 16);
    if (way >> bits & 1) return make(way, bits - 1);
    void *block = make(way, bits - 1);
    __asm__ volatile("" : : "r"(block) : "memory");
    return block;
}

static void free_later(void) {
    void **alive = calloc(ALIVE, sizeof *alive);
    for (long pair = 0; pair < pairs; pair++) {
        free(alive[pair % ALIVE]);
        alive[pair % ALIVE] = make(pair * pair * 0x9e3779b97f4a7c15u >> 40, 4);
    }
    for (int index = 0; index < ALIVE; index++) free(alive[index]);
    free(alive);
}

OWN_FRAME static void descend(int depth) {
    if (depth > 0) return descend(depth - 1);
    is_later ? free_later() : free_at_once();
}

static void *work(void *unused) { descend(is_later ? 14 : 19); return unused; }

int main(int argc, char **argv) {
    pthread_t threads[64];
    int count = atoi(argv[1]);
    pairs = atol(argv[2]);
    const char *mode = argc > 3 ? argv[3] : "now";
    is_later = !strcmp(mode, "later");
    if (!strcmp(mode, "wait")) puts("waiting"), fflush(stdout), getchar();
    for (int i = 0; i < count; i++) pthread_create(&threads[i], NULL, work, NULL);
    for (int i = 0; i < count; i++) pthread_join(threads[i], NULL);
}
