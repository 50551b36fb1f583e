/* Loses a buffer in each pass, until the file `stop` exists or two minutes are over. */
#define CL_TARGET_OPENCL_VERSION 120
#include "common.h"
#include <CL/cl.h>

KEPT void serve(cl_context context, cl_command_queue queue) {
    cl_mem buffer = clCreateBuffer(context, CL_MEM_READ_WRITE, 4096, NULL, NULL);
    REQUIRE(clEnqueueFillBuffer(queue, buffer, "", 1, 0, 4096, 0, NULL, NULL) == CL_SUCCESS);
    REQUIRE(clFinish(queue) == CL_SUCCESS);
}

int main(void) {
    cl_platform_id platform;
    cl_device_id device;
    REQUIRE(clGetPlatformIDs(1, &platform, NULL) == CL_SUCCESS);
    REQUIRE(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL) == CL_SUCCESS);
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
    for (int pass = 0; pass < 24000 && access("stop", F_OK); pass++) {
        serve(context, queue);
        usleep(5000);
    }
}
