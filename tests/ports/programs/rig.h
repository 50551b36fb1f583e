/* One OpenCL device, queue and kernel, shared by the cases. */
#pragma once
#define CL_TARGET_OPENCL_VERSION 120
#include "port.h"
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Keeps a function, and its frame, visible in an optimised build. */
#define FRAME __attribute__((noipa, optimize("no-optimize-sibling-calls")))
#define OK(status) \
    do { cl_int s_ = (status); if (s_) { fprintf(stderr, "%s:%d: OpenCL error %d\n", __FILE__, __LINE__, s_); exit(70); } } while (0)

typedef struct { cl_device_id device; cl_context context; cl_command_queue queue; cl_program program; cl_kernel kernel; cl_mem data; } Rig;

static inline Rig rig_open(void) {
    const char *source = "kernel void bump(global int *v) { v[get_global_id(0)] += 1; }";
    Rig r; cl_platform_id platform; cl_int e; int zeros[64] = {0};
    OK(clGetPlatformIDs(1, &platform, NULL));
    OK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &r.device, NULL));
    r.context = clCreateContext(NULL, 1, &r.device, NULL, NULL, &e); OK(e);
    r.queue = clCreateCommandQueue(r.context, r.device, 0, &e); OK(e);
    r.program = clCreateProgramWithSource(r.context, 1, &source, NULL, &e); OK(e);
    OK(clBuildProgram(r.program, 1, &r.device, "", NULL, NULL));
    r.kernel = clCreateKernel(r.program, "bump", &e); OK(e);
    r.data = clCreateBuffer(r.context, CL_MEM_COPY_HOST_PTR, sizeof zeros, zeros, &e); OK(e);
    OK(clSetKernelArg(r.kernel, 0, sizeof r.data, &r.data));
    return r;
}

static inline void rig_launch(Rig *r, cl_event after, cl_event *done) {
    size_t items = 64;
    OK(clEnqueueNDRangeKernel(r->queue, r->kernel, 1, NULL, &items, NULL, after ? 1 : 0, after ? &after : NULL, done));
}

static inline void rig_work(Rig *r) { rig_launch(r, NULL, NULL); OK(clFinish(r->queue)); }

/* Prints how many launches ran, so that a changed result shows. */
static inline void rig_close(Rig *r) {
    int launches;
    OK(clEnqueueReadBuffer(r->queue, r->data, CL_TRUE, 0, sizeof launches, &launches, 0, NULL, NULL));
    printf("launches %d\n", launches);
    clReleaseMemObject(r->data); clReleaseKernel(r->kernel); clReleaseProgram(r->program);
    clReleaseCommandQueue(r->queue); clReleaseContext(r->context);
}
