/* A stand-in for libcuda.so.1, so that the hooks run where there is no GPU. It is no evidence that CUDA works.
 *
 * It has two small devices, gives a freed handle or address out again at once, and mallocs for each object.
 * Nothing lies behind its addresses. Link it with -Bsymbolic: the real driver's own pointers can't be interposed. */
#include "driver.h"
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum Kind { FREE, CONTEXT, MEMORY, PINNED, REGISTERED, POOL, PHYSICAL, MAPPING, ARRAY, STREAM, EVENT, MODULE, LIBRARY,
            GRAPH, EXECUTABLE, RANGE, LINKER };
enum { SLOTS = 4096, DEVICES = 2 };
#define FIRST ((Handle)0x200000000000)
#define STEP ((Handle)1 << 28)

typedef struct {
    enum Kind kind;
    Handle handle, context, physical, captured_into;
    size_t bytes;
    int device, references, capturing, is_on_host;
    long launches_before;
    void *notes;
} Object;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Object objects[SLOTS];
static const size_t capacity[DEVICES] = {64 << 20, 32 << 20};
static size_t taken[DEVICES];
static int retained[DEVICES], active[DEVICES];
static __thread Handle current __attribute__((tls_model("initial-exec")));
/* The device runs one launch each time that it is asked about an event, and all of them when it is waited for. */
static long launched, ran;
static int captures;
static __thread int capture_mode __attribute__((tls_model("initial-exec")));
static void run_all(void) { ran = launched; }
static Private table = {cuMemAlloc_v2, cuMemFree_v2, run_all};

Private *private_table(void) { return &table; }
static Handle primary(int device) { return 0x1000 + 0x100 * device; }

static Object *find(enum Kind kind, Handle handle) {
    for (Object *object = objects; object < objects + SLOTS; object++)
        if (object->kind == kind && object->handle == handle) return object;
    return NULL;
}

static int device_now(void) {
    Object *context = find(CONTEXT, current);
    return context ? context->device : current == primary(1);
}

static int add(Handle *out, Object new) {
    if (!out) return INVALID;
    pthread_mutex_lock(&lock);
    Object *slot = find(FREE, 0);
    int fits = slot && new.bytes <= capacity[new.device] - taken[new.device];
    if (fits) {
        new.handle = *out = new.handle ? new.handle : FIRST + STEP * (slot - objects);
        new.references = 1;
        new.notes = malloc(96);
        taken[new.device] += new.bytes;
        *slot = new;
    }
    pthread_mutex_unlock(&lock);
    return fits ? 0 : NO_MEMORY;
}

static int in_context(Handle *out, enum Kind kind, size_t bytes) {
    return add(out, (Object){.kind = kind, .context = current, .bytes = bytes, .device = device_now()});
}

static int on_its_own(Handle *out, enum Kind kind, size_t bytes) {
    return add(out, (Object){.kind = kind, .bytes = bytes, .device = device_now()});
}

static int drop(enum Kind kind, Handle handle) {
    pthread_mutex_lock(&lock);
    Object *object = find(kind, handle);
    if (object && !--object->references) {
        taken[object->device] -= object->bytes;
        free(object->notes);
        *object = (Object){0};
    }
    pthread_mutex_unlock(&lock);
    return object ? 0 : INVALID;
}

static int end(Handle context) {
    for (Object *object = objects; object < objects + SLOTS; object++)
        if (object->kind && object->context == context) drop(object->kind, object->handle);
    return 0;
}

static int check(Handle stream) { return stream <= PER_THREAD || find(STREAM, stream) ? 0 : INVALID; }
static int capturing(Handle stream) { Object *found = find(STREAM, stream); return found && found->capturing; }

int cuInit(unsigned flags) { return 0; }
int cuDeviceTotalMem_v2(size_t *out, int device) { *out = capacity[device]; return 0; }
int cuDeviceGetName(char *out, int room, int device) { snprintf(out, room, "Stand-in %d", device); return 0; }
int cuDeviceGetPCIBusId(char *out, int room, int device) { snprintf(out, room, "ffff:f%d:00.0", device); return 0; }

/* The variable gives the first of the two cards that this process has. */
int cuDeviceGetUuid_v2(char *out, int device) {
    memset(out, device + atoi(getenv("CUDA_VISIBLE_DEVICES") ?: "0"), 16);
    return 0;
}

int cuDevicePrimaryCtxRetain(Handle *out, int device) {
    if (!out) return INVALID;
    retained[device]++;
    active[device] = 1;
    *out = primary(device);
    return 0;
}
int cuDevicePrimaryCtxReset_v2(int device) { active[device] = 0; return end(primary(device)); }
int cuDevicePrimaryCtxRelease_v2(int device) { return --retained[device] ? 0 : cuDevicePrimaryCtxReset_v2(device); }
int cuDevicePrimaryCtxGetState(int device, unsigned *flags, int *out) { *flags = 0; *out = active[device]; return 0; }
int cuCtxCreate_v2(Handle *out, unsigned flags, int device) {
    int status = add(out, (Object){.kind = CONTEXT, .device = device});
    if (!status) current = *out;
    return status;
}
int cuCtxDestroy_v2(Handle context) {
    if (current == context) current = 0;
    end(context);
    return drop(CONTEXT, context);
}
int cuCtxDetach(Handle context) { return cuCtxDestroy_v2(context); }
int cuCtxSetCurrent(Handle context) { current = context; return 0; }
int cuCtxGetCurrent(Handle *out) { *out = current; return 0; }
int cuCtxGetDevice(int *out) { *out = device_now(); return 0; }

int cuMemAlloc_v2(Handle *out, size_t bytes) { return in_context(out, MEMORY, bytes); }
int cuMemAllocManaged(Handle *out, size_t bytes, unsigned flags) { return cuMemAlloc_v2(out, bytes); }
int cuMemAllocPitch_v2(Handle *out, size_t *pitch, size_t width, size_t height, unsigned element) {
    if (!pitch) return INVALID;
    *pitch = (width + 511) / 512 * 512;
    return cuMemAlloc_v2(out, *pitch * height);
}
int cuMemFree_v2(Handle memory) { return captures ? NOT_DURING_CAPTURE : memory ? drop(MEMORY, memory) : 0; }
int cuMemHostAlloc(Handle *out, size_t bytes, unsigned flags) { return in_context(out, PINNED, 0); }
int cuMemFreeHost(Handle memory) { return drop(PINNED, memory); }
int cuMemHostRegister_v2(void *memory, size_t bytes, unsigned flags) {
    return memory ? add(&(Handle){0}, (Object){REGISTERED, (Handle)memory, current}) : INVALID;
}
int cuMemHostUnregister(void *memory) { return drop(REGISTERED, (Handle)memory); }

/* What is allocated during a capture is only an address, and the graph's. */
int cuMemAllocAsync(Handle *out, size_t bytes, Handle stream) {
    Object *own = find(STREAM, stream);
    if (!out || !capturing(stream)) return add(out, (Object){MEMORY, .bytes = bytes, .device = own ? own->device : device_now()});
    static int nodes;
    *out = FIRST + STEP * (find(FREE, 0) - objects + nodes++);
    return 0;
}
int cuMemAllocFromPoolAsync(Handle *out, size_t bytes, Handle pool, Handle stream) {
    if (!find(POOL, pool)) return INVALID;
    return find(POOL, pool)->is_on_host ? add(out, (Object){MEMORY, .is_on_host = 1}) : cuMemAllocAsync(out, bytes, stream);
}
int cuPointerGetAttributes(unsigned count, const int *attributes, int **out, Handle address) {
    enum { MEMORY_TYPE = 2 };
    Object *memory = find(MEMORY, address);
    for (unsigned i = 0; memory && i < count; i++) *out[i] = attributes[i] == MEMORY_TYPE ? 2 - memory->is_on_host : memory->device;
    return 0;
}
int cuMemFreeAsync(Handle memory, Handle stream) { return capturing(stream) ? 0 : cuMemFree_v2(memory); }
int cuMemPoolCreate(Handle *out, const Properties *properties) { return add(out, (Object){POOL, .is_on_host = properties->location == ON_HOST}); }
int cuMemPoolDestroy(Handle pool) { return drop(POOL, pool); }

int cuMemCreate(Handle *out, size_t bytes, const Properties *properties, uint64_t flags) {
    return properties ? add(out, (Object){.kind = PHYSICAL, .bytes = bytes, .device = properties->device}) : INVALID;
}
int cuMemRelease(Handle physical) { return drop(PHYSICAL, physical); }
int cuMemMap(Handle address, size_t bytes, size_t offset, Handle physical, uint64_t flags) {
    Object *memory = find(PHYSICAL, physical);
    if (!memory) return INVALID;
    memory->references++;
    return add(&address, (Object){.kind = MAPPING, .handle = address, .physical = physical});
}
int cuMemUnmap(Handle address, size_t bytes) {
    for (Object *object = objects; object < objects + SLOTS; object++) {
        if (object->kind != MAPPING || object->handle - address >= bytes) continue;
        drop(PHYSICAL, object->physical);
        drop(MAPPING, object->handle);
    }
    return 0;
}
int cuArrayCreate_v2(Handle *out, const Flat *shape) { return shape ? in_context(out, ARRAY, 0) : INVALID; }
int cuArray3DCreate_v2(Handle *out, const Solid *shape) { return shape ? in_context(out, ARRAY, 0) : INVALID; }
int cuMipmappedArrayCreate(Handle *out, const Solid *shape, unsigned levels) { return cuArray3DCreate_v2(out, shape); }
int cuMemAddressReserve(Handle *out, size_t bytes, size_t alignment, Handle wish, uint64_t flags) { return on_its_own(out, RANGE, 0); }
int cuMemAddressFree(Handle range, size_t bytes) { return drop(RANGE, range); }
int cuLinkCreate_v2(unsigned count, void *options, void *values, Handle *out) { return in_context(out, LINKER, 0); }
int cuLinkDestroy(Handle linker) { return drop(LINKER, linker); }
static char textures[DEVICES][SLOTS];
int cuTexObjectCreate(Handle *out, const void *resource, const void *how, const void *view) {
    *out = strlen(textures[device_now()] + 1) + 1;
    return !(textures[device_now()][*out] = 1);
}
int cuTexObjectDestroy(Handle texture) { return textures[device_now()][texture]-- ? 0 : INVALID; }
int cuArrayDestroy(Handle array) { return drop(ARRAY, array); }

int cuStreamCreate(Handle *out, unsigned flags) { return in_context(out, STREAM, 0); }
int cuStreamDestroy_v2(Handle stream) { return drop(STREAM, stream); }
int cuStreamSynchronize(Handle stream) { ran = launched; return check(stream); }
int cuStreamIsCapturing(Handle stream, int *out) { *out = capturing(stream); return 0; }
int cuStreamBeginCapture_v2(Handle stream, int mode) { find(STREAM, stream)->capturing = 1; captures++; return 0; }
int cuStreamBeginCaptureToGraph(Handle stream, Handle graph, void *after, void *edges, size_t count, int mode) {
    find(STREAM, stream)->captured_into = graph;
    return cuStreamBeginCapture_v2(stream, mode);
}
int cuThreadExchangeStreamCaptureMode(int *mode) { int old = capture_mode; capture_mode = *mode; *mode = old; return 0; }
int cuStreamEndCapture(Handle stream, Handle *graph) {
    if (!capturing(stream)) return INVALID;
    find(STREAM, stream)->capturing = 0;
    captures--;
    Handle existing = find(STREAM, stream)->captured_into;
    find(STREAM, stream)->captured_into = 0;
    return !graph ? 0 : existing ? !(*graph = existing) : on_its_own(graph, GRAPH, 0);
}
int cuEventCreate(Handle *out, unsigned flags) { return in_context(out, EVENT, 0); }
int cuEventDestroy_v2(Handle event) { return drop(EVENT, event); }
int cuEventRecord(Handle event, Handle stream) {
    if (!find(EVENT, event)) return INVALID;
    if (capturing(stream)) abort();
    find(EVENT, event)->launches_before = launched;
    return check(stream);
}
int cuEventQuery(Handle event) {
    if (!find(EVENT, event) || (captures && capture_mode != RELAXED)) abort();
    if (ran < launched && !table.is_stalled) ran++;
    return ran >= find(EVENT, event)->launches_before ? 0 : NOT_READY;
}

int cuModuleLoadData(Handle *out, const void *image) { return in_context(out, MODULE, 0); }
int cuModuleUnload(Handle module) { return drop(MODULE, module); }
int cuLibraryLoadData(Handle *out, const void *image, void *a, void *b, unsigned c, void *d, void *e, unsigned f) {
    return on_its_own(out, LIBRARY, 0);
}
int cuLibraryUnload(Handle library) { return drop(LIBRARY, library); }
int cuGraphCreate(Handle *out, unsigned flags) { return on_its_own(out, GRAPH, 0); }
int cuGraphDestroy(Handle graph) { return drop(GRAPH, graph); }
int cuGraphAddNode(Handle *out, Handle graph, void *after, size_t count, Node *node) { return node->ownership ? drop(GRAPH, node->graph) : 0; }
int cuGraphAddNode_v2(Handle *out, Handle graph, void *after, void *edges, size_t count, Node *node) {
    return cuGraphAddNode(out, graph, after, count, node);
}
int cuGraphInstantiateWithFlags(Handle *out, Handle graph, uint64_t flags) { return in_context(out, EXECUTABLE, 0); }
int cuGraphExecDestroy(Handle executable) { return drop(EXECUTABLE, executable); }
int cuGraphLaunch(Handle executable, Handle stream) { return find(EXECUTABLE, executable) ? check(stream) : INVALID; }

/* Fails unless all eleven arguments arrive as LAUNCH gave them. */
int cuLaunchKernel(Handle kernel, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, unsigned bz,
                   unsigned shared, Handle stream, void **arguments, void **extra) {
    if (kernel != 9 || gx != 1 || gy != 2 || gz != 3 || bx != 4 || by != 5 || bz != 6 || shared != 7) return INVALID;
    if (extra || check(stream)) return INVALID;
    if (!capturing(stream) && ++launched - ran > table.deepest) table.deepest = launched - ran;
    __atomic_add_fetch((int *)arguments[0], 1, __ATOMIC_RELAXED);
    return 0;
}
int cuMemcpy2DAsync_v2(const void *copy, Handle stream) { return LAUNCH(cuLaunchKernel, stream, &(int){0}); }
int cuMemsetD32_v2(Handle memory, unsigned value, size_t count) { return cuMemcpy2DAsync_v2(NULL, 0); }
int cuLaunchKernelEx(const Launch *launch, Handle kernel, void **arguments, void **extra) {
    return launch ? LAUNCH(cuLaunchKernel, launch->stream, arguments[0]) : INVALID;
}

int cuMemAllocAsync_ptsz(Handle *out, size_t bytes, Handle stream) {
    __atomic_add_fetch(&table.per_thread_calls, 1, __ATOMIC_RELAXED);
    return cuMemAllocAsync(out, bytes, stream ? stream : PER_THREAD);
}
int cuLaunchKernel_ptsz(Handle kernel, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, unsigned bz,
                        unsigned shared, Handle stream, void **arguments, void **extra) {
    __atomic_add_fetch(&table.per_thread_calls, 1, __ATOMIC_RELAXED);
    return cuLaunchKernel(kernel, gx, gy, gz, bx, by, bz, shared, stream ? stream : PER_THREAD, arguments, extra);
}

int cuGetProcAddress_v2(const char *name, void **out, int version, uint64_t flags, int *result) {
    const struct { const char *name; void *usual, *per_thread; } entries[] = {
        {"cuGetProcAddress", version >= 12000 ? (void *)cuGetProcAddress_v2 : (void *)cuGetProcAddress},
        {"cuGraphAddNode", version >= 12030 ? (void *)cuGraphAddNode_v2 : (void *)cuGraphAddNode},
        {"cuInit", cuInit},
        {"cuDevicePrimaryCtxRetain", cuDevicePrimaryCtxRetain},
        {"cuCtxSetCurrent", cuCtxSetCurrent},
        {"cuMemAlloc", cuMemAlloc_v2},
        {"cuMemFree", cuMemFree_v2},
        {"cuMemHostAlloc", cuMemHostAlloc},
        {"cuMemAllocAsync", cuMemAllocAsync, cuMemAllocAsync_ptsz},
        {"cuLaunchKernel", cuLaunchKernel, cuLaunchKernel_ptsz},
    };
    if (!name || !out) return INVALID;
    *out = NULL;
    for (size_t i = 0; i < sizeof entries / sizeof *entries; i++)
        if (!strcmp(name, entries[i].name))
            *out = flags & PER_THREAD && entries[i].per_thread ? entries[i].per_thread : entries[i].usual;
    if (result) *result = !*out;
    return 0;
}
int cuGetProcAddress(const char *name, void **out, int version, uint64_t flags) {
    int status = cuGetProcAddress_v2(name, out, version, flags, NULL);
    return status ? status : *out ? 0 : NOT_FOUND;
}
