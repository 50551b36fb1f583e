/* Scenes for a program that is attached to. Their containers, and much of what is in those, are from before. */
#include "common.h"
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/wait.h>

#define SLOTS 1000
static struct { char name[64]; void **slots; int count; } *server;
static int files[200];

static void *filled(size_t bytes) { return memset(used(malloc(bytes)), 1, bytes); }

SCENE(keep) { server->slots[server->count++] = filled(4000); }
SCENE(lose) { filled(4000); }
/* The only pointers to what it loses are left in freed blocks. */
SCENE(lose_after_noting) {
    static void **notes[1000];
    notes[pass] = calloc(1, 2000);
    notes[pass][100] = filled(4000);
    for (int index = 0; pass == passes - 1 && index <= pass; index++) free(used(notes[index])), notes[index] = NULL;
    used(notes);
}
SCENE(tidy) { free(filled(4000)); }
SCENE(lose_mapping) { memset(mmap(NULL, 1 << 16, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1, 1 << 16); }

/* A cache that is full before the watching begins, and that is not through all its entries when that ends. */
SCENE(ring) {
    /* This leaves time for some looks at its memory. */
    if (pass >= SLOTS) usleep(1000);
    void **slot = &server->slots[pass % SLOTS];
    free(*slot);
    *slot = filled(3000 + pass * 7919 % 5000);
}

KEPT void leak_beside(void) { filled(100000); }
SCENE(ring_and_leak) { ring(pass), leak_beside(); }

/* A cache with a bound in bytes, whose new entries are a quarter of the size of those from before the 1,000th pass. */
SCENE(smaller_entries) {
    static void *entries[2000];
    entries[pass] = filled(pass < SLOTS ? 16000 : 4000);
    if (pass >= SLOTS && pass % 4 == 0) free(entries[(pass - SLOTS) / 4]);
}

/* Each pass frees a small job from before the 1,000th, and keeps something much larger. */
SCENE(jobs_and_leak) {
    void **slot = &server->slots[pass % SLOTS];
    free(*slot);
    *slot = filled(pass < SLOTS ? 16 : 3000);
}

SCENE(ring_of_files) {
    int *file = &files[pass % 200];
    if (*file) close(*file);
    *file = open("/dev/null", O_RDONLY);
}

SCENE(lose_in_new_plugin) {
    static void (*leak)(void);
    if (pass == number) REQUIRE(leak = dlsym(dlopen("./older_plugin.so", RTLD_LAZY), "leak"));
    if (leak) leak();
}

/* The passes are those of a worker. It is forked at the start, or with a NUMBER, in that pass. */
SCENE(lose_in_worker) {
    static int ends[2], answers[2];
    char letter = 0;
    if (pass == number) {
        REQUIRE(pipe(ends) == 0 && pipe(answers) == 0);
        if (fork() == 0) {
            close(ends[1]);
            while (read(ends[0], &letter, 1) == 1) {
                lose(0);
                REQUIRE(write(answers[1], "", 1) == 1);
            }
            _exit(0);
        }
    }
    if (pass >= number) {
        REQUIRE(write(ends[1], "", 1) == 1);
        REQUIRE(read(answers[0], &letter, 1) == 1);
    }
}

SCENE(lose_in_thread) {
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, (void *(*)(void *))(void (*)(void))lose, NULL) == 0 && pthread_join(thread, NULL) == 0);
}

int main(int argc, char **argv) {
    Scene *scene = chosen(argc, argv);
    server = calloc(1, sizeof *server);
    server->slots = calloc(1 << 16, sizeof(void *));
    for (int pass = 0; pass < passes; pass++) scene->pass(pass);
    printf("done\n");
}
