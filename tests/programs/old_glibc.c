/* What differs on a glibc before 2.35, for scripts/test-glibc. Built with AS_PLUGIN, it is a library that leaks. */
#include "common.h"
#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <link.h>
#include <semaphore.h>
#include <sys/wait.h>

#ifdef AS_PLUGIN
KEPT void plugin_pass(void) { used(malloc(5000)); }
#else
void *kept[1000];

/* This runs before libc has started. */
static void allocate_early(void) { free(used(malloc(100))); }
__attribute__((used, section(".preinit_array"))) static void (*first)(void) = allocate_early;

SCENE(tidy) { free(used(malloc(5000))); }
SCENE(keep) { kept[pass] = malloc(5000); }

/* The only pointers stay behind in free memory, which is known to be free only if the heap is known to be glibc's. */
SCENE(free_only_the_table) {
    static void **table;
    if (!pass) table = malloc(passes * sizeof *table + 64), used(malloc(1));
    table[8 + pass] = malloc(5000);
    if (pass == passes - 1) free(used(table));
}

/* With a NUMBER, the plugin has none of the compiler's start-up code. */
static void *open_plugin(void) { return dlopen(number ? "bare_plugin.so" : "plugin.so", RTLD_NOW); }
SCENE(lose_in_plugin) { ((void (*)(void))dlsym(open_plugin(), "plugin_pass"))(); }
SCENE(reload) {
    void *plugin = open_plugin();
    ((void (*)(void))dlsym(plugin, "plugin_pass"))();
    dlclose(plugin);
}

/* Another thread holds the loader's lock, and waits for this one to allocate from code that is new to the agent. */
static sem_t locked, allocated;
static int wait_in_the_loader(struct dl_phdr_info *module, size_t size, void *unused) { sem_post(&locked); sem_wait(&allocated); return 1; }
static void *list_modules(void *unused) { dl_iterate_phdr(wait_in_the_loader, NULL); return NULL; }
SCENE(under_the_loaders_lock) {
    pthread_t other;
    if (!pass) REQUIRE(!sem_init(&locked, 0, 0) && !sem_init(&allocated, 0, 0));
    REQUIRE(!pthread_create(&other, NULL, list_modules, NULL) && !sem_wait(&locked));
    free(used(malloc(5000)));
    REQUIRE(!sem_post(&allocated) && !pthread_join(other, NULL));
}

/* The cancellation unwinds through the hook of `pthread_join`, with the program's own unwinder. */
static void *sleep_for_good(void *unused) { for (;;) pause(); }
static void *join(void *other) { pthread_join(*(pthread_t *)other, NULL); return NULL; }
SCENE(cancel_and_fork) {
    pthread_t sleeper, joiner;
    void *result;
    int status;
    REQUIRE(!pthread_create(&sleeper, NULL, sleep_for_good, NULL) && !pthread_create(&joiner, NULL, join, &sleeper));
    REQUIRE(!pthread_cancel(joiner) && !pthread_join(joiner, &result) && result == PTHREAD_CANCELED);
    REQUIRE(!pthread_cancel(sleeper) && !pthread_join(sleeper, NULL));
    if (!fork()) exit(!used(malloc(100)));
    REQUIRE(wait(&status) > 0 && status == 0);
}

/* The agent has hooks of these names, and must not make it seem that glibc has the functions. */
extern void closefrom(int) __attribute__((weak));
SCENE(ask_for_newer_functions) {
    REQUIRE(!closefrom && !dlsym(RTLD_DEFAULT, "close_range"));
    REQUIRE(!dlsym(RTLD_DEFAULT, "reallocarray") == !strcmp(gnu_get_libc_version(), "2.17"));
    free(used(malloc(5000)));
}

int main(int argc, char **argv) {
    Scene *scene = chosen(argc, argv);
    fprintf(stderr, "glibc %s\n", gnu_get_libc_version());
    for (int pass = 0; pass < passes; pass++) scene->pass(pass);
}
#endif
