/* What the stand-ins export. Every handle and device address is one word, and every call returns 0 on success. */
#pragma once
#include <stddef.h>
#include <stdint.h>

typedef uintptr_t Handle;
enum { INVALID = 1, NO_MEMORY = 2, NOT_FOUND = 500, NOT_READY = 600, NOT_DURING_CAPTURE = 900 };
enum { PER_THREAD = 2, RELAXED = 2, HALF = 0x10, FLOAT = 0x20, ON_DEVICE = 1, ON_HOST = 3, LAYERED = 1, CHILD_GRAPH = 4 };
typedef struct { size_t width, height; unsigned format, channels; } Flat;
typedef struct { size_t width, height, depth; unsigned format, channels, flags; } Solid;
typedef struct { int kind, sharing, location, device; } Properties;
typedef struct { unsigned grid[3], block[3], shared; Handle stream; } Launch;
typedef struct { int type, reserved[3]; Handle graph; int ownership; } Node;

int cuInit(unsigned flags);
int cuGetProcAddress(const char *name, void **out, int version, uint64_t flags);
int cuGetProcAddress_v2(const char *name, void **out, int version, uint64_t flags, int *result);
int cuDevicePrimaryCtxRetain(Handle *out, int device);
int cuDevicePrimaryCtxRelease_v2(int device);
int cuDevicePrimaryCtxReset_v2(int device);
int cuCtxCreate_v2(Handle *out, unsigned flags, int device);
int cuCtxDestroy_v2(Handle context);
int cuCtxDetach(Handle context);
int cuCtxSetCurrent(Handle context);
int cuMemAlloc_v2(Handle *out, size_t bytes);
int cuMemAllocManaged(Handle *out, size_t bytes, unsigned flags);
int cuMemAllocPitch_v2(Handle *out, size_t *pitch, size_t width, size_t height, unsigned element);
int cuMemFree_v2(Handle memory);
int cuMemHostAlloc(Handle *out, size_t bytes, unsigned flags);
int cuMemFreeHost(Handle memory);
int cuMemHostRegister_v2(void *memory, size_t bytes, unsigned flags);
int cuMemHostUnregister(void *memory);
int cuMemAllocAsync(Handle *out, size_t bytes, Handle stream);
int cuMemAllocFromPoolAsync(Handle *out, size_t bytes, Handle pool, Handle stream);
int cuMemFreeAsync(Handle memory, Handle stream);
int cuMemPoolCreate(Handle *out, const Properties *properties);
int cuMemPoolDestroy(Handle pool);
int cuMemCreate(Handle *out, size_t bytes, const Properties *properties, uint64_t flags);
int cuMemRelease(Handle physical);
int cuMemMap(Handle address, size_t bytes, size_t offset, Handle physical, uint64_t flags);
int cuMemUnmap(Handle address, size_t bytes);
int cuArrayCreate_v2(Handle *out, const Flat *shape);
int cuArray3DCreate_v2(Handle *out, const Solid *shape);
int cuMipmappedArrayCreate(Handle *out, const Solid *shape, unsigned levels);
int cuMemAddressReserve(Handle *out, size_t bytes, size_t alignment, Handle wish, uint64_t flags);
int cuMemAddressFree(Handle range, size_t bytes);
int cuTexObjectCreate(Handle *out, const void *resource, const void *how, const void *view);
int cuTexObjectDestroy(Handle texture);
int cuLinkCreate_v2(unsigned count, void *options, void *values, Handle *out);
int cuLinkDestroy(Handle linker);
int cuMemcpy2DAsync_v2(const void *copy, Handle stream);
int cuMemsetD32_v2(Handle memory, unsigned value, size_t count);
int cuArrayDestroy(Handle array);
int cuStreamCreate(Handle *out, unsigned flags);
int cuStreamDestroy_v2(Handle stream);
int cuStreamSynchronize(Handle stream);
int cuStreamBeginCapture_v2(Handle stream, int mode);
int cuStreamBeginCaptureToGraph(Handle stream, Handle graph, void *after, void *edges, size_t count, int mode);
int cuStreamEndCapture(Handle stream, Handle *graph);
int cuEventCreate(Handle *out, unsigned flags);
int cuEventDestroy_v2(Handle event);
int cuEventRecord(Handle event, Handle stream);
int cuModuleLoadData(Handle *out, const void *image);
int cuModuleUnload(Handle module);
int cuLibraryLoadData(Handle *out, const void *image, void *a, void *b, unsigned c, void *d, void *e, unsigned f);
int cuLibraryUnload(Handle library);
int cuGraphCreate(Handle *out, unsigned flags);
int cuGraphDestroy(Handle graph);
int cuGraphInstantiateWithFlags(Handle *out, Handle graph, uint64_t flags);
int cuGraphExecDestroy(Handle executable);
int cuGraphLaunch(Handle executable, Handle stream);
int cuLaunchKernel(Handle kernel, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, unsigned bz,
                   unsigned shared, Handle stream, void **arguments, void **extra);
int cuLaunchKernelEx(const Launch *launch, Handle kernel, void **arguments, void **extra);

/* The only kernel adds one to the integer that its argument points at. */
#define LAUNCH(function, stream, counter) function(9, 1, 2, 3, 4, 5, 6, 7, stream, (void *[]){counter}, NULL)

/* Not in CUDA: ways in that no hook knows, the number of calls that reached a `_ptsz` variant, the most
   launches that were unfinished at once, and the pace of the device. */
typedef struct { int (*allocate)(Handle *, size_t); int (*free)(Handle); void (*run_all)(void); int per_thread_calls, deepest, is_stalled; } Private;
extern Private *private_table(void);

void *tensor_new(size_t bytes);
void tensor_delete(void *tensor);
long reports_received(void);

typedef struct Blas Blas;
int cublasCreate_v2(Blas **out);
int cublasDestroy_v2(Blas *blas);
