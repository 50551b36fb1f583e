/* A program that is large in one way. Usage: crowds threads|mappings|children COUNT */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static pthread_barrier_t all_there;

static void work(void) {
    void *volatile scratch = malloc(100);
    free(scratch);
}

static void *work_and_wait(void *unused) {
    work();
    pthread_barrier_wait(&all_there);
    return NULL;
}

static int threads(int count) {
    pthread_t *made = calloc(count, sizeof *made);
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 65536);
    pthread_barrier_init(&all_there, NULL, count);
    for (int index = 0; index < count; index++)
        if (pthread_create(made + index, &small, work_and_wait, NULL)) return 1;
    for (int index = 0; index < count; index++) pthread_join(made[index], NULL);
    return 0;
}

/* Neighbours differ in their protection, so that the kernel can't join them. */
static int mappings(int count) {
    for (int index = 0; index < count; index++) {
        int protection = PROT_READ | PROT_WRITE | (index % 2 ? PROT_EXEC : 0);
        char *page = mmap(NULL, 4096, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (page == MAP_FAILED) return 1;
        *page = 1;
    }
    return 0;
}

static int children(int count) {
    for (int index = 0; index < count; index++) {
        if (fork() == 0) {
            work();
            exit(0);
        }
        if (wait(NULL) < 0) return 1;
    }
    return 0;
}

int main(int argc, char **argv) {
    int count = atoi(argv[2]);
    return !strcmp(argv[1], "threads") ? threads(count) : !strcmp(argv[1], "mappings") ? mappings(count) : children(count);
}
