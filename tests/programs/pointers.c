/* Each scene keeps a block of 1,000 bytes in each pass, with or without a pointer to it somewhere. */
#include "common.h"
#include <stdint.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>

KEPT static char *block(void) { return used(calloc(1, 1000)); }

static void *table[4096];

SCENE(lose_every_other) {
    void *new = block();
    if (pass % 2) table[pass] = new;
    used(table);
}

/* The pointers stay behind in free memory. */
SCENE(free_only_the_table) {
    static void **own;
    if (!pass) own = malloc(passes * sizeof *own + 64), used(malloc(1));
    own[8 + pass] = block();
    if (pass == passes - 1) free(used(own));
}

/* No root leads to the list, but only its head has no pointer to it. */
SCENE(lose_a_list) {
    static void *head;
    void **node = (void **)block();
    *node = head;
    head = pass == passes - 1 ? NULL : node;
    used(node);
}

SCENE(point_to_the_last_word) { table[pass] = block() + 992, used(table); }

SCENE(tag_the_pointer) { table[pass] = (void *)((uintptr_t)block() | 0xfffeUL << 48), used(table); }

SCENE(keep_in_unseen_memory) {
    static void **unseen;
    if (!pass) unseen = (void **)syscall(SYS_mmap, 0, 1 << 20, 3, 0x22, -1, 0);
    unseen[pass] = block();
}

/* The first pointer comes after two megabytes of numbers. */
SCENE(keep_after_numbers) {
    static void **large;
    if (!pass) large = memset(malloc(3 << 20), 1, 2 << 20);
    large[(1 << 18) + pass] = block();
    used(large);
}

SCENE(keep_in_the_kernel) {
    static int poll;
    if (!pass) poll = epoll_create1(0);
    REQUIRE(!epoll_ctl(poll, EPOLL_CTL_ADD, eventfd(0, 0), &(struct epoll_event){EPOLLIN, {.ptr = block()}}));
}

SCENE(keep_in_a_block_from_before_a_fork) {
    static void **inherited;
    if (!pass) inherited = malloc(passes * sizeof *inherited);
    if (!pass && fork()) wait(0), _exit(0);
    inherited[pass] = block();
    used(inherited);
}

static void *move_the_table(void *old) {
    for (size_t turn = 0;; turn++) {
        void *new = memcpy(malloc(sizeof table + turn % 64 * 64), old, sizeof table);
        free(old);
        old = used(new);
    }
}

/* The only pointers are in a block that another thread replaces again and again, also while the copy is made. */
SCENE(keep_in_a_moving_table) {
    static void **first;
    pthread_t thread;
    if (!pass) first = calloc(1, sizeof table);
    first[pass] = block();
    if (pass == passes - 1) REQUIRE(!pthread_create(&thread, 0, move_the_table, first));
}

int main(int argc, char **argv) {
    Scene *scene = chosen(argc, argv);
    for (int pass = 0; pass < passes; pass++) {
        free(used(malloc(50)));
        scene->pass(pass);
    }
    if (number) _exit(0);
}
