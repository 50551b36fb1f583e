/* A library that repeats something as it closes a window, as one that waits for an X server's replies does. */
#include "common.h"

void close_window(void) {
    for (int reply = 0; reply < 120; reply++) free(used(malloc(32)));
}
