/* Uses the C interface as a program would. It is valid as C and as C++. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <leakline_pool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition) \
    if (!(condition)) fprintf(stderr, "line %d: %s: %s\n", __LINE__, #condition, llpool_last_error()), exit(1)
#define OK(call) CHECK((call) == LLPOOL_OK)
#define FAILS(call, status) CHECK((call) == status && !strcmp(llpool_status_name(status), #status))

enum { MIB = 1 << 20, JOBS = 3000 };
static const llpool_config one_mib = {MIB, 0};

static void paint(void *memory) { memset(memory, 7, MIB); }

static void host_blocks(void) {
    llpool *pool;
    llpool_stream *first, *second;
    llpool_block *block, *none = NULL;
    llpool_stats stats;
    OK(llpool_create_host(&one_mib, &pool));
    OK(llpool_stream_create(pool, &first));
    OK(llpool_stream_create(pool, &second));
    OK(llpool_alloc(first, MIB, LLPOOL_WAIT_NEVER, &block));
    char *memory = (char *)llpool_block_handle(block);
    OK(llpool_block_use_on(block, second));
    OK(llpool_stream_enqueue(second, paint, memory));
    FAILS(llpool_alloc(second, 1, 5, &none), LLPOOL_OVER_BUDGET);
    CHECK(!none && strstr(llpool_last_error(), "budget of 1048576"));
    llpool_free(block);
    OK(llpool_alloc(first, MIB, LLPOOL_WAIT_FOREVER, &block));
    CHECK((char *)llpool_block_handle(block) == memory && memory[MIB - 1] == 7);
    OK(llpool_get_stats(pool, &stats));
    CHECK(stats.in_use_bytes == MIB && stats.blocks == 1 && stats.allocations == 2 && stats.recycled == 1);
    llpool_free(block);
    OK(llpool_stream_synchronize(first));
    OK(llpool_trim(pool, 0));
    OK(llpool_get_stats(pool, &stats));
    CHECK(stats.reserved_bytes == 0 && stats.peak_reserved_bytes == MIB);
    llpool_destroy(pool);
    llpool_stream_destroy(first);
    llpool_stream_destroy(second);
}

/* Writes the job's number into its own word of a block. */
static int write_word(void *block, llpool_stream *stream, uintptr_t job) {
    cl_command_queue queue = (cl_command_queue)llpool_stream_handle(stream);
    cl_uint word = (cl_uint)job;
    cl_mem words = (cl_mem)llpool_block_handle((llpool_block *)block);
    return clEnqueueFillBuffer(queue, words, &word, 4, 4 * job, 4, 0, NULL, NULL);
}

static void opencl_window(void) {
    cl_platform_id platform;
    cl_device_id device;
    CHECK(!clGetPlatformIDs(1, &platform, NULL) && !clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
    cl_event event = clCreateUserEvent(context, NULL);
    llpool *pool;
    llpool_stream *stream;
    llpool_block *block;
    llpool_fence *gate, *end;
    llpool_window *window;
    llpool_progress progress;
    static cl_uint words[JOBS];
    OK(llpool_create_opencl((uintptr_t)context, (uintptr_t)device, NULL, &pool));
    OK(llpool_stream_adopt(pool, (uintptr_t)queue, &stream));
    OK(llpool_alloc(stream, sizeof words, LLPOOL_WAIT_FOR_STREAMS, &block));
    OK(llpool_fence_from_event(pool, (uintptr_t)event, &gate));
    OK(llpool_window_create(stream, 16, write_word, block, &window));
    for (uintptr_t job = 0; job < JOBS; job++) OK(llpool_window_submit(window, gate, job));
    llpool_fence_destroy(gate);
    FAILS(llpool_window_finish(window, 10), LLPOOL_TIMED_OUT);
    OK(llpool_window_get_progress(window, &progress));
    CHECK(progress.submitted == JOBS && progress.launched == 0);
    clSetUserEventStatus(event, CL_COMPLETE);
    OK(llpool_window_finish(window, -1));
    cl_mem buffer = (cl_mem)llpool_block_handle(block);
    CHECK(!clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, sizeof words, words, 0, NULL, NULL));
    for (cl_uint job = 0; job < JOBS; job++) CHECK(words[job] == job);

    /* This job writes past the end of the block, and the driver refuses it. */
    OK(llpool_fence_from_stream(stream, &end));
    OK(llpool_window_submit(window, end, MIB));
    FAILS(llpool_window_finish(window, -1), LLPOOL_JOB_FAILED);
    CHECK(strstr(llpool_last_error(), "job 3000 ") && strstr(llpool_last_error(), "-30"));
    FAILS(llpool_stream_enqueue(stream, paint, NULL), LLPOOL_INVALID);
    llpool_fence_destroy(end);
    llpool_window_destroy(window);
    llpool_stream_destroy(stream);
    llpool_destroy(pool);
    llpool_free(block);
    CHECK(!clReleaseEvent(event) && !clReleaseCommandQueue(queue) && !clReleaseContext(context));
}

static int add(void *total, llpool_stream *stream, uintptr_t job) {
    *(uintptr_t *)total += job;
    return stream == NULL;
}

static void gates_and_mistakes(void) {
    llpool *pool;
    llpool_stream *stream;
    llpool_window *window;
    llpool_block *block;
    llpool_stats stats;
    uintptr_t total = 0;
    FAILS(llpool_create_cuda(1000, NULL, &pool), LLPOOL_UNAVAILABLE);
    FAILS(llpool_create_opencl(0, 0, NULL, &pool), LLPOOL_DRIVER_ERROR);
    FAILS(llpool_create_host(NULL, NULL), LLPOOL_INVALID);
    FAILS(llpool_alloc(NULL, 1, 0, &block), LLPOOL_INVALID);
    FAILS(llpool_torch_configure(-1, &one_mib), LLPOOL_INVALID);
    CHECK(!llpool_torch_alloc(0, 0, NULL) && !llpool_torch_get_stats(0, &stats) && stats.allocations == 0);
    llpool_free(NULL);
    OK(llpool_create_host(NULL, &pool));
    OK(llpool_stream_create(pool, &stream));
    FAILS(llpool_alloc(stream, 1, -3, &block), LLPOOL_INVALID);
    FAILS(llpool_alloc(stream, SIZE_MAX / 2, 0, &block), LLPOOL_OUT_OF_MEMORY);
    FAILS(llpool_window_create(stream, 4, NULL, NULL, &window), LLPOOL_INVALID);
    OK(llpool_window_create(stream, 4, add, &total, &window));
    OK(llpool_window_submit(window, NULL, 1));
    for (uintptr_t job = 10; job <= 100; job *= 10) {
        llpool_gate *gate;
        llpool_fence *fence;
        OK(llpool_gate_create(&gate));
        OK(llpool_fence_from_gate(gate, &fence));
        OK(llpool_window_submit(window, fence, job));
        if (job == 10) OK(llpool_gate_open(gate));
        llpool_gate_destroy(gate);
        llpool_fence_destroy(fence);
    }
    FAILS(llpool_window_finish(window, -1), LLPOOL_JOB_FAILED);
    CHECK(total == 11);
    llpool_window_destroy(window);
    llpool_stream_destroy(stream);
    llpool_destroy(pool);
}

int main(void) {
    host_blocks();
    opencl_window();
    gates_and_mistakes();
    puts("all held");
    return 0;
}
