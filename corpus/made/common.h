/* What the made C and C++ programs share. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The truth names these functions, so they must stay on the stack. */
#define NAMED static __attribute__((noinline))

/* Keeps the compiler from removing an allocation or a store. */
static inline void use(const void *pointer) { __asm__ volatile("" : : "r"(pointer) : "memory"); }

static inline void *filled(size_t size) {
    void *block = malloc(size);
    memset(block, 1, size);
    use(block);
    return block;
}

/* The first argument chooses a variant of the program. */
static inline int variant_is(char **argv, const char *name) { return argv[1] && strcmp(argv[1], name) == 0; }

/* Stands for the work of one pass, so that the whole loop takes about a third of a second. */
static inline void work_one_of(long passes) { usleep(300000 / passes); }
