/* Allocates from many different stacks in each pass, and leaks from one. Usage: sites SITES PASSES */
#include <stdlib.h>

#define KEPT __attribute__((noipa, optimize("no-optimize-sibling-calls")))

KEPT static void *left(int path);
KEPT static void *right(int path);

/* The bits of the path pick the callers. */
#define DESCEND return path <= 1 ? malloc(64) : path & 1 ? left(path >> 1) : right(path >> 1);
KEPT static void *left(int path) { DESCEND }
KEPT static void *right(int path) { DESCEND }

int main(int argc, char **argv) {
    int sites = atoi(argv[1]);
    for (int pass = atoi(argv[2]); pass > 0; pass--) {
        for (int site = 1; site < sites; site++) free(left(site));
        right(1);
    }
}
