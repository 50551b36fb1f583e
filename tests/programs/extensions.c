/* Extensions that no driver without a GPU has. Built with AS_LOADER, it is a library in front of the real loader, which
   supplies them. What they make are real buffers, from calls that pass no hook. */
#define CL_TARGET_OPENCL_VERSION 300
#include "common.h"
#include <CL/cl_icd.h>

#ifdef AS_LOADER
#define DRIVER(object) (*(cl_icd_dispatch **)(object))
int refuses_releases;

static cl_mem from_surface(cl_context context, cl_mem_flags flags, void *surface, cl_uint plane, cl_int *status) {
    return DRIVER(context)->clCreateBuffer(context, flags, 100, NULL, status);
}
static double scale(double a, int b, int c, int d, int e, int f, int g, int on_the_stack, float h) {
    return a * (b + c + d + e + f + g + on_the_stack) + h;
}
static cl_int succeed(void) { return CL_SUCCESS; }

void *clGetExtensionFunctionAddressForPlatform(cl_platform_id platform, const char *name) {
    return !strcmp(name, "clScaleACME") ? (void *)scale : strstr(name, "clCreate") ? (void *)from_surface : (void *)succeed;
}
cl_int clReleaseMemObject(cl_mem memory) {
    return refuses_releases ? CL_OUT_OF_RESOURCES : DRIVER(memory)->clReleaseMemObject(memory);
}
#else
#define OK(call) REQUIRE((call) == CL_SUCCESS)
typedef cl_mem (*Create)(cl_context, cl_mem_flags, void *, cl_uint, cl_int *);
extern int refuses_releases;
static cl_platform_id platform;
static cl_context context;

static void *find(const char *name) { return clGetExtensionFunctionAddressForPlatform(platform, name); }
static inline __attribute__((always_inline)) cl_mem buffer(void) { return clCreateBuffer(context, 0, 1000, NULL, NULL); }

SCENE(surface) {
    cl_mem memory = ((Create)find("clCreateFromVA_APIMediaSurfaceINTEL"))(context, 0, NULL, 0, NULL);
    if (!number) OK(clReleaseMemObject(memory));
}

/* With a NUMBER, the last pass releases its buffer twice. A child keeps that buffer alive. */
SCENE(only_asks) {
    REQUIRE(find("clCreateWidgetACME"));
    OK(((cl_int (*)(void))find("clGetWidgetInfoACME"))() || ((cl_int (*)(void))find("clFinalizeCommandBufferKHR"))());
    cl_mem memory = buffer();
    if (number && pass == passes - 1) {
        REQUIRE(clCreateSubBuffer(memory, 0, CL_BUFFER_CREATE_TYPE_REGION, &(cl_buffer_region){0, 100}, NULL));
        OK(clReleaseMemObject(memory));
    }
    OK(clReleaseMemObject(memory));
    if (pass == passes - 1) _exit(0);
}

/* The unknown function's buffer gets the handle of one that was released. */
SCENE(calls_unknown) {
    OK(clReleaseMemObject(buffer()));
    OK(clReleaseMemObject(((Create)find("clCreateWidgetACME"))(context, 0, NULL, 0, NULL)));
    REQUIRE(((double (*)(double, int, int, int, int, int, int, int, float))find("clScaleACME"))(0.5, 1, 2, 3, 4, 5, 6, 7, 0.25) == 14.25);
}

/* Without a NUMBER it tries again. */
SCENE(refused) {
    cl_mem memory = buffer();
    refuses_releases = 1;
    REQUIRE(clReleaseMemObject(memory) != CL_SUCCESS);
    refuses_releases = 0;
    if (!number) OK(clReleaseMemObject(memory));
}

int main(int argc, char **argv) {
    Scene *scene = chosen(argc, argv);
    cl_device_id device;
    OK(clGetPlatformIDs(1, &platform, NULL) || clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    REQUIRE(context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL));
    for (int pass = 0; pass < passes; pass++) scene->pass(pass);
}
#endif
