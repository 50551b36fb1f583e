/* Opens the plugin that $PLUGIN names with RTLD_DEEPBIND, lazily if NUMBER is 1. Built with AS_PLUGIN, it is that plugin. */
#include "common.h"
#include <dlfcn.h>

#ifdef AS_PLUGIN
/* The program exports a function of this name too, and deep binding must still choose this one. */
int whose(void) { return 1; }
int ask_whose(void) { return whose(); }

static void (*volatile free_from_table)(void *) = free;
KEPT void *make(void) { return used(malloc(1000)); }
KEPT void drop(void *block) { free(block); }
KEPT void drop_through_table(void *block) { free_from_table(block); }

#ifdef LOSES_AS_IT_LOADS
__attribute__((constructor)) static void start(void) { make(); }
#endif
#ifdef OWN_MALLOC
void *malloc(size_t bytes) { static char room[1000]; return room; }
#endif
#else
int whose(void) { return 0; }

static void *plugin;
static void open_plugin(void) { REQUIRE(plugin = dlopen(getenv("PLUGIN"), RTLD_DEEPBIND | (number ? RTLD_LAZY : RTLD_NOW))); }
static void *call(const char *name, void *argument) {
    if (!plugin) open_plugin();
    void *(*function)(void *) = dlsym(plugin, name);
    REQUIRE(function && !dlerror());
    return function(argument);
}

SCENE(lose) { free(used(malloc(64))); call("make", NULL); }
SCENE(use_device) { call("plugin_pass", NULL); }
SCENE(load_and_unload) { open_plugin(); dlclose(plugin); }
SCENE(fail_to_load) { REQUIRE(!dlopen("libmissing.so", RTLD_DEEPBIND | RTLD_NOW) && dlerror()); free(used(malloc(64))); }

/* Blocks cross between program and plugin. Sizes and alignments vary, so that few blocks take the place of a freed one. */
SCENE(share) {
    REQUIRE((char)(long)call("ask_whose", NULL) == 1);
    free(call("make", NULL));
    for (int i = 0; i < 2; i++) {
        char *block = aligned_alloc(64 << pass % 7, 2000 + 64 * pass);
        call(i ? "drop" : "drop_through_table", block);
    }
}

int main(int argc, char **argv) {
    Scene *scene = chosen(argc, argv);
    for (int pass = 0; pass < passes; pass++) scene->pass(pass);
}
#endif
