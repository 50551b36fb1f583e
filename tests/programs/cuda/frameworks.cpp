// Stand-ins for JAX's plugin and for PyTorch's pool of pinned memory, and a program that uses them. With -DPLUGIN it is
// the library, which follows the layouts of `pjrt_c_api.h` and `c10::Allocator`.
extern "C" {
#include "driver.h"
}
#include <stdlib.h>
#include <vector>

enum { FROM_HOST = 27, EXECUTE = 60, DESTROY = 63, F32 = 11, CUDA = 1 };
typedef size_t (*Function)(size_t *);
struct DataPtr { void *data; void (*deleter)(void *); void *context; short device; };
struct Allocator { virtual ~Allocator() {} virtual DataPtr allocate(size_t bytes) = 0; };
namespace c10 { enum class DeviceType : signed char {}; }
namespace at { Allocator *getHostAllocator(c10::DeviceType); }

#ifdef PLUGIN
struct Buffer { size_t sizes[2]; bool is_deleted; };
static size_t new_buffer() {
    static Handle pool;
    if (!pool && cuMemAlloc_v2(&pool, 32 << 20)) abort();
    return (size_t) new Buffer{{10, 100}, false};
}

extern "C" size_t *GetPjrtApi() {
    static size_t table[120] = {sizeof table};
    auto set = [](int place, Function function) { table[place] = (size_t)function; };
    auto answer = [](size_t *a) -> size_t { return a[3] = a[2], 0; };
    set(FROM_HOST, [](size_t *a) -> size_t { return a[14] = new_buffer(), 0; });
    set(DESTROY, [](size_t *a) -> size_t { return delete (Buffer *)a[2], 0; });
    // An executable has one input, which it is given for good, and two outputs.
    set(EXECUTE, [](size_t *a) -> size_t {
        (**(Buffer ***)a[4])->is_deleted = true;
        for (int output = 0; output < 2; output++) (*(size_t **)a[7])[output] = new_buffer();
        return 0;
    });
    set(36, [](size_t *a) -> size_t { return a[3] = 0; });
    set(41, [](size_t *a) -> size_t { return a[3] = (size_t) "device", a[4] = 6, 0; });
    set(45, [](size_t *) -> size_t { return 0; });
    set(49, [](size_t *a) -> size_t { return a[3] = 2, 0; });
    set(64, [](size_t *a) -> size_t { return a[3] = F32, 0; });
    set(65, [](size_t *a) -> size_t { return a[3] = a[2], a[4] = 2, 0; });
    set(73, [](size_t *a) -> size_t { return a[3] = ((Buffer *)a[2])->is_deleted, 0; });
    for (int place : {56, 70, 71}) set(place, answer);
    return table;
}

static std::vector<void *> free_blocks;
struct Pinned : Allocator {
    DataPtr allocate(size_t) override {
        Handle segment;
        if (free_blocks.empty() && !cuMemHostAlloc(&segment, 8192, 0)) free_blocks.push_back((void *)segment);
        void *block = free_blocks.back();
        free_blocks.pop_back();
        return {block, [](void *context) { free_blocks.push_back((char *)context - 1); }, (char *)block + 1, 0};
    }
};
Allocator *at::getHostAllocator(c10::DeviceType) { static Pinned pinned; return &pinned; }

#else
#include "../common.h"
#include <dlfcn.h>

static size_t *table;
static int launches;
size_t history[1000];
void *batches[1000];

static void destroy(size_t buffer) { size_t a[] = {24, 0, buffer}; ((Function)table[DESTROY])(a); }

/* The input that was given away is always kept. With a NUMBER, so is one of the outputs. */
SCENE(arrays) {
    size_t made[15] = {sizeof made}, outputs[2], *inputs = &made[14], *output_list = outputs;
    REQUIRE(!((Function)table[FROM_HOST])(made));
    size_t call[] = {80, 0, 1, 0, (size_t)&inputs, 1, 1, (size_t)&output_list, 0, 0};
    REQUIRE(!((Function)table[EXECUTE])(call)); /* line: execute */
    destroy(outputs[0]);
    if (number) history[pass] = outputs[1]; else destroy(outputs[1]);
}

/* The first block takes each new segment, and leaves it to the one that is kept. */
SCENE(pinned) {
    Allocator *pool = at::getHostAllocator(c10::DeviceType(CUDA));
    DataPtr scratch = pool->allocate(5000);
    scratch.deleter(scratch.context);
    DataPtr batch = pool->allocate(6000); /* line: batch */
    if (number) batches[pass] = batch.data; else batch.deleter(batch.context);
}

int main(int argc, char **argv) {
    Scene *scene = chosen(argc, argv);
    Handle context;
    REQUIRE(!cuInit(0) && !cuDevicePrimaryCtxRetain(&context, 0) && !cuCtxSetCurrent(context));
    table = ((size_t * (*)()) dlsym(dlopen("libxla_cuda_plugin.so", RTLD_NOW), "GetPjrtApi"))();
    for (int pass = 0; pass < passes; pass++) {
        scene->pass(pass);
        REQUIRE(!cuLaunchKernel(9, 1, 2, 3, 4, 5, 6, 7, 0, std::vector<void *>{&launches}.data(), NULL));
        REQUIRE(!cuStreamSynchronize(0));
    }
}
#endif
