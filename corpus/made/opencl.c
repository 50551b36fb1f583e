/* Uploads a tile and fills it on the device in each pass. The variant says what is not released. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include "common.h"

enum { PASSES = 300, TILE = 64 << 10, CACHED_TILES = 24 };
static cl_context context;
static cl_command_queue queue;

NAMED cl_mem make_tile(void) { return clCreateBuffer(context, CL_MEM_READ_WRITE, TILE, NULL, NULL); }

NAMED cl_event clear_tile(cl_mem tile) {
    cl_event done;
    int zero = 0;
    if (clEnqueueFillBuffer(queue, tile, &zero, sizeof zero, 0, TILE, 0, NULL, &done) != CL_SUCCESS) exit(1);
    clWaitForEvents(1, &done);
    return done;
}

static void cache_tile(cl_mem tile) {
    static cl_mem cache[CACHED_TILES];
    cl_mem *slot = &cache[random() % CACHED_TILES];
    if (*slot) clReleaseMemObject(*slot);
    clRetainMemObject(tile);
    *slot = tile;
}

int main(int argc, char **argv) {
    cl_platform_id platform;
    cl_device_id device;
    if (clGetPlatformIDs(1, &platform, NULL) != CL_SUCCESS) return 1;
    if (clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL) != CL_SUCCESS) return 1;
    context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    queue = clCreateCommandQueue(context, device, 0, NULL);

    for (int pass = 0; pass < PASSES; pass++) {
        cl_mem tile = make_tile();
        cl_event done = clear_tile(tile);
        int forgets_tile = variant_is(argv, "buffer") || (variant_is(argv, "rare") && pass % 12 == 5) ||
                           (variant_is(argv, "late") && pass >= PASSES * 4 / 5);
        if (variant_is(argv, "cache")) cache_tile(tile);
        if (!variant_is(argv, "event")) clReleaseEvent(done);
        if (!forgets_tile) clReleaseMemObject(tile);
        work_one_of(PASSES);
    }
    clReleaseCommandQueue(queue);
    clReleaseContext(context);
}
