/* Calls whose arguments the agent must pass on and not trip over. With -DDRIVER, this is the library that gets them. */
#define CL_TARGET_OPENCL_VERSION 120
#include "common.h"

enum { REFUSED = 201 };

#ifdef DRIVER
/* It has the name of a hooked function, and fills every register for floating point. */
int hipMalloc(float a, void *first, double b, float c, double d, float e, double f, float g, double h, size_t second) {
    return a == 1.5f && b == 2.5 && c == 3.5f && d == 4.5 && e == 5.5f && f == 6.5 && g == 7.5f && h == 8.5 &&
           first == (void *)9 && second == 10ul << 40 ? 0 : REFUSED;
}

/* Without a context, a driver refuses these before it follows any pointer. */
int cuArrayCreate_v2(void *out, void *shape) { return REFUSED; }
int cuArray3DCreate_v2(void *out, void *shape) { return REFUSED; }
int cuMemCreate(void *out, size_t bytes, void *properties, size_t flags) { return REFUSED; }
int cuLaunchKernelEx(void *configuration, void *kernel, void *arguments, void *extra) { return REFUSED; }
#else
#include <CL/cl.h>
#include <dlfcn.h>
#include <errno.h>
#include <sys/mman.h>

typedef int Mixed(float, void *, double, float, double, float, double, float, double, size_t);
extern Mixed hipMalloc;
extern int cuArrayCreate_v2(void *, void *), cuArray3DCreate_v2(void *, void *);
extern int cuMemCreate(void *, size_t, void *, size_t), cuLaunchKernelEx(void *, void *, void *, void *);

/* The start of a page that can't be read, and that follows one of zeros. */
static char *wild;

SCENE(floats) {
    Mixed *looked_up = dlsym(RTLD_DEFAULT, "hipMalloc");
    REQUIRE(!hipMalloc(1.5f, (void *)9, 2.5, 3.5f, 4.5, 5.5f, 6.5, 7.5f, 8.5, 10ul << 40));
    REQUIRE(!looked_up(1.5f, (void *)9, 2.5, 3.5f, 4.5, 5.5f, 6.5, 7.5f, 8.5, 10ul << 40));
}

/* Each structure is wholly unreadable, or all but its first word. */
SCENE(cuda) {
    void *out, *bad = wild - pass % 2 * 8;
    REQUIRE(cuArrayCreate_v2(&out, bad) == REFUSED && cuArray3DCreate_v2(&out, bad) == REFUSED);
    REQUIRE(cuMemCreate(&out, 1 << 20, bad, 0) == REFUSED && cuLaunchKernelEx(bad, NULL, NULL, NULL) == REFUSED);
}

/* The loader refuses a null object before it follows any pointer. */
SCENE(opencl) {
    void *bad = wild - pass % 2 * 4;
    cl_int status = 0;
    REQUIRE(!clCreateImage(NULL, 0, bad, bad, NULL, &status) && status == CL_INVALID_CONTEXT);
    REQUIRE(clSetKernelArg(NULL, 0, sizeof(cl_mem), bad) == CL_INVALID_KERNEL);
    REQUIRE(clEnqueueMarkerWithWaitList(NULL, 3, bad, NULL) == CL_INVALID_COMMAND_QUEUE);
    REQUIRE(clEnqueueMarkerWithWaitList(NULL, ~0u, (void *)(wild - 16), NULL) == CL_INVALID_COMMAND_QUEUE);
}

SCENE(exec) {
    char *words[] = {"true", NULL}, *with_wild_entry[] = {"A=1", wild, NULL};
    memset(wild - 16, 'a', 16);
    REQUIRE(execve("/bin/true", words, with_wild_entry) == -1 && errno == EFAULT);
    REQUIRE(execve(wild - 16, words, NULL) == -1 && errno == EFAULT);
}

int main(int argc, char **argv) {
    Scene *scene = chosen(argc, argv);
    size_t page = getpagesize();
    wild = (char *)mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) + page;
    REQUIRE(!mprotect(wild, page, PROT_NONE));
    for (int pass = 0; pass < passes; pass++) scene->pass(pass);
    puts("done");
}
#endif
