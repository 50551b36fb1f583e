/* Makes a program of a file of scenes. What a scene prints must not depend on addresses, ids or timing. */
#pragma once
#include "../../programs/common.h"
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>

static inline void churn(int blocks) { while (blocks--) free(used(malloc(16 + blocks % 64 * 40))); }

/* A leak, so that the process leaves a copy at its end, which is searched. */
static inline void leak(void) { for (int i = 0; i < 200; i++) { churn(3); used(malloc(4000)); } }

static inline pthread_t start(void *(*routine)(void *)) {
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, routine, NULL) == 0);
    return thread;
}

static inline void *churn_a_little(void *unused) { churn(1000); return unused; }

static inline void print_end_of(pid_t child) {
    int status;
    REQUIRE(waitpid(child, &status, 0) == child);
    printf("child: %#x\n", status);
}

/* The status that makes a test say that it was skipped. */
static inline void lacking(const char *what) { puts(what); _exit(77); }

int main(int argc, char **argv) {
    setvbuf(stdout, NULL, _IONBF, 0);
    Scene *scene = chosen(argc, argv);
    for (int pass = 0; pass < passes; pass++) scene->pass(pass);
    puts("main returns");
    return 0;
}
