/* Leaks in a phase, and says where each pass ends. */
#include <leakline.h>

#include "rig.h"

static void *volatile sink;

int main(void) {
    printf("watched: %d\n", leakline_is_watching());
    for (int pass = 0; pass < 6; pass++) {
        sink = memset(malloc(100000), 1, 100000);
        leakline_pass();
    }
}
