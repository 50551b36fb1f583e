// With -DLIBRARY, a private allocator. Without, a program that keeps its blocks in records from that allocator.
#include <stdlib.h>
#include <sys/mman.h>

void *arena_take(size_t bytes);

#ifdef LIBRARY
enum { EXTENT = 1 << 16 };
static char **newest;
static size_t used = EXTENT;

// Each extent begins with a pointer to the one before.
void *arena_take(size_t bytes) {
    if (used + bytes > EXTENT) {
        char **extent = mmap(NULL, EXTENT, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        *extent = (char *)newest;
        newest = extent;
        used = sizeof *extent;
    }
    used += bytes;
    return (char *)newest + used - bytes;
}
#else
int main(void) {
    for (int pass = 0; pass < 500; pass++) {
        void **slot = arena_take(4096);
        *slot = malloc(10000);
    }
}
#endif
