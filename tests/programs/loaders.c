/* Reaches OpenCL without linking it. Built with AS_PLUGIN, it is a library that does link a loader. */
#define CL_TARGET_OPENCL_VERSION 300
#include "common.h"
#include <CL/cl_icd.h>
#include <dlfcn.h>

static cl_context context;

static void open_context(cl_platform_id platform, cl_api_clGetDeviceIDs devices, cl_api_clCreateContext create) {
    cl_device_id device;
    REQUIRE(devices(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL) == CL_SUCCESS);
    REQUIRE(context = create(NULL, 1, &device, NULL, NULL, NULL));
}

#ifdef AS_PLUGIN
KEPT void plugin_pass(void) {
    cl_platform_id platform;
    if (!context && clGetPlatformIDs(1, &platform, NULL) == CL_SUCCESS) open_context(platform, clGetDeviceIDs, clCreateContext);
    REQUIRE(clCreateBuffer(context, 0, 1000, NULL, NULL));
}
#else
SCENE(by_dlsym) {
    static void *loader;
    if (pass == 0) {
        /* With no loader in the process, asking must find none. */
        REQUIRE(!dlsym(RTLD_DEFAULT, "clGetPlatformIDs") && dlerror());
        cl_platform_id platform;
        REQUIRE(loader = dlopen("libOpenCL.so.1", RTLD_NOW));
        REQUIRE(((cl_api_clGetPlatformIDs)dlsym(loader, "clGetPlatformIDs"))(1, &platform, NULL) == CL_SUCCESS);
        open_context(platform, dlsym(loader, "clGetDeviceIDs"), dlsym(loader, "clCreateContext"));
    }
    REQUIRE(((cl_api_clCreateBuffer)dlsym(loader, "clCreateBuffer"))(context, 0, 1000, NULL, NULL));
}

/* The release is looked up for the first time inside a callback, as libraries that bind lazily do. */
static void *lazy_loader;
static void CL_CALLBACK release_lazily(cl_event event, cl_int status, void *memory) {
    static cl_api_clReleaseMemObject release;
    if (!release) release = dlsym(lazy_loader, "clReleaseMemObject");
    release(memory);
}
#define LAZY(name) ((cl_api_##name)dlsym(lazy_loader, #name))
SCENE(from_callback) {
    cl_platform_id platform;
    if (pass == 0 && (lazy_loader = dlopen("libOpenCL.so.1", RTLD_NOW)) && !LAZY(clGetPlatformIDs)(1, &platform, NULL))
        open_context(platform, LAZY(clGetDeviceIDs), LAZY(clCreateContext));
    cl_event event = LAZY(clCreateUserEvent)(context, NULL);
    LAZY(clSetUserEventStatus)(event, CL_COMPLETE);
    LAZY(clSetEventCallback)(event, CL_COMPLETE, release_lazily, LAZY(clCreateBuffer)(context, 0, 1000, NULL, NULL));
    LAZY(clReleaseEvent)(event);
}

/* Two plugins outside the global scope: one with the system's loader, one with a renamed copy. */
SCENE(two_loaders) {
    static const char *plugins[] = {"./libsystem_plugin.so", "./libbundled_plugin.so"};
    for (int i = 0; i < 2; i++) {
        void *plugin = dlopen(plugins[i], RTLD_LAZY | RTLD_LOCAL);
        REQUIRE(plugin);
        ((void (*)(void))dlsym(plugin, "plugin_pass"))();
    }
}

/* Does what a statically linked loader does: asks the driver, and calls through its table. */
SCENE(built_in_loader) {
    static cl_icd_dispatch *table;
    if (pass == 0) {
        cl_platform_id platform;
        void *(*address)(const char *) = dlsym(dlopen("libpocl.so.2", RTLD_NOW), "clGetExtensionFunctionAddress");
        REQUIRE(((cl_api_clGetPlatformIDs)address("clIcdGetPlatformIDsKHR"))(1, &platform, NULL) == CL_SUCCESS);
        table = *(cl_icd_dispatch **)platform;
        open_context(platform, table->clGetDeviceIDs, table->clCreateContext);
    }
    REQUIRE(table->clCreateBuffer(context, 0, 1000, NULL, NULL));
}

int main(int argc, char **argv) {
    Scene *scene = chosen(argc, argv);
    for (int pass = 0; pass < passes; pass++) scene->pass(pass);
}
#endif
