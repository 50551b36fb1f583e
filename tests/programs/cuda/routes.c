/* One leak, by every way to the driver. NUMBER is 2 for the per-thread default stream, else 0. */
#include "../common.h"
#include "driver.h"
#ifdef _WIN32
__declspec(dllimport) void *LoadLibraryA(const char *name), *GetProcAddress(void *library, const char *name);
#define dlopen(name, flags) LoadLibraryA("nvcuda.dll")
#define dlsym GetProcAddress
#else
#include <dlfcn.h>
#endif

#define OK(call) REQUIRE((call) == 0)

static void *driver;
static int launches;

#ifdef LINKED
__typeof__(cuMemAllocAsync) cuMemAllocAsync_ptsz;
__typeof__(cuLaunchKernel) cuLaunchKernel_ptsz;
#define FIND(name, version) name##version
#define FIND_ON_STREAM(name) (number ? name##_ptsz : name)
#else
static void *(*find)(const char *name, const char *exported);
#define FIND(name, version) ((__typeof__(name##version) *)find(#name, #name #version))
#define FIND_ON_STREAM(name) ((__typeof__(name) *)find(#name, number ? #name "_ptsz" : #name))
#endif

KEPT static void leak(int pass) {
    Handle context, memory;
    if (!pass) {
        OK(FIND(cuInit, )(0));
        OK(FIND(cuDevicePrimaryCtxRetain, )(&context, 0));
        OK(FIND(cuCtxSetCurrent, )(context));
    }
    OK(FIND(cuMemAlloc, _v2)(&memory, 5000));
    OK(LAUNCH(FIND_ON_STREAM(cuLaunchKernel), 0, &launches));
    OK(FIND(cuMemFree, _v2)(memory));
    OK(FIND_ON_STREAM(cuMemAllocAsync)(&memory, 3000, 0));
}

static Private *table(void) { return ((Private *(*)(void))dlsym(driver, "private_table"))(); }

#ifdef LINKED
SCENE(linked) { leak(pass); }
#else
static void *by_name(const char *name, const char *exported) { return dlsym(driver, exported); }

/* As the runtime does, these ask the function for itself first. */
static void *by_first(const char *name, const char *exported) {
    __typeof__(cuGetProcAddress) *get = dlsym(driver, "cuGetProcAddress");
    void *found;
    OK(get("cuGetProcAddress", (void **)&get, 11030, 0));
    OK(get(name, &found, 11030, number));
    return found;
}

static void *by_second(const char *name, const char *exported) {
    __typeof__(cuGetProcAddress_v2) *get = dlsym(driver, "cuGetProcAddress_v2");
    void *found;
    int result = -1;
    OK(get("cuGetProcAddress", (void **)&get, 12000, 0, NULL));
    OK(get(name, &found, 12000, number, &result) || result);
    return found;
}

SCENE(by_dlsym) { find = by_name; leak(pass); }
SCENE(by_address) { find = by_first; leak(pass); }
SCENE(by_address_v2) { find = by_second; leak(pass); }

/* These look each function up once, and keep its address: in a variable, or on the heap. */
static struct Kept { const char *name; void *address; } in_variable[16], *kept;
static void *(*find_once)(const char *name, const char *exported);
static void *remembered(const char *name, const char *exported) {
    struct Kept *entry = kept;
    while (entry->name && strcmp(entry->name, name)) entry++;
    if (!entry->name) *entry = (struct Kept){name, find_once(name, exported)};
    return entry->address;
}
SCENE(kept_in_variable) { kept = in_variable, find_once = by_second, find = remembered; leak(pass); }
SCENE(kept_on_heap) { kept = kept ?: calloc(16, sizeof *kept), find_once = by_name, find = remembered; leak(pass); }

SCENE(only_loaded) { free(used(malloc(100))); }

SCENE(past_the_hooks) {
    Handle memory;
    OK(table()->allocate(&memory, 3000));
    OK(table()->free(memory));
    free(used(malloc(100)));
}
#endif

int main(int argc, char **argv) {
    Scene *scene = chosen(argc, argv);
    REQUIRE(driver = dlopen("libcuda.so.1", RTLD_NOW));
    for (int pass = 0; pass < passes; pass++) scene->pass(pass);
    printf("%d launches, %d per thread\n", launches, table()->per_thread_calls);
}
