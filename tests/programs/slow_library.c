/* A library whose function for addresses fails before its constructor and after its destructor, as GLVND's does. SLOW says
 * which takes long: its "start", or the first "lookup". That then says "waiting". */
#include "common.h"

static _Atomic int is_ready, lookups;

static void be_slow_in(const char *part) {
    if (!strcmp(getenv("SLOW"), part)) REQUIRE(write(1, "waiting\n", 8) == 8 && usleep(300000) == 0);
}

__attribute__((constructor)) static void start(void) {
    be_slow_in("start");
    is_ready = 1;
}

__attribute__((destructor)) static void end(void) {
    is_ready = 0;
    usleep(400000);
}

void *OSMesaGetProcAddress(const char *name) {
    if (lookups++ == 0) be_slow_in("lookup");
    if (!name || !is_ready) abort();
    return NULL;
}
