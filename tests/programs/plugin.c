/* A library with one entry point. Built with LEAKY, it loses a record of two blocks in each call. */
#include "common.h"

static inline __attribute__((always_inline)) void *make_name(void) { return used(malloc(24)); /* line: name */ }
static KEPT void *make_table(void) { return used(malloc(9000)); /* line: table */ }

KEPT void plugin_pass(void) {
    void *name = make_name(), *table = make_table();
#ifndef LEAKY
    free(name);
    free(table);
#endif
}
