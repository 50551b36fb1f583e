/* CUDA objects, used well and badly. Unless a scene says otherwise, it leaks if NUMBER is not 0. */
#include "../common.h"
#include "driver.h"

#define OK(call) REQUIRE((call) == 0)
#define RESERVED ((Handle)0x300000000000)
enum { GRAIN = 64 << 10 };

static Handle contexts[2], stream, pool, graph;
static int launches;
static const Properties on_first = {1, 0, ON_DEVICE, 0}, on_second = {1, 0, ON_DEVICE, 1};

static void work(void) { OK(LAUNCH(cuLaunchKernel, stream, &launches)); OK(cuStreamSynchronize(stream)); }

#define PAIR(name, make, destroy) SCENE(name) { Handle it; OK(make); work(); if (!number) OK(destroy); }
PAIR(device, cuMemAlloc_v2(&it, 50000), cuMemFree_v2(it))
PAIR(pitched, cuMemAllocPitch_v2(&it, &(size_t){0}, 1000, 30, 4), cuMemFree_v2(it))
PAIR(managed, cuMemAllocManaged(&it, 7000, 1), cuMemFree_v2(it))
PAIR(pinned, cuMemHostAlloc(&it, 9000, 0), cuMemFreeHost(it))
PAIR(ordered, cuMemAllocAsync(&it, 11000, stream), cuMemFreeAsync(it, stream))
PAIR(from_pool, cuMemAllocFromPoolAsync(&it, 13000, pool, stream), cuMemFree_v2(it))
PAIR(memory_pool, cuMemPoolCreate(&it, &on_first), cuMemPoolDestroy(it))
PAIR(physical, cuMemCreate(&it, GRAIN, &on_first, 0), cuMemRelease(it))
PAIR(flat_array, cuArrayCreate_v2(&it, &(Flat){32, 16, FLOAT, 4}), cuArrayDestroy(it))
PAIR(solid_array, cuArray3DCreate_v2(&it, &(Solid){8, 4, 3, HALF, 2}), cuArrayDestroy(it))
PAIR(one_stream, cuStreamCreate(&it, 0), cuStreamDestroy_v2(it))
PAIR(event, cuEventCreate(&it, 0) || cuEventRecord(it, stream), cuEventDestroy_v2(it))
PAIR(module, cuModuleLoadData(&it, ""), cuModuleUnload(it))
PAIR(library, cuLibraryLoadData(&it, "", NULL, NULL, 0, NULL, NULL, 0), cuLibraryUnload(it))
PAIR(one_graph, cuGraphCreate(&it, 0), cuGraphDestroy(it))
PAIR(executable, cuGraphInstantiateWithFlags(&it, graph, 0) || cuGraphLaunch(it, stream), cuGraphExecDestroy(it))
PAIR(context, cuCtxCreate_v2(&it, 0, 0), cuCtxDestroy_v2(it))

/* CUDA's runtime asks for each function by the version that brought it. */
SCENE(pinned_by_address) {
    int (*allocate)(Handle *, size_t, unsigned);
    Handle it;
    OK(cuGetProcAddress_v2("cuMemHostAlloc", (void **)&allocate, 2020, 0, NULL) || allocate(&it, 9000, 0));
    work();
    if (!number) OK(cuMemFreeHost(it));
}

/* Neither the handle nor the mapping is given back. */
SCENE(mapped_and_held) {
    Handle memory;
    OK(cuMemCreate(&memory, GRAIN, &on_first, 0));
    OK(cuMemMap(RESERVED + pass * GRAIN, GRAIN, 0, memory, 0));
    work();
}

SCENE(registered) {
    static char pages[200][4096];
    char *page = pages[number ? pass : 0];
    OK(cuMemHostRegister_v2(page, sizeof *pages, 0));
    work();
    if (!number) OK(cuMemHostUnregister(page));
}

/* Three mappings side by side, whose handles are released at once. The leak is an unmap that is one short. */
SCENE(mapped) {
    Handle start = RESERVED + (number ? pass : 0) * 3 * GRAIN, memory;
    for (int part = 0; part < 3; part++) {
        OK(cuMemCreate(&memory, GRAIN, &on_first, 0));
        OK(cuMemMap(start + part * GRAIN, GRAIN, 0, memory, 0));
        OK(cuMemRelease(memory));
    }
    work();
    OK(cuMemUnmap(start, (number ? 2 : 3) * GRAIN));
}

/* NUMBER picks how the context ends. Destructors then destroy its objects once more, which the driver refuses. */
SCENE(end_context) {
    Handle context, memory, pinned, event, own;
    if (!pass) OK(cuDevicePrimaryCtxRelease_v2(1));
    OK(number % 3 ? cuDevicePrimaryCtxRetain(&context, 1) || cuCtxSetCurrent(context) : cuCtxCreate_v2(&context, 0, 1));
    OK(cuMemAlloc_v2(&memory, 4 << 20) || cuMemHostAlloc(&pinned, 1000, 0));
    OK(cuEventCreate(&event, 0) || cuStreamCreate(&own, 0));
    OK(LAUNCH(cuLaunchKernel, own, &launches));
    OK(number == 3 ? cuCtxDetach(context) : !number ? cuCtxDestroy_v2(context)
       : number == 1 ? cuDevicePrimaryCtxReset_v2(1) : cuDevicePrimaryCtxRelease_v2(1));
    REQUIRE(cuEventDestroy_v2(event) == INVALID && cuStreamDestroy_v2(own) == INVALID);
    if (pass % 2) REQUIRE(cuMemFree_v2(memory) == INVALID);
}

SCENE(release_but_not_last) {
    Handle context, memory;
    OK(cuDevicePrimaryCtxRetain(&context, 0) || cuMemAlloc_v2(&memory, 6000));
    work();
    OK(cuDevicePrimaryCtxRelease_v2(0));
}

/* The leak is the graph. */
SCENE(capture) {
    Handle kept, freed, captured;
    OK(cuMemAlloc_v2(&freed, 100) || cuMemFree_v2(freed));
    OK(cuStreamBeginCapture_v2(stream, 0));
    OK(cuMemAllocAsync(&freed, 1 << 20, stream) || cuMemAllocAsync(&kept, 1 << 20, stream));
    OK(LAUNCH(cuLaunchKernel, stream, &launches));
    OK(cuMemFreeAsync(freed, stream) || cuStreamEndCapture(stream, &captured));
    if (!number) OK(cuGraphDestroy(captured));
}

SCENE(two_devices) {
    Handle memory;
    if (!pass) OK(cuMemAlloc_v2(&memory, 1 << 20) || cuMemCreate(&memory, GRAIN, &on_second, 0));
    OK(cuCtxSetCurrent(contexts[1]) || cuMemAlloc_v2(&memory, 20000) || cuCtxSetCurrent(contexts[0]));
    work();
}

KEPT static void load_weights(void) { Handle memory; OK(cuMemAlloc_v2(&memory, 10 << 20)); }

SCENE(run_out) {
    Handle memory;
    if (!pass) load_weights();
    if (cuMemAlloc_v2(&memory, 1 << 20) == NO_MEMORY) exit(3);
    work();
}

KEPT static void give_back(int (*destroy)(Handle), Handle it) { OK(destroy(it)); }

SCENE(free_twice) {
    Handle it;
    OK(cuMemAlloc_v2(&it, 100));
    give_back(cuMemFree_v2, it);
    REQUIRE(cuMemFree_v2(it) == INVALID);
}

SCENE(dead_stream) {
    Handle it;
    OK(cuStreamCreate(&it, 0));
    give_back(cuStreamDestroy_v2, it);
    REQUIRE(number ? cuLaunchKernelEx(&(Launch){.stream = it}, 9, (void *[]){&launches}, NULL)
                   : LAUNCH(cuLaunchKernel, it, &launches));
}

SCENE(dead_event) {
    Handle it;
    OK(cuEventCreate(&it, 0));
    give_back(cuEventDestroy_v2, it);
    REQUIRE(cuEventRecord(it, stream) == INVALID);
}

static pthread_barrier_t turn;
static Handle shared;
KEPT static void render(void) { OK(LAUNCH(cuLaunchKernel, shared, &launches)); }
KEPT static void infer(void) { OK(LAUNCH(cuLaunchKernel, shared, &launches)); }

static void *other_thread(void *unused) {
    for (int pass = 0; pass < passes; pass++) {
        pthread_barrier_wait(&turn);
        infer();
        pthread_barrier_wait(&turn);
    }
    return NULL;
}

/* NUMBER is 1 to abort at the end, and 2 to give each thread its own default stream. */
SCENE(take_turns) {
    static pthread_t thread;
    if (!pass) {
        shared = number == PER_THREAD ? PER_THREAD : stream;
        OK(pthread_barrier_init(&turn, NULL, 2) || pthread_create(&thread, NULL, other_thread, NULL));
    }
    render();
    pthread_barrier_wait(&turn);
    pthread_barrier_wait(&turn);
    if (pass < passes - 1) return;
    pthread_join(thread, NULL);
    if (number == 1) abort();
}

SCENE(null_pointers) {
    Handle it;
    void *found = &it;
    int refused[] = {
        cuMemAlloc_v2(NULL, 100), cuMemAllocPitch_v2(NULL, &(size_t){0}, 8, 8, 4), cuMemAllocPitch_v2(&it, NULL, 8, 8, 4),
        cuMemHostAlloc(NULL, 100, 0), cuMemHostRegister_v2(NULL, 100, 0), cuMemAllocAsync(NULL, 100, stream),
        cuMemCreate(NULL, GRAIN, &on_first, 0), cuMemCreate(&it, GRAIN, NULL, 0), cuArrayCreate_v2(&it, NULL),
        cuArray3DCreate_v2(NULL, NULL), cuStreamCreate(NULL, 0), cuEventCreate(NULL, 0), cuCtxCreate_v2(NULL, 0, 0),
        cuDevicePrimaryCtxRetain(NULL, 0), cuLaunchKernelEx(NULL, 9, NULL, NULL), cuStreamEndCapture(stream, NULL),
        cuGetProcAddress("cuMemAlloc", NULL, 11030, 0), cuGetProcAddress_v2(NULL, &found, 12000, 0, NULL),
    };
    for (size_t i = 0; i < sizeof refused / sizeof *refused; i++) REQUIRE(refused[i] == INVALID);
    OK(cuGetProcAddress_v2("cuMemAllocManaged", &found, 12000, 0, NULL) || found);
    OK(cuStreamBeginCapture_v2(stream, 0) || cuStreamEndCapture(stream, NULL) || cuMemFree_v2(0));
    work();
}

/* Never waits. With a NUMBER, another stream is being captured all the while. */
SCENE(flood) {
    static Handle captured;
    if (number && !pass) OK(cuStreamCreate(&captured, 0) || cuStreamBeginCapture_v2(captured, 0));
    if (number) OK(LAUNCH(cuLaunchKernel, captured, &(int){0}));
    OK(LAUNCH(cuLaunchKernel, stream, &launches));
    if (pass == passes - 1) printf("%d deep, ", private_table()->deepest);
}

SCENE(tensors) {
    void *result = tensor_new(40960), *scratch = tensor_new(512);
    work();
    tensor_delete(scratch);
    if (!number) tensor_delete(result);
    REQUIRE(reports_received() == (pass + 1) * (number ? 3 : 4));
}

SCENE(blas_handle) {
    Blas *blas;
    OK(cublasCreate_v2(&blas));
    work();
    if (!number) OK(cublasDestroy_v2(blas));
}

int main(int argc, char **argv) {
    Scene *scene = chosen(argc, argv);
    OK(cuInit(0) || cuDevicePrimaryCtxRetain(&contexts[0], 0) || cuDevicePrimaryCtxRetain(&contexts[1], 1));
    OK(cuCtxSetCurrent(contexts[0]));
    OK(cuStreamCreate(&stream, 0) || cuMemPoolCreate(&pool, &on_first) || cuGraphCreate(&graph, 0));
    for (int pass = 0; pass < passes; pass++) scene->pass(pass);
    printf("%d launches\n", launches);
}
