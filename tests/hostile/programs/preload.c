/* Somebody else's preloaded library, which stands in for functions that the agent hooks too. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

void *malloc(size_t bytes) {
    static void *(*next)(size_t);
    if (!next) next = dlsym(RTLD_NEXT, "malloc");
    if (bytes == 4000) dprintf(1, "preloaded malloc\n");
    return next(bytes);
}

void exit(int status) {
    dprintf(1, "preloaded exit\n");
    ((void (*)(int))dlsym(RTLD_NEXT, "exit"))(status);
    abort();
}
