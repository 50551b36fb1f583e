/* Uses HIP, or Level Zero through `dlsym`. Neither has a runtime that works without its GPU, so built with AS_LIBRARY,
   it stands in for both. */
#include "common.h"
#include <dlfcn.h>

#ifdef AS_LIBRARY
int hipGetDeviceCount(int *count) { return *count = 0; }
int hipMalloc(void **out, size_t bytes) { *out = (void *)bytes; return 0; }
int zeMemAllocDevice(void *context, void *how, size_t bytes, size_t alignment, void *device, void **out) { *out = (void *)bytes; return 0; }
#else
int hipGetDeviceCount(int *count), hipMalloc(void **out, size_t bytes);
static void *made;

SCENE(only_looks) { REQUIRE(!hipGetDeviceCount(&(int){1})); }
SCENE(hip) { REQUIRE(!hipMalloc(&made, 1000) && made == (void *)1000); }
SCENE(level_zero) {
    int (*allocate)(void *, void *, size_t, size_t, void *, void **) = dlsym(dlopen("libother_gpus.so", RTLD_NOW), "zeMemAllocDevice");
    REQUIRE(!allocate(NULL, NULL, 2000, 8, NULL, &made) && made == (void *)2000);
}

int main(int argc, char **argv) {
    Scene *scene = chosen(argc, argv);
    for (int pass = 0; pass < passes; pass++) { free(used(malloc(100))); scene->pass(pass); }
}
#endif
