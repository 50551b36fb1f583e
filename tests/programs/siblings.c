/* Objects that reach their data only through a table of all, as those of a library with a registry do. */
#include "common.h"

struct Object { void **table; int index; };

KEPT static void *make_data(void) { return memset(used(malloc(100000)), 1, 100000); }

void *make(void) {
    /* The table's address is hidden, so that no global is taken to hold it. */
    static unsigned long hidden;
    static int count;
    if (!hidden) hidden = ~(unsigned long)calloc(1000, sizeof(void *));
    struct Object *object = malloc(sizeof *object);
    *object = (struct Object){(void **)~hidden, count++};
    object->table[object->index] = make_data();
    return object;
}
