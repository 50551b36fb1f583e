/* OpenCL objects, used well and badly. */
#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_1_APIS
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include "common.h"
#include <CL/cl.h>
#include <sys/resource.h>

#define OK(call) REQUIRE((call) == CL_SUCCESS)

static cl_device_id device;
static cl_context context;
static cl_command_queue queue;
static cl_program program;
static cl_kernel kernel;
static cl_mem counter;
static const char *source = "kernel void count(global int *n) { n[get_global_id(0)] += 1; }";
static const cl_image_format format = {CL_RGBA, CL_FLOAT};

static inline __attribute__((always_inline)) cl_mem buffer(size_t bytes) {
    cl_mem made = clCreateBuffer(context, CL_MEM_READ_WRITE, bytes, NULL, NULL); /* line: buffer */
    REQUIRE(made);
    return made;
}

static void launch(cl_command_queue on, cl_event after, cl_event *done) {
    size_t one = 1;
    OK(clEnqueueNDRangeKernel(on, kernel, 1, NULL, &one, NULL, !!after, after ? &after : NULL, done));
}

static void work(void) { launch(queue, NULL, NULL); OK(clFinish(queue)); }
static void fill(cl_mem memory, cl_event after) {
    OK(clEnqueueFillBuffer(queue, memory, "", 1, 0, 64, !!after, after ? &after : NULL, NULL));
}

SCENE(balanced) {
    cl_event done;
    cl_mem memory = buffer(1 << 16);
    cl_mem part = clCreateSubBuffer(memory, 0, CL_BUFFER_CREATE_TYPE_REGION, &(cl_buffer_region){0, 1024}, NULL);
    /* The parent can be had from its child, and retained again. Not every driver allows that. */
    if (number) {
        OK(clReleaseMemObject(memory));
        OK(clGetMemObjectInfo(part, CL_MEM_ASSOCIATED_MEMOBJECT, sizeof memory, &memory, NULL));
        OK(clRetainMemObject(memory));
    }
    void *mapped = clEnqueueMapBuffer(queue, memory, CL_TRUE, CL_MAP_WRITE, 0, 64, 0, NULL, NULL, NULL);
    OK(clEnqueueUnmapMemObject(queue, memory, mapped, 0, NULL, NULL));
    launch(queue, NULL, &done);
    OK(clWaitForEvents(1, &done));
    OK(clReleaseEvent(done)); OK(clReleaseMemObject(memory)); OK(clReleaseMemObject(part));
    OK(clReleaseKernel(clCloneKernel(kernel, NULL)));
}

SCENE(lose_buffer) { fill(buffer(50000), NULL); work(); /* line: lose_buffer */ }
/* Usage: lose_in_two_loops 1. Both lose as much in a pass. They release most of what they make, so that neither can be
 * taken for loading, however long it takes. */
KEPT static void lose_slowly(void) {
    for (int index = 0; index < 30; index++) OK(clReleaseMemObject(buffer(50000)));
    lose_buffer(0);
    usleep(1000);
}
SCENE(lose_in_two_loops) {
    work();
    for (int index = 0; index < 300; index++) lose_slowly();
    for (int index = 0; index < 100; index++) lose_slowly();
}
SCENE(lose_image) {
    REQUIRE(clCreateImage(context, 0, &format, &(cl_image_desc){CL_MEM_OBJECT_IMAGE2D, 32, 16}, NULL, NULL));
    work();
}
SCENE(lose_old_image) { REQUIRE(clCreateImage3D(context, 0, &format, 8, 4, 2, 0, 0, NULL, NULL)); work(); }
SCENE(lose_view) {
    cl_mem whole = buffer(300000);
    REQUIRE(clCreateSubBuffer(whole, 0, CL_BUFFER_CREATE_TYPE_REGION, &(cl_buffer_region){0, 128}, NULL));
    OK(clReleaseMemObject(whole));
    work();
}
SCENE(lose_shared) { REQUIRE(clSVMAlloc(context, CL_MEM_READ_WRITE, 7000, 0)); work(); }
SCENE(lose_mapping) { REQUIRE(clEnqueueMapBuffer(queue, counter, CL_TRUE, CL_MAP_READ, 0, 4, 0, NULL, NULL, NULL)); }
SCENE(lose_event) { cl_event done; OK(clEnqueueMarkerWithWaitList(queue, 0, NULL, &done)); work(); }
SCENE(lose_kernel) { cl_kernel made; OK(clCreateKernelsInProgram(program, 1, &made, NULL)); work(); }
SCENE(lose_program) { REQUIRE(clCreateProgramWithSource(context, 1, &source, NULL, NULL)); work(); }
SCENE(lose_sampler) { REQUIRE(clCreateSampler(context, CL_FALSE, CL_ADDRESS_NONE, CL_FILTER_NEAREST, NULL)); work(); }
SCENE(lose_context) { REQUIRE(clCreateContext(NULL, 1, &device, NULL, NULL, NULL)); work(); }
SCENE(lose_device) {
    cl_device_id part;
    OK(clCreateSubDevices(device, (cl_device_partition_property[]){CL_DEVICE_PARTITION_BY_COUNTS, 1, 0, 0}, 1, &part, NULL));
    work();
}
/* The queue keeps its context alive. */
SCENE(lose_queue) {
    cl_context own = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    REQUIRE(clCreateCommandQueue(own, device, 0, NULL));
    OK(clReleaseContext(own));
    work();
}

KEPT void share_briefly(cl_mem memory) { OK(clRetainMemObject(memory)); work(); OK(clReleaseMemObject(memory)); }
KEPT void share_for_good(cl_mem memory) { OK(clRetainMemObject(memory)); }
SCENE(retain_once_more) {
    cl_mem memory = buffer(2048);
    share_for_good(memory); share_briefly(memory);
    OK(clReleaseMemObject(memory));
}

SCENE(lose_now_and_then) { if (pass % number == 0) buffer(70000); work(); }
SCENE(lose_two_things) { used(malloc(640)); lose_buffer(pass); }

/* Works through buffers that it made beforehand. The driver allocates each at its first use. */
SCENE(use_prepared) {
    static cl_mem prepared[1000];
    for (int i = 0; pass == 0 && i < passes; i++) prepared[i] = buffer(1 << 16);
    fill(prepared[pass], NULL);
    work();
}

/* Nothing runs until the last pass. With a number, not even then. */
/* Loses buffers, and at every 200th pass waits for a line while it is inside a call. */
static void *open_at_line(void *gate) {
    usleep(100000);
    await_line();
    OK(clSetUserEventStatus(gate, CL_COMPLETE));
    return NULL;
}
SCENE(lose_between_waits) {
    if (pass % 200 == 0) {
        pthread_t opener;
        cl_event gate = clCreateUserEvent(context, NULL);
        pthread_create(&opener, NULL, open_at_line, gate);
        OK(clWaitForEvents(1, &gate)); OK(clReleaseEvent(gate));
        pthread_join(opener, NULL);
    }
    lose_buffer(pass);
}

SCENE(wait_behind_gate) {
    static cl_event gate;
    if (pass == 0) gate = clCreateUserEvent(context, NULL);
    cl_mem memory = buffer(1 << 16);
    fill(memory, gate);
    OK(clReleaseMemObject(memory));
    if (pass < passes - 1) return;
    if (number) _exit(0);
    OK(clSetUserEventStatus(gate, CL_COMPLETE)); OK(clFinish(queue)); OK(clReleaseEvent(gate));
}

/* Each pass's commands wait for a user event that fails, and nothing waits for them. The second queue's wait through the
   first's event. With a number, the queues are out of order. */
SCENE(fail_gate) {
    static cl_command_queue own[2];
    for (int i = 0; i < 2 && !pass; i++) own[i] = clCreateCommandQueue(context, device, number ? CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE : 0, NULL);
    cl_event gate = clCreateUserEvent(context, NULL), first, second;
    cl_mem memory = buffer(1 << 16);
    OK(clEnqueueFillBuffer(own[0], memory, "", 1, 0, 64, 1, &gate, &first));
    OK(clEnqueueMarkerWithWaitList(own[1], 1, &first, &second));
    OK(clReleaseMemObject(memory)); OK(clSetUserEventStatus(gate, -1));
    OK(clReleaseEvent(gate)); OK(clReleaseEvent(first)); OK(clReleaseEvent(second));
}

/* The unmap's wait list is wrong. Without a number it is tried again. */
SCENE(refused_unmap) {
    void *mapped = clEnqueueMapBuffer(queue, counter, CL_TRUE, CL_MAP_READ, 0, 4, 0, NULL, NULL, NULL);
    REQUIRE(clEnqueueUnmapMemObject(queue, counter, mapped, 1, NULL, NULL) == CL_INVALID_EVENT_WAIT_LIST);
    if (!number) OK(clEnqueueUnmapMemObject(queue, counter, mapped, 0, NULL, NULL));
    OK(clFinish(queue));
}

/* No call ever says that a command has ended. With a number, the queue is out of order. */
SCENE(never_wait) {
    static cl_command_queue own;
    if (pass == 0) own = clCreateCommandQueue(context, device, number ? CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE : 0, NULL);
    cl_mem memory = buffer(1 << 16);
    OK(clEnqueueFillBuffer(own, memory, "", 1, 0, 64, 0, NULL, NULL));
    OK(clReleaseMemObject(memory)); OK(clFlush(own));
    usleep(500);
}

static _Atomic int callbacks;
static void CL_CALLBACK release_from_callback(cl_event event, cl_int status, void *memory) {
    OK(clRetainEvent(event)); OK(clReleaseEvent(event)); OK(clReleaseMemObject(memory));
    if (number) used(malloc(number));
    callbacks++;
}
/* The driver calls back later, from a thread of its own, or at once if the event is already done. */
static void be_called_back(int pass, int at_once) {
    cl_event gate = clCreateUserEvent(context, NULL), events[2];
    launch(queue, NULL, &events[1]); OK(clFinish(queue));
    launch(queue, gate, &events[0]);
    OK(clSetEventCallback(events[at_once], CL_COMPLETE, release_from_callback, buffer(4096)));
    OK(clSetUserEventStatus(gate, CL_COMPLETE)); OK(clFinish(queue));
    OK(clReleaseEvent(events[0])); OK(clReleaseEvent(events[1])); OK(clReleaseEvent(gate));
    while (callbacks <= pass) sched_yield();
}
SCENE(call_back) { be_called_back(pass, 0); }
SCENE(call_back_now_and_then_at_once) { be_called_back(pass, pass * pass % 37 < 4); }
SCENE(call_back_by_turns) { be_called_back(pass, pass % 2); }
SCENE(call_back_at_once_from_halfway) { be_called_back(pass, pass >= passes / 2); }

/* The callback gets the new program before clLinkProgram returns it. NUMBER is how many references are lost. */
static _Atomic(cl_program) linked;
static void CL_CALLBACK retain_linked(cl_program whole, void *data) {
    REQUIRE(data == &linked);
    OK(clRetainProgram(whole));
    linked = whole;
}
SCENE(link_with_callback) {
    static cl_program part;
    if (!part) {
        part = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
        OK(clCompileProgram(part, 1, &device, "", 0, NULL, NULL, NULL, NULL));
    }
    linked = NULL;
    cl_program whole = clLinkProgram(context, 1, &device, "", 1, &part, retain_linked, &linked, NULL);
    while (!linked) sched_yield();
    REQUIRE(linked == whole);
    for (int references = 2; references > number; references--) OK(clReleaseProgram(whole));
}

/* In these a waiting command keeps the buffer alive, so that the driver survives the misuse. */
static cl_mem released_but_waiting(void) {
    cl_mem memory = buffer(4096);
    cl_event gate = clCreateUserEvent(context, NULL);
    fill(memory, gate); fill(memory, gate);
    OK(clReleaseMemObject(memory));
    return memory;
}
SCENE(release_twice) { clReleaseMemObject(released_but_waiting()); _exit(0); }
SCENE(use_released) { fill(released_but_waiting(), NULL); _exit(0); }

KEPT void *set_arguments(void *unused) {
    for (int i = 0; i < 300000; i++) clSetKernelArg(kernel, 0, sizeof counter, &counter);
    return NULL;
}
SCENE(share_kernel) {
    pthread_t other;
    pthread_create(&other, NULL, set_arguments, NULL);
    set_arguments(NULL);
    pthread_join(other, NULL);
    _exit(0);
}

SCENE(die) { lose_buffer(pass); if (pass == passes - 1) { signal(number, SIG_DFL); raise(number); } }

/* The driver's allocation really fails, under a limit on the address space. */
SCENE(run_out) {
    static char contents[64 << 20];
    buffer(1 << 20);
    work();
    if (pass < passes - 1) return;
    cl_int status;
    setrlimit(RLIMIT_AS, &(struct rlimit){1, RLIM_INFINITY});
    cl_mem large = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof contents, contents, &status);
    _exit(large ? 71 : 3);
}

int main(int argc, char **argv) {
    Scene *scene = chosen(argc, argv);
    cl_platform_id platform;
    int launches = 0;
    OK(clGetPlatformIDs(1, &platform, NULL));
    OK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    queue = clCreateCommandQueue(context, device, 0, NULL);
    program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    OK(clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
    kernel = clCreateKernel(program, "count", NULL);
    counter = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof launches, &launches, NULL);
    OK(clSetKernelArg(kernel, 0, sizeof counter, &counter));
    for (int pass = 0; pass < passes; pass++) scene->pass(pass);
    OK(clEnqueueReadBuffer(queue, counter, CL_TRUE, 0, sizeof launches, &launches, 0, NULL, NULL));
    printf("%d launches\n", launches);
}
