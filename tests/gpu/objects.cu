// The less common objects of CUDA's driver API, on a real GPU. It is run as `objects SCENE PASSES [NUMBER]`. Unless a
// scene says otherwise, it leaks if NUMBER is not 0.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <cuda.h>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>

#define OK(call) do { if (int status = (call)) { fprintf(stderr, "line %d: %d\n", __LINE__, status); exit(70); } } while (0)
#define KEPT __attribute__((noinline))

static cudaStream_t stream;
static int number, pass, passes;
static char *buffer;
enum { GRAIN = 2 << 20 };

__global__ void nothing() {}
__global__ void stall(volatile int *done) { for (long start = clock64(); clock64() - start < 400000000;) {} *done = 1; __threadfence_system(); }
static void work() { nothing<<<1, 1, 0, stream>>>(); OK(cudaStreamSynchronize(stream)); }

static void capture_into(cudaGraph_t graph) {
    cudaGraph_t same;
    OK(cudaStreamBeginCaptureToGraph(stream, graph, nullptr, nullptr, 0, cudaStreamCaptureModeGlobal));
    // More launches than go without a probe.
    for (int i = 0; i < 40; i++) nothing<<<1, 1, 0, stream>>>();
    OK(cudaStreamEndCapture(stream, &same));
    size_t nodes;
    OK(cudaGraphGetNodes(same, nullptr, &nodes) || nodes != 40);
}
static void add_node(cudaGraph_t graph, cudaGraphNodeParams *parameters) {
    cudaGraphNode_t node;
#if CUDART_VERSION >= 13000
    OK(cudaGraphAddNode(&node, graph, nullptr, nullptr, 0, parameters));
#else
    OK(cudaGraphAddNode(&node, graph, nullptr, 0, parameters));
#endif
}
KEPT void conditional() {
    cudaGraph_t graph;
    cudaGraphNodeParams parameters = {cudaGraphNodeTypeConditional};
    OK(cudaGraphCreate(&graph, 0));
    OK(cudaGraphConditionalHandleCreate(&parameters.conditional.handle, graph));
    parameters.conditional.type = cudaGraphCondTypeIf, parameters.conditional.size = 1;
    add_node(graph, &parameters);
    capture_into(parameters.conditional.phGraph_out[0]);
    work();
    if (!number) OK(cudaGraphDestroy(graph));
}
KEPT void captured_into() {
    cudaGraph_t graph;
    OK(cudaGraphCreate(&graph, 0));
    capture_into(graph);
    work();
    if (!number) OK(cudaGraphDestroy(graph));
}
// The leak is a child that was cloned, and so is still the program's.
KEPT void moved_child() {
    cudaGraph_t graph;
    cudaGraphNodeParams parameters = {cudaGraphNodeTypeGraph};
    OK(cudaGraphCreate(&graph, 0) || cudaGraphCreate(&parameters.graph.graph, 0));
    parameters.graph.ownership = number ? cudaGraphChildGraphOwnershipClone : cudaGraphChildGraphOwnershipMove;
    add_node(graph, &parameters);
    work();
    OK(cudaGraphDestroy(graph));
}

KEPT void host_physical() {
    CUmemAllocationProp where = {CU_MEM_ALLOCATION_TYPE_PINNED, CU_MEM_HANDLE_TYPE_NONE, {CU_MEM_LOCATION_TYPE_HOST_NUMA, 0}};
    CUmemGenericAllocationHandle memory;
    OK(cuMemCreate(&memory, GRAIN, &where, 0));
    work();
    if (!number) OK(cuMemRelease(memory));
}
static void from_pool(cudaMemLocationType location) {
    static cudaMemPool_t pool;
    cudaMemPoolProps properties = {cudaMemAllocationTypePinned, cudaMemHandleTypeNone, {location, 0}};
    if (!pool) OK(cudaMemPoolCreate(&pool, &properties));
    void *memory;
    if (cudaMallocFromPoolAsync(&memory, 1 << 20, pool, stream)) { printf("refused %d\n", pass); exit(0); }
    work();
    if (!number) OK(cudaFreeAsync(memory, stream));
}
KEPT void host_pool() { from_pool(cudaMemLocationTypeHostNuma); }
KEPT void device_pool() { from_pool(cudaMemLocationTypeDevice); }
// No context is current, so only the stream can tell the device.
KEPT void without_context() {
    CUcontext context; CUdeviceptr memory;
    OK(cuCtxPopCurrent(&context) || cuMemAllocAsync(&memory, 1 << 20, stream) || cuCtxPushCurrent(context));
    work();
}
// The free is refused, since a capture is in progress.
KEPT void refused_free() {
    void *memory; cudaGraph_t graph;
    OK(cudaMalloc(&memory, 1 << 20) || cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    OK(cudaFree(memory) == cudaSuccess);
    cudaStreamEndCapture(stream, &graph), cudaGetLastError();
    work();
    if (!number) OK(cudaFree(memory));
}

static CUDA_ARRAY3D_DESCRIPTOR shape(int format, int channels, int flags) { return {1024, 1024, 0, (CUarray_format)format, (unsigned)channels, (unsigned)flags}; }
// NUMBER is the format, then the channels and the flags, a byte each. It prints what the driver says such an array needs.
KEPT void array() {
    CUarray made;
    auto wanted = shape(number & 255, number >> 8 & 255, number >> 16), deferred = wanted;
    deferred.Flags = CUDA_ARRAY3D_DEFERRED_MAPPING;
    CUDA_ARRAY_MEMORY_REQUIREMENTS needs;
    if (!pass) {
        OK(cuArray3DCreate(&made, &deferred) || cuArrayGetMemoryRequirements(&needs, made, 0) || cuArrayDestroy(made));
        printf("%zu\n", wanted.Flags ? 0 : needs.size);
    }
    OK(cuArray3DCreate(&made, &wanted));
    work();
}
KEPT void mipmapped() {
    CUmipmappedArray made;
    auto wanted = shape(CU_AD_FORMAT_FLOAT, 1, 0), deferred = shape(CU_AD_FORMAT_FLOAT, 1, CUDA_ARRAY3D_DEFERRED_MAPPING);
    CUDA_ARRAY_MEMORY_REQUIREMENTS needs;
    if (!pass) OK(cuMipmappedArrayCreate(&made, &deferred, 11) || cuMipmappedArrayGetMemoryRequirements(&needs, made, 0) || cuMipmappedArrayDestroy(made));
    if (!pass) printf("%zu\n", needs.size);
    OK(cuMipmappedArrayCreate(&made, &wanted, 11));
    work();
}

static cudaResourceDesc of_array() {
    static cudaArray_t array;
    auto format = cudaCreateChannelDesc<float>();
    if (!array) OK(cudaMallocArray(&array, &format, 32, 32, cudaArraySurfaceLoadStore));
    cudaResourceDesc resource = {cudaResourceTypeArray};
    resource.res.array.array = array;
    return resource;
}
KEPT void texture() {
    cudaTextureObject_t made; cudaTextureDesc how = {}; auto resource = of_array();
    OK(cudaCreateTextureObject(&made, &resource, &how, nullptr));
    work();
    if (!number) OK(cudaDestroyTextureObject(made));
}
KEPT void surface() {
    cudaSurfaceObject_t made; auto resource = of_array();
    OK(cudaCreateSurfaceObject(&made, &resource));
    work();
    if (!number) OK(cudaDestroySurfaceObject(made));
}
KEPT void linker() { CUlinkState made; OK(cuLinkCreate(0, nullptr, nullptr, &made)); work(); if (!number) OK(cuLinkDestroy(made)); }
KEPT void addresses() { CUdeviceptr made; OK(cuMemAddressReserve(&made, GRAIN, 0, 0, 0)); work(); if (!number) OK(cuMemAddressFree(made, GRAIN)); }
KEPT void green() {
    CUdevResource all, part; CUdevResourceDesc description; CUgreenCtx made; CUcontext context; CUstream own;
    unsigned parts = 1;
    OK(cuDeviceGetDevResource(0, &all, CU_DEV_RESOURCE_TYPE_SM) || cuDevSmResourceSplitByCount(&part, &parts, &all, nullptr, 0, 16));
    OK(cuDevResourceGenerateDesc(&description, &part, 1) || cuGreenCtxCreate(&made, description, 0, CU_GREEN_CTX_DEFAULT_STREAM));
    OK(cuCtxFromGreenCtx(&context, made) || cuCtxPushCurrent(context) || cuStreamCreate(&own, CU_STREAM_NON_BLOCKING));
    for (int i = 0; i < 40; i++) nothing<<<1, 1, 0, own>>>();
    OK(cuStreamSynchronize(own) || cuStreamDestroy(own) || cuCtxPopCurrent(&context));
    if (!number) OK(cuGreenCtxDestroy(made));
}
// A child holds the memory. It was started before this process used CUDA.
static cudaIpcMemHandle_t of_child;
KEPT void ipc() { void *memory; OK(cudaIpcOpenMemHandle(&memory, of_child, cudaIpcMemLazyEnablePeerAccess)); work(); if (!number) OK(cudaIpcCloseMemHandle(memory)); }
static void start_owner_of_memory() {
    int pair[2], alive[2]; void *memory;
    OK(pipe(pair) || pipe(alive));
    if (!fork()) {
        close(alive[1]);
        OK(cudaMalloc(&memory, GRAIN) || cudaIpcGetMemHandle(&of_child, memory));
        _exit(write(pair[1], &of_child, sizeof of_child) < 0 || read(alive[0], &memory, 1));
    }
    OK(read(pair[0], &of_child, sizeof of_child) != sizeof of_child);
    static int last = alive[1];
    atexit([] { close(last); wait(nullptr); });
}

// All passes wait behind a host function, which the last one lets go on.
KEPT void backlog() {
    static volatile bool open;
    if (!pass) work();
    if (!pass) OK(cudaLaunchHostFunc(stream, [](void *) { while (!open) std::this_thread::yield(); }, nullptr));
    nothing<<<1, 1, 0, stream>>>();
    if (pass == passes - 1) open = true;
}
// It never waits, and the device keeps up.
KEPT void keeps_up() { nothing<<<1, 1, 0, stream>>>(); usleep(200); }
// Enough launches for probes, and then the context that has them ends.
KEPT void reset_with_probes() {
    for (int i = 0; i < 100; i++) nothing<<<1, 1>>>();
    OK(cudaDeviceReset() || cudaStreamCreate(&stream));
}

// One slow kernel is followed by many copies or fills of the kind that NUMBER picks. It prints how many of those were
// accepted before the kernel ended.
KEPT void transfers() {
    volatile int *done;
    OK(cudaMallocHost((void **)&done, sizeof *done) || cudaMalloc(&buffer, GRAIN));
    CUdeviceptr at = (CUdeviceptr)buffer;
    cudaStream_t on = number == 4 || number == 5 ? 0 : stream;
    auto transfer = [&]() -> int {
        switch (number) {
        case 0: return cudaMemcpy2DAsync(buffer, 256, buffer + 4096, 256, 64, 4, cudaMemcpyDeviceToDevice, on);
        case 1: return cudaMemset2DAsync(buffer, 256, 0, 64, 4, on);
        case 2: return cuMemsetD32Async(at, 0, 64, on);
        case 3: return cudaMemcpyPeerAsync(buffer, 0, buffer + 4096, 0, 64, on);
        case 4: return cudaMemset(buffer, 0, 64);
        default: return cudaMemcpy(buffer, buffer + 4096, 64, cudaMemcpyDeviceToDevice);
        }
    };
    stall<<<1, 1, 0, on>>>(done);
    OK(transfer() || cudaDeviceSynchronize());
    *done = 0;
    stall<<<1, 1, 0, on>>>(done);
    int early = 0;
    for (int i = 0; i < 200; i++) { OK(transfer()); early += !*done; }
    printf("%d\n", early);
}

int main(int argc, char **argv) {
#define SCENE(name) {#name, name}
    struct { const char *name; void (*pass)(); } scenes[] = {
        SCENE(conditional), SCENE(captured_into), SCENE(moved_child), SCENE(host_physical), SCENE(host_pool), SCENE(device_pool),
        SCENE(without_context), SCENE(refused_free), SCENE(array), SCENE(mipmapped), SCENE(texture), SCENE(surface), SCENE(linker),
        SCENE(addresses), SCENE(green), SCENE(ipc), SCENE(backlog), SCENE(keeps_up), SCENE(reset_with_probes), SCENE(transfers),
    };
    passes = atoi(argv[2]), number = argc > 3 ? strtol(argv[3], nullptr, 0) : 0;
    if (!strcmp(argv[1], "ipc")) start_owner_of_memory();
    OK(cudaStreamCreate(&stream));
    for (auto scene : scenes)
        for (pass = 0; !strcmp(scene.name, argv[1]) && pass < passes; pass++) scene.pass();
    OK(cudaDeviceSynchronize());
}
