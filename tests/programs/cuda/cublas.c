/* A stand-in for libcublas.so: a handle that holds device memory, events and heap. */
#include "driver.h"
#include <stdlib.h>

struct Blas { Handle workspace, constants, events[2]; char rest[2000 - 4 * sizeof(Handle)]; };

int cublasCreate_v2(Blas **out) {
    Blas *blas = *out = malloc(sizeof *blas);
    return cuMemAlloc_v2(&blas->workspace, 128 << 10) || cuMemAlloc_v2(&blas->constants, 1024) ||
           cuEventCreate(&blas->events[0], 0) || cuEventCreate(&blas->events[1], 0);
}

int cublasDestroy_v2(Blas *blas) {
    int status = cuMemFree_v2(blas->workspace) || cuMemFree_v2(blas->constants) ||
                 cuEventDestroy_v2(blas->events[0]) || cuEventDestroy_v2(blas->events[1]);
    free(blas);
    return status;
}
