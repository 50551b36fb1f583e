/* A loop that the compiler unrolls, so that each pass in four has its own return address. Usage: unrolled PASSES */
#include "common.h"

KEPT static void pass(void) { free(used(malloc(100))); used(malloc(40)); }

int main(int argc, char **argv) {
#pragma GCC unroll 4
    for (int left = atoi(argv[1]); left > 0; left--) pass();
}
