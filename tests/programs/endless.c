/* Never ends, and loses a block in each pass. Usage: endless BYTES PAUSE_US [stubborn] */
#include "common.h"

static void *kept[1 << 20];

int main(int argc, char **argv) {
    size_t bytes = atol(argv[1]);
    if (argc > 3) signal(SIGTERM, SIG_IGN);
    printf("%d\n", getpid());
    fflush(stdout);
    /* It gives up long before it could trouble the machine. */
    for (size_t pass = 0; pass < 1 << 20 && pass * bytes < 1ul << 30 && pass * atol(argv[2]) < 60000000; pass++) {
        for (int i = 0; i < 8; i++) free(used(malloc(300)));
        if (bytes) kept[pass] = memset(used(malloc(bytes)), 1, bytes);
        used(kept);
        usleep(atol(argv[2]));
    }
    return 70;
}
