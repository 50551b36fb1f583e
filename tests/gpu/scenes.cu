// CUDA objects on a real GPU, used well and badly.
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <cublas_v2.h>
#include <cuda.h>
#include <cufft.h>
#include <thread>

#define OK(call) do { if (int status = (call)) { fprintf(stderr, "line %d: %d\n", __LINE__, status); exit(70); } } while (0)
#define KEPT __attribute__((noinline))

__global__ void nothing() {}
static cudaStream_t stream;
static void *p;

KEPT void lose_managed() { OK(cudaMallocManaged(&p, 30000)); }
KEPT void lose_pinned() { OK(cudaMallocHost(&p, 20000)); }
KEPT void lose_pitched() { size_t pitch; OK(cudaMallocPitch(&p, &pitch, 512, 100)); }
KEPT void lose_registered() { static char all[400 << 12]; static int used; OK(cudaHostRegister(all + 8192 * used++, 4096, 0)); }
KEPT void lose_array() { cudaArray_t array; auto format = cudaCreateChannelDesc<float4>(); OK(cudaMallocArray(&array, &format, 32, 16)); }
KEPT void lose_graph() { cudaGraph_t graph; OK(cudaGraphCreate(&graph, 0)); }
KEPT void lose_mapping() {
    CUmemAllocationProp where = {CU_MEM_ALLOCATION_TYPE_PINNED, CU_MEM_HANDLE_TYPE_NONE, {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
    CUmemGenericAllocationHandle memory; CUdeviceptr address;
    OK(cuMemCreate(&memory, 2 << 20, &where, 0)); OK(cuMemAddressReserve(&address, 2 << 20, 0, 0, 0));
    OK(cuMemMap(address, 2 << 20, 0, memory, 0)); OK(cuMemRelease(memory));
}
KEPT void lose_blas() { cublasHandle_t handle; OK(cublasCreate(&handle)); }
KEPT void lose_fft() { cufftHandle plan; OK(cufftPlan1d(&plan, 1 << 16, CUFFT_C2C, 4)); }
KEPT void tidy_blas() { cublasHandle_t handle; OK(cublasCreate(&handle)); OK(cublasDestroy(handle)); }
KEPT void reset() { OK(cudaMalloc(&p, 1 << 20)); OK(cudaDeviceReset()); OK(cudaStreamCreate(&stream)); }
KEPT void free_twice() { OK(cudaMalloc(&p, 256)); OK(cudaFree(p)); cudaFree(p); cudaGetLastError(); }
KEPT void run_out() { if (cudaMalloc(&p, 4ul << 30)) exit(0); }
__global__ void slow(volatile int *done) { for (long start = clock64(); clock64() - start < 100000;) {} *done += 1; __threadfence_system(); }
// Prints the most launches that were unfinished at once.
KEPT void flood() {
    volatile int *done;
    int deepest = 0;
    OK(cudaMallocHost((void **)&done, sizeof *done));
    *done = 0;
    for (int launched = 1; launched <= 2000; launched++) {
        slow<<<1, 1, 0, stream>>>(done);
        deepest = std::max(deepest, launched - *done);
    }
    OK(cudaStreamSynchronize(stream));
    printf("%d %d\n", *done, deepest);
}
KEPT void gated() {
    static volatile bool open;
    OK(cudaLaunchHostFunc(stream, [](void *) { while (!open) std::this_thread::yield(); }, nullptr));
    for (int i = 0; i < 100; i++) nothing<<<1, 1, 0, stream>>>();
    open = true;
    OK(cudaStreamSynchronize(stream));
}
KEPT void time_launches() {
    const int count = 300000;
    auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < count; i++) nothing<<<1, 1, 0, stream>>>();
    OK(cudaStreamSynchronize(stream));
    printf("seconds %g\n", std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / count);
}

int main(int, char **argv) {
#define SCENE(name) {#name, name}
    struct { const char *name; void (*pass)(); } scenes[] = {
        SCENE(lose_managed), SCENE(lose_pinned), SCENE(lose_pitched), SCENE(lose_registered), SCENE(lose_array), SCENE(lose_graph), SCENE(lose_mapping),
        SCENE(lose_blas), SCENE(lose_fft), SCENE(tidy_blas), SCENE(reset), SCENE(free_twice), SCENE(run_out), SCENE(time_launches),
        SCENE(flood), SCENE(gated),
    };
    OK(cudaStreamCreate(&stream));
    for (auto scene : scenes)
        for (int pass = 0; !strcmp(scene.name, argv[1]) && pass < atoi(argv[2]); pass++) {
            nothing<<<1, 1, 0, stream>>>();
            OK(cudaStreamSynchronize(stream));
            scene.pass();
        }
}
