/* OpenCL object lifetimes, right and wrong. Usage: device SHAPE PASSES */
#include "rig.h"
#include <pthread.h>

static Rig rig;

static inline __attribute__((always_inline)) cl_mem buffer(size_t bytes) {
    cl_int e;
    cl_mem m = clCreateBuffer(rig.context, CL_MEM_READ_WRITE, bytes, NULL, &e); OK(e);
    return m;
}

FRAME void tidy(int pass) { cl_mem m = buffer(65536); rig_work(&rig); clReleaseMemObject(m); }

FRAME void borrow(cl_mem m) { clRetainMemObject(m); }
FRAME void give_back(cl_mem m) { clReleaseMemObject(m); }
FRAME void use(cl_mem m) { borrow(m); rig_work(&rig); give_back(m); }
FRAME void pin_for_later(cl_mem m) { clRetainMemObject(m); }
FRAME void extra_retain(int pass) {
    cl_mem m = buffer(65536);
    use(m); pin_for_later(m); use(m);
    clReleaseMemObject(m);
}

FRAME void lost_event(int pass) { cl_event done; rig_launch(&rig, NULL, &done); OK(clWaitForEvents(1, &done)); }

FRAME void error_path(int pass) {
    cl_mem m = buffer(100000);
    rig_work(&rig);
    if (pass % 10 != 9) clReleaseMemObject(m);
}

FRAME void killed(int pass) { buffer(4096); rig_work(&rig); if (pass == 149) be_killed(); }

/* The parent is released, but its view keeps all of it alive. */
FRAME void lost_view(int pass) {
    cl_int e; cl_buffer_region part = {0, 1024};
    cl_mem whole = buffer(1 << 20);
    clCreateSubBuffer(whole, CL_MEM_READ_WRITE, CL_BUFFER_CREATE_TYPE_REGION, &part, &e); OK(e);
    rig_work(&rig);
    clReleaseMemObject(whole);
}

FRAME void warm_pool(int pass) { if (pass < 40) buffer(65536); rig_work(&rig); }

FRAME void batches(int pass) {
    static cl_mem held[30];
    held[pass % 30] = buffer(65536);
    rig_work(&rig);
    if (pass % 30 == 29) for (int i = 0; i < 30; i++) clReleaseMemObject(held[i]);
}

/* 500 launches wait behind a user event, then all run. */
FRAME void gated(int pass) {
    cl_int e;
    cl_event gate = clCreateUserEvent(rig.context, &e); OK(e);
    for (int i = 0; i < 500; i++) rig_launch(&rig, gate, NULL);
    OK(clSetUserEventStatus(gate, CL_COMPLETE));
    OK(clFinish(rig.queue));
    clReleaseEvent(gate);
}

/* A long loop that leaks, then a short one that does not. */
FRAME void train(int pass) { buffer(8192); tidy(pass); }
FRAME void evaluate(void) { for (int i = 0; i < 40; i++) rig_work(&rig); }

/* Two threads set arguments on one kernel at once, which OpenCL leaves undefined. */
FRAME void *set_arguments(void *unused) {
    for (int i = 0; i < 200000; i++) clSetKernelArg(rig.kernel, 0, sizeof rig.data, &rig.data);
    return NULL;
}

int main(int argc, char **argv) {
    static const struct { const char *name; void (*pass)(int); } shapes[] = {
        {"tidy", tidy}, {"extra_retain", extra_retain}, {"lost_event", lost_event}, {"error_path", error_path},
        {"killed", killed}, {"lost_view", lost_view}, {"warm_pool", warm_pool}, {"batches", batches}, {"gated", gated},
        {"train", train},
    };
    if (argc != 3) return 64;
    int passes = atoi(argv[2]);
    rig = rig_open();
    if (!strcmp(argv[1], "shared_kernel")) {
        pthread_t a, b;
        pthread_create(&a, NULL, set_arguments, NULL); pthread_create(&b, NULL, set_arguments, NULL);
        pthread_join(a, NULL); pthread_join(b, NULL);
        _Exit(0); /* The driver's own state may be damaged by now. */
    }
    for (size_t s = 0; s < sizeof shapes / sizeof *shapes; s++)
        if (!strcmp(argv[1], shapes[s].name))
            for (int pass = 0; pass < passes; pass++) shapes[s].pass(pass);
    if (!strcmp(argv[1], "train")) evaluate();
    rig_close(&rig);
}
