/* A plugin that loses device memory in two ways: through its imports, and through `dlsym`, as Julia's packages do. */
#include "../common.h"
#include "driver.h"
#include <dlfcn.h>

KEPT void plugin_pass(void) {
    static Handle context;
    Handle memory;
    __typeof__(cuMemAlloc_v2) *allocate = dlsym(dlopen("libcuda.so.1", RTLD_NOW | RTLD_DEEPBIND), "cuMemAlloc_v2");
    REQUIRE(context || !(cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context)));
    REQUIRE(!allocate(&memory, 3000));
    REQUIRE(!cuMemAlloc_v2(&memory, 5000));
}
