// Leaks that would end together, and leaks that would not.
#define CL_TARGET_OPENCL_VERSION 300
#include "common.h"
#include <CL/cl.h>
#include <memory>
#include <utility>
#include <vector>

enum { STAGES = 36 };
static cl_context context;
static cl_program program;

struct Cache;
struct Pipeline {
    virtual ~Pipeline() {}
    std::shared_ptr<Cache> cache;
};

struct Cache {
    virtual ~Cache() {
        for (cl_mem buffer : buffers) if (buffer) clReleaseMemObject(buffer);
        for (cl_kernel kernel : kernels) if (kernel) clReleaseKernel(kernel);
        for (void *table : tables) free(table);
    }
    std::shared_ptr<Pipeline> owner;
    cl_mem buffers[STAGES] = {};
    cl_kernel kernels[STAGES] = {};
    void *tables[STAGES] = {};
};

template <int N> KEPT void stage(Cache &cache) {
    if (N % 3 == 0) cache.buffers[N] = clCreateBuffer(context, CL_MEM_READ_WRITE, 1024, NULL, NULL);
    if (N % 3 == 1) cache.kernels[N] = clCreateKernel(program, "idle", NULL);
    if (N % 3 == 2) cache.tables[N] = calloc(1, 100);
}

template <int... N> KEPT void stages(Cache &cache, std::integer_sequence<int, N...>) { (stage<N>(cache), ...); }

/* With a NUMBER, the cache does not own its pipeline. */
SCENE(cycle) {
    auto pipeline = std::make_shared<Pipeline>();
    pipeline->cache = std::make_shared<Cache>();
    if (!number) pipeline->cache->owner = pipeline;
    stages(*pipeline->cache, std::make_integer_sequence<int, STAGES>());
}

KEPT void *copy_of_name() { return used(calloc(1, 400)); }
template <int N> KEPT void caller() { copy_of_name(); }

/* Each caller's part is minor, and all of them are not. */
SCENE(lost_at_one_line) { caller<0>(); caller<1>(); caller<2>(); caller<3>(); }

std::vector<cl_mem> frames, masks;

SCENE(three_causes) {
    used(calloc(1, 100000));
    frames.push_back(clCreateBuffer(context, CL_MEM_READ_WRITE, 3000, NULL, NULL));
    masks.push_back(clCreateBuffer(context, CL_MEM_READ_WRITE, 1000, NULL, NULL));
}

void *journal[1000];

SCENE(kept_and_lost) {
    journal[pass] = calloc(1, 60000);
    used(calloc(1, 20000));
    used(journal);
}

/* One pass needs much more than the others. */
SCENE(peak) {
    cl_mem small = clCreateBuffer(context, CL_MEM_READ_WRITE, 1000, NULL, NULL); /* line: small */
    if (pass == passes / 2) clReleaseMemObject(clCreateBuffer(context, CL_MEM_READ_WRITE, 9000, NULL, NULL)); /* line: large */
    clReleaseMemObject(small);
}

int main(int argc, char **argv) {
    Scene *scene = chosen(argc, argv);
    cl_platform_id platform;
    cl_device_id device;
    const char *source = "kernel void idle() {}";
    REQUIRE(!clGetPlatformIDs(1, &platform, NULL) && !clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    REQUIRE(!clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
    for (int pass = 0; pass < passes; pass++) scene->pass(pass);
}
