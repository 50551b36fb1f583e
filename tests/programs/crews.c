/* Four threads that take turns unevenly, as a scheduler makes them. Usage: crews SCENE PASSES [NUMBER] */
#include "common.h"

enum { THREADS = 4, ROUNDS = 20 };
void *kept[400000];
static int kept_count;
static pthread_barrier_t turn;
static Scene *scene;
static __thread long me;
/* In how many of the rounds each thread does all its passes. */
static int rounds_of[THREADS] = {ROUNDS, 9, 13, ROUNDS};

KEPT static void work(void) { free(used(malloc(200))); }
KEPT static void keep(size_t bytes) { kept[kept_count++] = used(malloc(bytes)); }

/* The threads whose bits are in the number keep what the others free, which is most of what they make. */
SCENE(same_code) {
    work();
    for (int part = 0; part < 3; part++) {
        void *block = used(malloc(400));
        if (number >> me & 1) kept[kept_count++] = block; else free(block);
    }
}

/* A cache with so many keys, where a miss is far more work than a hit. */
SCENE(costly_misses) {
    int key = rand() % number;
    work();
    if (kept[key]) return;
    for (int step = 0; step < 200; step++) free(used(malloc(64)));
    kept[key] = used(malloc(4000));
}

/* One thread does nothing but keep, through as many of the rounds as the number says. */
SCENE(loader) {
    if (me == 1) keep(1200); else work();
}

/* The same, but it also works as the others do, from a line of its own. */
SCENE(warmer) {
    if (me != 1) return work();
    for (int step = 0; step < 2; step++) work();
    keep(1200);
}

static void *run_thread(void *index) {
    me = (long)index;
    for (int step = 0, pass = 0; step < ROUNDS * THREADS; step++) {
        int round = step / THREADS;
        /* Every other turn is a short one. */
        int until = round + 1 >= rounds_of[me] ? passes : passes * (round + (round % 2 ? 0.3 : 1)) / rounds_of[me];
        if (me == 1 && scene->pass == warmer) until = until * number / ROUNDS;
        while (step % THREADS == me && pass < until) scene->pass(pass++);
        pthread_barrier_wait(&turn);
    }
    return NULL;
}

int main(int argc, char **argv) {
    pthread_t threads[THREADS];
    scene = chosen(argc, argv);
    if (scene->pass == loader || scene->pass == warmer) rounds_of[1] = number;
    if (scene->pass == costly_misses) rounds_of[1] = rounds_of[2] = ROUNDS;
    pthread_barrier_init(&turn, NULL, THREADS);
    for (long index = 0; index < THREADS; index++) pthread_create(&threads[index], NULL, run_thread, (void *)index);
    for (int index = 0; index < THREADS; index++) pthread_join(threads[index], NULL);
}
