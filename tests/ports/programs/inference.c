/* Loads a plugin and a network once for each line of standard input, and unloads both. */
#include "rig.h"

void parse_flags(void);

int main(void) {
    parse_flags();
    for (char line[64]; fgets(line, sizeof line, stdin);) {
        void *plugin = library_open(LIBRARY("libplugin"));
        void **(*load)(void) = library_find(plugin, "load_network");
        void (*destroy)(void **) = library_find(plugin, "destroy_network");
        destroy(load());
        library_close(plugin);
    }
}
