/* Collects each step's result during an epoch, and drops them at its end. One variant keeps a checkpoint too. */
#include "common.h"

enum { EPOCHS = 24, STEPS = 40 };
static void *results[STEPS], *checkpoints[EPOCHS];

NAMED void save_checkpoint(int epoch, int keeps_all) {
    int slot = keeps_all ? epoch : epoch % 3;
    free(checkpoints[slot]);
    checkpoints[slot] = filled(1 << 20);
}

int main(int argc, char **argv) {
    for (int epoch = 0; epoch < EPOCHS; epoch++) {
        for (int step = 0; step < STEPS; step++) {
            results[step] = filled(30000);
            work_one_of(EPOCHS * STEPS);
        }
        for (int step = 0; step < STEPS; step++) free(results[step]);
        save_checkpoint(epoch, variant_is(argv, "keep_all"));
    }
    use(checkpoints);
}
