/* With -DLIBRARY, a library whose thread makes 60 plans and keeps them, and then only serves. Otherwise a program whose loop
 * begins while the last plans are made. Usage: planner PASSES [BYTES]. With bytes, the thread keeps as many for each request. */
#include "common.h"
#include <semaphore.h>

void start_planner(int bytes);
void request(void);

#ifdef LIBRARY
static sem_t nearly_planned, asked, answered;
static void *plans[60], *newest;

KEPT static void serve(void) {
    free(used(malloc(64)));
    if (number) {
        void **entry = malloc(number);
        *entry = newest, newest = used(entry);
    }
    sem_post(&answered);
}

static void *run_planner(void *nothing) {
    for (int plan = 0; plan < 60; plan++) {
        for (int step = 0; step < 500; step++) free(used(malloc(32)));
        plans[plan] = used(malloc(100000));
        usleep(8000);
        if (plan == 45) sem_post(&nearly_planned);
        if (sem_trywait(&asked) == 0) serve();
    }
    while (used(plans) && sem_wait(&asked) == 0) serve();
    return nothing;
}

void start_planner(int bytes) {
    pthread_t thread;
    number = bytes;
    REQUIRE(sem_init(&nearly_planned, 0, 0) == 0 && sem_init(&asked, 0, 0) == 0 && sem_init(&answered, 0, 0) == 0);
    REQUIRE(pthread_create(&thread, NULL, run_planner, NULL) == 0 && sem_wait(&nearly_planned) == 0);
}

void request(void) { REQUIRE(sem_post(&asked) == 0 && sem_wait(&answered) == 0); }
#else
int main(int argc, char **argv) {
    start_planner(argc > 2 ? atoi(argv[2]) : 0);
    for (int pass = 0; pass < atoi(argv[1]); pass++) {
        request();
        free(used(malloc(50)));
        usleep(3000);
    }
}
#endif
