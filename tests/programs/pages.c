/* Programs whose resident memory differs from what they asked for. Each prints the kernel's count as it ends. */
#include "common.h"
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#define MIB (1L << 20)

static char *reserve(long bytes) {
    char *start = mmap(0, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(start != MAP_FAILED);
    return start;
}

/* The kernel joins these neighbours into one mapping. One is touched pass by pass, one at once, and one never. */
SCENE(touch_among_neighbours) {
    static char *rising;
    if (!pass) {
        used(malloc(300 * MIB));
        rising = number ? malloc(200 * MIB) : reserve(200 * MIB);
        memset(used(reserve(8 * MIB)), 1, 8 * MIB);
    }
    memset(used(rising + pass * MIB), 1, MIB);
    usleep(5000);
}

/* As numpy does. The advice leaves the block's first page in a mapping of its own. */
SCENE(advise_huge_pages) {
    char *block = malloc(8 * MIB), *second_page = (char *)((unsigned long)block | 4095) + 1;
    madvise(second_page, block + 8 * MIB - second_page, MADV_HUGEPAGE);
    memset(used(block), 1, 8 * MIB);
}

/* The heap grows all the time, and nearly all of it is free. */
SCENE(pin_holes) {
    char *big = memset(used(malloc(60000 + pass * 16)), 1, 60000 + pass * 16);
    used(realloc(used(malloc(70000 + pass * 16)), 32));
    free(used(big));
    usleep(100);
}

/* The hooks see a tidy loop, and not the memory that it takes from the kernel itself. */
SCENE(grow_past_the_hooks) {
    free(used(malloc(100)));
    memset((void *)syscall(SYS_mmap, 0, MIB / 2, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1, MIB / 2);
    usleep(2000);
}

/* Keeps a block in each pass, and frees the older half in the end. */
SCENE(free_the_older_half) {
    static void *kept[4096];
    kept[pass] = used(malloc(777));
    for (int index = 0; pass == passes - 1 && index < passes / 2; index++) free(kept[index]);
}

int main(int argc, char **argv) {
    Scene *scene = chosen(argc, argv);
    for (int pass = 0; pass < passes; pass++) scene->pass(pass);
    char text[4096] = "";
    REQUIRE(read(open("/proc/self/smaps_rollup", O_RDONLY), text, sizeof text - 1) > 0);
    printf("%ld", atol(strstr(text, "Rss:") + 4) * 1024);
}
