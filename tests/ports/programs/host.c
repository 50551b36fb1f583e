/* Host memory that grows, and host memory that only seems to. Usage: host SHAPE PASSES */
#include "rig.h"
#include <pthread.h>
#include <unistd.h>

static void *volatile sink;
static unsigned dice(void) { static unsigned x = 1; x = x * 1664525 + 1013904223; return x >> 8; }
#define TAKE(bytes) memset(sink = malloc(bytes), 1, bytes)

FRAME void load_tables(void) { for (int i = 0; i < 5000; i++) TAKE(200); }

FRAME void churn(void) {
    void *held[64];
    for (int i = 0; i < 64; i++) sink = held[i] = malloc(16 + dice() % 4000);
    for (int i = 0; i < 64; i++) free(held[i]);
}

FRAME void drip(int pass) { TAKE(48); }

/* One block, doubled whenever it is full. */
FRAME void history(int pass) {
    static char *log; static size_t room;
    size_t need = (pass + 1) * (size_t)4096;
    if (need > room) sink = log = realloc(log, room = room ? room * 2 : 4096);
    memset(log + need - 4096, 1, 4096);
}

FRAME void mapping(int pass) {
    sink = map_pages(65536);
    memset(sink, 1, 65536);
}

FRAME void *worker(void *unused) { TAKE(3000); return NULL; }
FRAME void threads(int pass) { pthread_t t; pthread_create(&t, NULL, worker, NULL); pthread_join(t, NULL); }

FRAME void recent(int pass) { static void *ring[50]; free(ring[pass % 50]); sink = ring[pass % 50] = malloc(20000); }

/* Misses grow rarer, but one may come in the very last pass. */
FRAME void memo(int pass) { static void *seen[100]; unsigned key = dice() % 100; if (!seen[key]) sink = seen[key] = malloc(20000); }

/* It is slow enough to be stopped on its way. */
FRAME void frames(int pass) { TAKE(1 << 20); usleep(5000); }

int main(int argc, char **argv) {
    static const struct { const char *name; void (*pass)(int); } shapes[] = {
        {"drip", drip}, {"history", history}, {"mapping", mapping}, {"threads", threads}, {"recent", recent}, {"memo", memo},
        {"frames", frames},
    };
    if (argc != 3) return 64;
    int passes = atoi(argv[2]);
    load_tables();
    for (size_t s = 0; s < sizeof shapes / sizeof *shapes; s++)
        if (!strcmp(argv[1], shapes[s].name))
            for (int pass = 0; pass < passes; pass++) { sink = malloc(512); free(sink); churn(); shapes[s].pass(pass); }
}
