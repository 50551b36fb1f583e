// A stand-in for a framework whose pool tells nobody of its blocks. It takes a segment when the last one is used up.
#include "driver.h"
#include <stdlib.h>

enum { SEGMENT_BYTES = 16 << 20 };

void start(void) {
    Handle context;
    if (cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context)) abort();
}

void compute(size_t bytes) {
    static size_t room;
    static int launches;
    Handle segment;
    void *arguments[] = {&launches};
    if (room < bytes && !cuMemAlloc_v2(&segment, SEGMENT_BYTES)) room = SEGMENT_BYTES;
    room -= bytes;
    if (cuLaunchKernel(9, 1, 2, 3, 4, 5, 6, 7, 0, arguments, NULL) || cuStreamSynchronize(0)) abort();
}
