/* Uses the marks. Nothing here allocates in every pass, so without them there would be no loop to find. */
#include "common.h"
#include <leakline.h>

static char arena[1 << 20];
static KEPT void *pool_take(size_t offset) { leakline_pool_alloc(arena, arena + offset, 64); return arena + offset; }
static KEPT void pool_give(void *block) { leakline_pool_free(arena, block); }
static KEPT void *in_other_thread(void *block) { number ? pool_give(block) : (void)pool_take(32); return NULL; }

SCENE(idle) {}
SCENE(drip) { used(malloc(24)); }
SCENE(ignored) { leakline_ignore_begin(); leakline_ignore_begin(); leakline_ignore_end(); drip(pass); leakline_ignore_end(); }
SCENE(phases) { leakline_phase(pass < passes - 6 ? "fit" : "score"); if (pass >= passes - 6) drip(pass); }
SCENE(pool_leak) { pool_give(pool_take(0)); pool_take(64 + pass * 64); }
SCENE(pool_misuse) {
    pthread_t other;
    void *block = pool_take(0);
    if (number) pool_give(block);
    pthread_create(&other, NULL, in_other_thread, block);
    pthread_join(other, NULL);
}

int main(int argc, char **argv) {
    Scene *scene = chosen(argc, argv);
    for (int pass = 0; pass < passes; pass++) { scene->pass(pass); leakline_pass(); }
}
