/* Who owns a graph, where memory lies, and calls that fail. Unless a scene says otherwise, it leaks if NUMBER is not 0. */
#include "../common.h"
#include "driver.h"

#define OK(call) REQUIRE((call) == 0)
enum { GRAIN = 64 << 10 };

static Handle contexts[2], stream;
static int launches;
static const Properties on_host = {1, 0, ON_HOST, 0};

static void work(void) { OK(LAUNCH(cuLaunchKernel, stream, &launches)); OK(cuStreamSynchronize(stream)); }
static void capture_into(Handle graph) {
    OK(cuStreamBeginCaptureToGraph(stream, graph, NULL, NULL, 0, 0));
    for (int i = 0; i < 40; i++) OK(LAUNCH(cuLaunchKernel, stream, &(int){0}));
    OK(cuStreamEndCapture(stream, &graph));
}

#define PAIR(name, make, destroy) SCENE(name) { Handle it; OK(make); work(); if (!number) OK(destroy); }
PAIR(captured_into, cuGraphCreate(&it, 0) || (capture_into(it), 0), cuGraphDestroy(it))
/* The body of a conditional node is a graph that no call of the program's has made. */
PAIR(conditional, cuGraphCreate(&it, 0) || (capture_into(0x7000 + 16 * pass), 0), cuGraphDestroy(it))
PAIR(host_physical, cuMemCreate(&it, GRAIN, &on_host, 0), cuMemRelease(it))
PAIR(linker, cuLinkCreate_v2(0, NULL, NULL, &it), cuLinkDestroy(it))
PAIR(addresses, cuMemAddressReserve(&it, GRAIN, 0, 0, 0), cuMemAddressFree(it, GRAIN))

/* The leak is a child that was cloned. Odd passes use the first version of the function, as a runtime from before 12.3 does. */
SCENE(moved_child) {
    Handle graph, node;
    Node child = {.type = CHILD_GRAPH, .ownership = !number};
    int (*add)();
    OK(cuGraphCreate(&graph, 0) || cuGraphCreate(&child.graph, 0));
    OK(cuGetProcAddress_v2("cuGraphAddNode", (void **)&add, pass % 2 ? 12020 : 12030, 0, NULL));
    OK(pass % 2 ? add(&node, graph, NULL, 0L, &child, 1L) : add(&node, graph, NULL, NULL, 0L, &child));
    work();
    OK(cuGraphDestroy(graph));
}

/* Both devices give out the same numbers. */
SCENE(texture) {
    Handle first, second;
    OK(cuCtxSetCurrent(contexts[1]) || cuTexObjectCreate(&second, NULL, NULL, NULL));
    OK(cuCtxSetCurrent(contexts[0]) || cuTexObjectCreate(&first, NULL, NULL, NULL));
    work();
    if (!number) OK(cuTexObjectDestroy(first));
    OK(cuCtxSetCurrent(contexts[1]) || cuTexObjectDestroy(second) || cuCtxSetCurrent(contexts[0]));
}

SCENE(host_pool) {
    static Handle pool;
    Handle memory;
    if (!pass) OK(cuMemPoolCreate(&pool, &on_host));
    OK(cuMemAllocFromPoolAsync(&memory, 5000, pool, stream));
    work();
    if (!number) OK(cuMemFreeAsync(memory, stream));
}

SCENE(on_other_stream) {
    static Handle other;
    Handle memory;
    if (!pass) OK(cuCtxSetCurrent(contexts[1]) || cuStreamCreate(&other, 0) || cuCtxSetCurrent(contexts[0]));
    OK(cuMemAllocAsync(&memory, 7000, other));
    work();
}

/* The driver refuses a free during a capture. */
SCENE(refused_free) {
    Handle memory;
    OK(cuMemAlloc_v2(&memory, 3000) || cuStreamBeginCapture_v2(stream, 0));
    REQUIRE(cuMemFree_v2(memory) == NOT_DURING_CAPTURE);
    OK(cuStreamEndCapture(stream, NULL));
    work();
    if (!number) OK(cuMemFree_v2(memory));
}

/* NUMBER has a byte each for the format, the channels, the flags and the levels. */
SCENE(array) {
    Handle it;
    Solid shape = {64, 30, number >> 16 & LAYERED ? 3 : 0, number & 255, number >> 8 & 255, number >> 16 & 255};
    OK(number >> 24 ? cuMipmappedArrayCreate(&it, &shape, number >> 24) : cuArray3DCreate_v2(&it, &shape));
    work();
}

/* Nothing runs until the last pass. With a NUMBER, not even then. */
SCENE(behind_gate) {
    private_table()->is_stalled = 1;
    OK(LAUNCH(cuLaunchKernel, stream, &launches));
    if (pass == passes - 1 && !number) OK(cuStreamSynchronize(stream));
}

SCENE(ahead_in_each_pass) {
    private_table()->is_stalled = 1;
    for (int i = 0; i < 160; i++) OK(LAUNCH(cuLaunchKernel, stream, &launches));
    OK(cuStreamSynchronize(stream));
}

/* It never waits, and the device keeps up. */
SCENE(keeps_up) { OK(LAUNCH(cuLaunchKernel, stream, &launches)); private_table()->run_all(); }

/* The stand-in aborts if it is asked about an event whose context has ended. */
SCENE(reset_with_probes) {
    for (int i = 0; i < 40; i++) OK(LAUNCH(cuLaunchKernel, 0, &launches));
    OK(cuDevicePrimaryCtxReset_v2(0));
}

/* NUMBER picks a copy on the stream, or a fill on the default one. */
SCENE(transfers) {
    OK(number ? cuMemsetD32_v2(1, 0, 1) : cuMemcpy2DAsync_v2(&launches, stream));
    if (pass == passes - 1) printf("%d deep\n", private_table()->deepest);
}

int main(int argc, char **argv) {
    Scene *scene = chosen(argc, argv);
    OK(cuInit(0) || cuDevicePrimaryCtxRetain(&contexts[0], 0) || cuDevicePrimaryCtxRetain(&contexts[1], 1));
    OK(cuCtxSetCurrent(contexts[0]) || cuStreamCreate(&stream, 0));
    for (int pass = 0; pass < passes; pass++) scene->pass(pass);
}
