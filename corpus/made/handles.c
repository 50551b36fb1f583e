/* Uses one of the system's resources in each pass. With a second argument, it gives the resource back. */
#define _GNU_SOURCE
#include <dirent.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "common.h"

enum { PASSES = 150, SEGMENT = 64 << 10 };

NAMED void open_channel(int tidy) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) != 0) exit(1);
    close(ends[0]);
    if (tidy) close(ends[1]);
}

NAMED void scan_folder(int tidy) {
    DIR *folder = opendir(".");
    while (readdir(folder)) {}
    if (tidy) closedir(folder);
}

NAMED void share_segment(int tidy) {
    int file = memfd_create("segment", 0);
    if (ftruncate(file, SEGMENT) != 0) exit(1);
    void *view = mmap(NULL, SEGMENT, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    memset(view, 1, SEGMENT);
    if (tidy) munmap(view, SEGMENT);
}

static void *task(void *argument) { return argument; }

NAMED void start_task(int tidy) {
    pthread_t thread;
    pthread_create(&thread, NULL, task, NULL);
    if (tidy) pthread_detach(thread);
}

int main(int argc, char **argv) {
    int tidy = argc > 2, all = variant_is(argv, "all");
    for (int pass = 0; pass < PASSES; pass++) {
        free(filled(300));
        if (all || variant_is(argv, "socket")) open_channel(tidy);
        if (all || variant_is(argv, "folder")) scan_folder(tidy);
        if (all || variant_is(argv, "segment")) share_segment(tidy);
        if (all || variant_is(argv, "thread")) start_task(tidy);
        work_one_of(PASSES);
    }
}
