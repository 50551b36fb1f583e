/* A plugin that is loaded after leakline has attached. It leaks, or holds the loader's lock in its constructor. */
#include "common.h"

__attribute__((weak)) void while_loading(void);
__attribute__((constructor)) static void start(void) { if (while_loading) while_loading(); }

KEPT void leak(void) { used(malloc(5000)); }
