/* Kernels on OpenCL. Usage: kernels wait|flood COUNT
 *
 * `wait` waits for the event of each and releases it. `flood` enqueues them faster than they run, and prints the bytes
 * by which the peak of resident memory rose, and the kernels a second. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define OK(call) do { if (call) { fprintf(stderr, "%s failed\n", #call); exit(1); } } while (0)

static const char *source = "kernel void stir(global uint *n, int turns) { while (turns--) *n = *n * *n + turns; }";

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec * 1e-9;
}

static long status_bytes(const char *format) {
    FILE *status = fopen("/proc/self/status", "r");
    char line[256];
    long kib = 0;
    while (fgets(line, sizeof line, status) && sscanf(line, format, &kib) != 1) {}
    fclose(status);
    return kib * 1024;
}

int main(int argc, char **argv) {
    int floods = !strcmp(argv[1], "flood"), count = atoi(argv[2]), turns = floods ? 20000 : 1;
    size_t one = 1;
    cl_platform_id platform;
    cl_device_id device;
    cl_event done;
    OK(clGetPlatformIDs(1, &platform, NULL) || clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    OK(clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
    cl_kernel kernel = clCreateKernel(program, "stir", NULL);
    cl_mem number = clCreateBuffer(context, CL_MEM_READ_WRITE, sizeof(int), NULL, NULL);
    OK(clSetKernelArg(kernel, 0, sizeof number, &number) || clSetKernelArg(kernel, 1, sizeof turns, &turns));
    OK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &one, NULL, 0, NULL, NULL) || clFinish(queue));

    /* The compiler's peak is to be forgotten. */
    FILE *peaks = fopen("/proc/self/clear_refs", "w");
    OK(!peaks || fputs("5", peaks) < 0 || fclose(peaks));
    double start = now();
    long before = status_bytes("VmRSS: %ld");
    for (int left = count; left > 0; left--) {
        OK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &one, NULL, 0, NULL, floods ? NULL : &done));
        OK(!floods && (clWaitForEvents(1, &done) || clReleaseEvent(done)));
    }
    OK(clFinish(queue));
    printf("%ld %.0f\n", status_bytes("VmHWM: %ld") - before, count / (now() - start));
}
