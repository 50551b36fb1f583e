/* Allocates as it is loaded, used and unloaded. */
#include <stdlib.h>

static __thread void *volatile block;

void work(void) { block = malloc(100); free(block); }
__attribute__((constructor)) static void loaded(void) { work(); }
__attribute__((destructor)) static void unloaded(void) { work(); }
