/* Many children, and children that end after their parent. */
#include "common.h"
#include <spawn.h>
#include <sys/wait.h>

KEPT static void child(int blocks, int keeps) {
    if (fork()) return (void)wait(0);
    for (int index = 0; index < blocks; index++) {
        void *block = used(malloc(333));
        if (!keeps) free(block);
    }
    _exit(0);
}

/* The first so many keep their blocks, and the others are busier. */
SCENE(crowd) { pass < number ? child(50, 1) : child(500, 0); }

/* The child sees its parent end, and ends too. With a number, it waits for its input to end instead. */
SCENE(outlive) {
    int parent[2];
    char byte;
    REQUIRE(!pipe(parent));
    if (fork()) return;
    if (number) {
        REQUIRE(read(0, &byte, 1) == 0);
    } else {
        REQUIRE(!close(parent[1]) && read(parent[0], &byte, 1) == 0);
        used(malloc(333));
    }
    _exit(0);
}

SCENE(spawn_a_reader) { REQUIRE(!posix_spawnp(0, "cat", 0, 0, (char *[]){"cat", 0}, environ)); }

int main(int argc, char **argv) {
    Scene *scene = chosen(argc, argv);
    for (int pass = 0; pass < passes; pass++) scene->pass(pass);
}
