/* A private allocator that takes one large block and hands out pieces. The healthy variant resets it in each frame. */
#include "common.h"

enum { FRAMES = 300, PIECE = 128 << 10 };
static char *arena;
static size_t used;

NAMED void reserve_arena(void) { arena = (char *)malloc(1 << 30); }

int main(int argc, char **argv) {
    reserve_arena();
    for (int frame = 0; frame < FRAMES; frame++) {
        void *scratch = filled(500);
        if (variant_is(argv, "reset")) used = 0;
        memset(arena + used, 1, PIECE);
        use(arena);
        used += PIECE;
        free(scratch);
        work_one_of(FRAMES);
    }
}
