/* Loads a table, trains, evaluates and prints. The variant says which of the two working phases leaks. */
#include "common.h"

enum { ROWS = 20000, STEPS = 400 };
static void *table[ROWS];

NAMED void load_row(int row) { table[row] = filled(800); }

NAMED void train_step(int leaks) {
    void *gradient = filled(20000);
    if (!leaks) free(gradient);
}

NAMED void evaluate_step(int leaks) {
    void *prediction = filled(9000);
    if (!leaks) free(prediction);
}

int main(int argc, char **argv) {
    for (int row = 0; row < ROWS; row++) load_row(row);
    for (int step = 0; step < STEPS; step++) {
        train_step(variant_is(argv, "train"));
        work_one_of(STEPS);
    }
    for (int step = 0; step < STEPS; step++) {
        evaluate_step(variant_is(argv, "evaluate"));
        work_one_of(2 * STEPS);
    }
    for (int row = 0; row < ROWS; row += 10) {
        char *copy = strdup("a row of the summary");
        puts(copy);
        free(copy);
    }
    use(table);
}
