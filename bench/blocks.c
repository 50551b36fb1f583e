/* Makes many blocks, keeps them in a list, and then works for a while. Usage: blocks COUNT BYTES */
#include <stdlib.h>
#include <unistd.h>

static void *volatile list;

int main(int argc, char **argv) {
    for (long left = atol(argv[1]); left > 0; left--) {
        void **block = malloc(atol(argv[2]));
        *block = list;
        list = block;
    }
    for (int pass = 0; pass < 2000; pass++) {
        void *volatile scratch = malloc(64);
        free(scratch);
        usleep(100);
    }
}
