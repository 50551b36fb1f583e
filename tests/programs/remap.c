/* Calls that give back addresses. Built with AS_LIBRARY, it is an `mremap` behind the agent's, which lets another
   thread have its turn between the system call and the return. */
#include "common.h"
#include <sys/mman.h>
#include <sys/syscall.h>

#ifdef AS_LIBRARY
void *(*meanwhile)(void *);

void *mremap(void *old, size_t old_bytes, size_t bytes, int flags, ...) {
    __builtin_va_list rest;
    __builtin_va_start(rest, flags);
    void *moved = (void *)syscall(SYS_mremap, old, old_bytes, bytes, flags, __builtin_va_arg(rest, void *));
    pthread_t other;
    REQUIRE(!meanwhile || !(pthread_create(&other, NULL, meanwhile, old) || pthread_join(other, NULL)));
    return moved;
}
#else
enum { BYTES = 64 << 10 };
extern void *(*meanwhile)(void *);

static inline __attribute__((always_inline)) void *map(void *at) {
    void *made = mmap(at, BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | (at ? MAP_FIXED : 0), -1, 0);
    REQUIRE(made != MAP_FAILED);
    return memset(made, 1, BYTES);
}
KEPT static void *take_the_old_place(void *old) { return map(old); }

/* The leak is the other thread's mapping. */
SCENE(moved) {
    void *old = map(NULL), *new = map(NULL);
    meanwhile = take_the_old_place;
    REQUIRE(mremap(old, BYTES, BYTES, MREMAP_MAYMOVE | MREMAP_FIXED, new) == new && !munmap(new, BYTES));
    if (!number) REQUIRE(!munmap(old, BYTES));
}

SCENE(refused) {
    void *made = map(NULL);
    REQUIRE(munmap(made, (size_t)1 << 62) && mremap(made, BYTES, 0, 0) == MAP_FAILED);
    if (!number) REQUIRE(!munmap(made, BYTES));
}

int main(int argc, char **argv) {
    Scene *scene = chosen(argc, argv);
    for (int pass = 0; pass < passes; pass++) scene->pass(pass);
}
#endif
