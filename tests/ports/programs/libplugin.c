/* Destroying a network frees the network but not its weights. */
#include "rig.h"

FRAME void *copy_weights(void) { return memset(ALLOCATE_ALIGNED(64, 300000), 1, 300000); }
FRAME void **load_network(void) { void **network = malloc(256); *network = copy_weights(); return network; }
FRAME void destroy_network(void **network) { free(network); }
