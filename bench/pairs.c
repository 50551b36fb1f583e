/* malloc and free, 20 frames deep. Usage: pairs THREADS PAIRS_EACH [wait]. With `wait`, it begins when its input ends. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

static long pairs;

__attribute__((noipa, optimize("no-optimize-sibling-calls"))) static void descend(int depth) {
    if (depth > 0) return descend(depth - 1);
    for (long pair = 0; pair < pairs; pair++) {
        void *block = malloc(16 + pair % 16 * 16);
        __asm__ volatile("" : : "r"(block) : "memory");
        free(block);
    }
}

static void *work(void *unused) { descend(19); return unused; }

int main(int argc, char **argv) {
    pthread_t threads[64];
    int count = atoi(argv[1]);
    pairs = atol(argv[2]);
    if (argc > 3) puts("waiting"), fflush(stdout), getchar();
    for (int i = 0; i < count; i++) pthread_create(&threads[i], NULL, work, NULL);
    for (int i = 0; i < count; i++) pthread_join(threads[i], NULL);
}
