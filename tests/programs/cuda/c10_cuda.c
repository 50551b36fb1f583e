/* A stand-in for PyTorch's libc10_cuda.so: a pool that cuts segments into blocks and never gives one back. */
#include "driver.h"
#include <stdlib.h>

enum { BLOCK = 64 << 10, BLOCKS_IN_SEGMENT = 4, BLOCKS = 1024, CUDA_0 = 1 };
void _ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE(void *, long, size_t, size_t, unsigned short);
#define report _ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE

static struct { Handle address; size_t bytes; void *record; } blocks[BLOCKS];
static size_t count, in_use;

void *tensor_new(size_t bytes) {
    size_t i = 0;
    while (i < count && blocks[i].bytes) i++;
    if (i == count) {
        Handle segment;
        if (count == BLOCKS || cuMemAlloc_v2(&segment, BLOCK * BLOCKS_IN_SEGMENT)) abort();
        for (int part = 0; part < BLOCKS_IN_SEGMENT; part++) blocks[count++].address = segment + part * BLOCK;
    }
    if (!blocks[i].record) blocks[i].record = malloc(168);
    in_use += blocks[i].bytes = bytes;
    report((void *)blocks[i].address, bytes, in_use, count * BLOCK, CUDA_0);
    return (void *)blocks[i].address;
}

void tensor_delete(void *tensor) {
    size_t i = 0;
    while (blocks[i].address != (Handle)tensor) i++;
    in_use -= blocks[i].bytes;
    report(tensor, -blocks[i].bytes, in_use, count * BLOCK, CUDA_0);
    blocks[i].bytes = 0;
}
