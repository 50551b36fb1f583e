/* A server's loop, in which each request is of one of three kinds. Usage: kinds REQUESTS */
#include "common.h"

#define WORK(count) for (int i = (count); i > 0; i--) free(used(malloc(100)))

KEPT static void predict(void) { WORK(1); used(malloc(1000));
    WORK(1); WORK(2 + rand() % 9); }
KEPT static void labels(void) { WORK(1);
    WORK(1); }
KEPT static void health(void) { WORK(1);
    WORK(1); }

int main(int argc, char **argv) {
    for (int left = atoi(argv[1]); left > 0; left--) {
        void *request = used(malloc(500));
        int kind = rand() % 10;
        kind < 5 ? predict() : kind < 8 ? labels() : health();
        free(request);
    }
}
