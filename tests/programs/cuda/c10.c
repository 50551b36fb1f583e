/* A stand-in for PyTorch's libc10.so: the function that its allocators report to. A build may give it another name. */
static long reports;

void _ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE(void *block, long bytes, unsigned long in_use,
                                                           unsigned long reserved, unsigned short device) {
    reports += block && bytes && in_use <= reserved && device == 1;
}

long reports_received(void) { return reports; }
