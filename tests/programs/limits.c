/* Work that runs into the limits. Usage: limits SCENE PASSES [NUMBER] */
#define CL_TARGET_OPENCL_VERSION 120
#include "common.h"
#include <CL/cl.h>

#define OK(call) REQUIRE((call) == CL_SUCCESS)

static cl_context context;
static cl_command_queue queues[2], unordered;
static cl_event gate;
static int enqueued, finished, deepest;

static void slow_job(void *unused) { usleep(200); __atomic_add_fetch(&finished, 1, __ATOMIC_SEQ_CST); }

/* Counts the commands that are unfinished once this one is in. */
static void job(cl_command_queue queue, cl_event after, cl_event *done) {
    OK(clEnqueueNativeKernel(queue, slow_job, "", 1, 0, NULL, NULL, !!after, after ? &after : NULL, done));
    int depth = __atomic_add_fetch(&enqueued, 1, __ATOMIC_SEQ_CST) - __atomic_load_n(&finished, __ATOMIC_SEQ_CST);
    if (depth > deepest) deepest = depth;
}

static void *jobs(void *unused) { for (int i = 0; i < 100; i++) job(queues[0], NULL, NULL); return NULL; }
static void open_gate(void) { OK(clSetUserEventStatus(gate, CL_COMPLETE)); OK(clReleaseEvent(gate)); }

SCENE(flood) { job(number ? unordered : queues[0], NULL, NULL); }
SCENE(two_threads) { pthread_t other; pthread_create(&other, NULL, jobs, NULL); jobs(NULL); pthread_join(other, NULL); }
SCENE(unrelated_gate) { if (!pass) gate = clCreateUserEvent(context, NULL); job(queues[0], NULL, NULL); }

/* Each pass waits behind its own gate: directly, or with a NUMBER through another queue. The cap holds again after. */
SCENE(gated) {
    cl_event first = gate = clCreateUserEvent(context, NULL);
    if (number) job(queues[1], gate, &first);
    for (int i = 0; i < 40; i++) job(queues[0], i ? NULL : first, NULL);
    if (number) OK(clReleaseEvent(first));
    open_gate();
    OK(clFinish(queues[0]));
    deepest = 0;
    for (int i = 0; i < 40; i++) job(queues[0], NULL, NULL);
}

/* Keeps a MiB from each pass, unless there is a NUMBER. */
SCENE(fill_device) {
    cl_int status = 1;
    cl_mem memory = clCreateBuffer(context, CL_MEM_READ_WRITE, 1 << 20, NULL, &status); /* line: fill */
    if (!memory) { printf("error %d in pass %d\n", status, pass); exit(3); }
    OK(clEnqueueFillBuffer(queues[0], memory, "", 1, 0, 64, 0, NULL, NULL));
    if (number) OK(clReleaseMemObject(memory));
    OK(clFinish(queues[0]));
}
SCENE(fill_shared) {
    extern void *clSVMAlloc(cl_context, cl_bitfield, size_t, cl_uint), clSVMFree(cl_context, void *);
    void *memory = clSVMAlloc(context, CL_MEM_READ_WRITE, 1 << 20, 0);
    if (!memory) { printf("nothing in pass %d\n", pass); exit(3); }
    if (number) clSVMFree(context, memory);
}

int main(int argc, char **argv) {
    Scene *scene = chosen(argc, argv);
    cl_platform_id platform;
    cl_device_id device;
    OK(clGetPlatformIDs(1, &platform, NULL) || clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    for (int i = 0; i < 2; i++) queues[i] = clCreateCommandQueue(context, device, 0, NULL);
    unordered = clCreateCommandQueue(context, device, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, NULL);
    for (int pass = 0; pass < passes; pass++) scene->pass(pass);
    OK(clFinish(queues[0]) || clFinish(unordered));
    printf("%d %d\n", finished, deepest);
}
