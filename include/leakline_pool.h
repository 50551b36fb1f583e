/* leakline-pool for C99 and C++: a stream-ordered memory pool and a submission window, for CUDA, OpenCL and the host.
 *
 * Link libleakline_pool.so or libleakline_pool.a. Any thread may call any function. Destroy each object exactly once,
 * in any order: a pool lasts for as long as its streams and blocks do. Destroying NULL does nothing. A function that
 * fails leaves its `out` alone. Handles of the drivers are passed as uintptr_t. docs/pool.md is the manual.
 *
 * SPDX-License-Identifier: MIT
 */
#ifndef LEAKLINE_POOL_H
#define LEAKLINE_POOL_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum {
    LLPOOL_OK = 0,
    LLPOOL_OVER_BUDGET = 1,   /* The pool's budget has no room. */
    LLPOOL_OUT_OF_MEMORY = 2, /* The device has none. */
    LLPOOL_UNAVAILABLE = 3,   /* There is no such driver or device. */
    LLPOOL_DRIVER_ERROR = 4,  /* A call to the driver failed, or work in it did. */
    LLPOOL_INVALID = 5,       /* An argument is null, or can't be used. */
    LLPOOL_ABANDONED = 6,     /* A gate was destroyed unopened. */
    LLPOOL_PANICKED = 7,      /* A bug in the library. */
    LLPOOL_JOB_FAILED = 8,    /* A window's launcher or gate failed. */
    LLPOOL_TIMED_OUT = 9      /* A window's jobs are still going. */
} llpool_status;

/* The name of a status, such as "LLPOOL_OVER_BUDGET". */
const char *llpool_status_name(llpool_status status);

/* What went wrong in this thread's last failed call. It is valid until the next one. */
const char *llpool_last_error(void);

typedef struct llpool llpool;
typedef struct llpool_stream llpool_stream;
typedef struct llpool_block llpool_block;
typedef struct llpool_fence llpool_fence;
typedef struct llpool_gate llpool_gate;
typedef struct llpool_window llpool_window;

/* ---- Pools ---- */

/* A field of 0, or no config at all, gives the default: no budget, and chunks of 8 MiB. */
typedef struct {
    size_t budget_bytes, chunk_bytes;
} llpool_config;

typedef struct {
    size_t reserved_bytes, in_use_bytes, cached_bytes, free_bytes, peak_reserved_bytes, blocks, chunks;
    uint64_t allocations, warm_allocations, recycled;
} llpool_stats;

llpool_status llpool_create_host(const llpool_config *config, llpool **out);
/* In the primary context of the device. */
llpool_status llpool_create_cuda(int device, const llpool_config *config, llpool **out);
/* In the program's cl_context, which is retained, for one of its cl_device_ids. */
llpool_status llpool_create_opencl(uintptr_t context, uintptr_t device, const llpool_config *config, llpool **out);
void llpool_destroy(llpool *pool);

/* Releases idle chunks until at most keep_bytes are reserved. It does not wait for work. */
llpool_status llpool_trim(llpool *pool, size_t keep_bytes);
llpool_status llpool_get_stats(const llpool *pool, llpool_stats *out);

/* ---- Streams ---- */

llpool_status llpool_stream_create(llpool *pool, llpool_stream **out);
/* A cl_command_queue must be in order, and is retained. A CUstream must outlast the result and its blocks. */
llpool_status llpool_stream_adopt(llpool *pool, uintptr_t stream, llpool_stream **out);
/* The CUstream or cl_command_queue, or 0 for a host stream. */
uintptr_t llpool_stream_handle(const llpool_stream *stream);
/* Enqueues work(argument) on a host stream. */
llpool_status llpool_stream_enqueue(llpool_stream *stream, void (*work)(void *), void *argument);
llpool_status llpool_stream_synchronize(llpool_stream *stream);
void llpool_stream_destroy(llpool_stream *stream);

/* ---- Blocks ---- */

/* With no room, wait_ms is how long to wait for work to finish and for blocks to be freed, or one of these. */
#define LLPOOL_WAIT_NEVER 0
#define LLPOOL_WAIT_FOREVER (-1)
#define LLPOOL_WAIT_FOR_STREAMS (-2) /* Only for the work on blocks that are already freed. */

llpool_status llpool_alloc(llpool_stream *stream, size_t bytes, int64_t wait_ms, llpool_block **out);
/* The CUdeviceptr, cl_mem or host address. */
uintptr_t llpool_block_handle(const llpool_block *block);
/* Call it before enqueueing work that uses the block on another stream, and from one thread at a time for a block. */
llpool_status llpool_block_use_on(llpool_block *block, llpool_stream *stream);
/* Call it as soon as the work that uses the block is enqueued. */
void llpool_free(llpool_block *block);

/* ---- Fences: what a job can be gated on ---- */

/* Done when the work enqueued so far is. */
llpool_status llpool_fence_from_stream(llpool_stream *stream, llpool_fence **out);
/* A cl_event is retained. A CUevent must be recorded, and must outlast the jobs that are gated on it. */
llpool_status llpool_fence_from_event(llpool *pool, uintptr_t event, llpool_fence **out);
/* Done when the gate is opened. */
llpool_status llpool_fence_from_gate(const llpool_gate *gate, llpool_fence **out);
/* Jobs that are gated on it stay so. */
void llpool_fence_destroy(llpool_fence *fence);

llpool_status llpool_gate_create(llpool_gate **out);
llpool_status llpool_gate_open(llpool_gate *gate);
/* If it was never opened, its fences fail. */
void llpool_gate_destroy(llpool_gate *gate);

/* ---- Windows ---- */

/* Enqueues one job's work on the stream, and returns 0. Anything else stops the window. It runs on the window's thread,
 * and must not destroy the stream that it is given, or wait for its own window. */
typedef int (*llpool_launcher)(void *context, llpool_stream *stream, uintptr_t job);

typedef struct {
    uint64_t submitted, launched, completed;
} llpool_progress;

llpool_status llpool_window_create(llpool_stream *stream, size_t max_in_flight, llpool_launcher launcher, void *context,
                                   llpool_window **out);
/* Never blocks. The gate may be NULL. Jobs are launched in the order of submission. */
llpool_status llpool_window_submit(llpool_window *window, const llpool_fence *gate, uintptr_t job);
/* Waits for the jobs submitted so far, or gives the window's failure. A negative timeout is none. */
llpool_status llpool_window_finish(llpool_window *window, int64_t timeout_ms);
llpool_status llpool_window_get_progress(const llpool_window *window, llpool_progress *out);
/* Discards the jobs that are not launched, and waits for those that are. */
void llpool_window_destroy(llpool_window *window);

/* ---- For torch.cuda.memory.CUDAPluggableAllocator: one pool for each device ---- */

/* With no room, it says why on stderr and gives NULL. */
void *llpool_torch_alloc(size_t bytes, int device, void *stream);
void llpool_torch_free(void *address, size_t bytes, int device, void *stream);
void llpool_torch_record_stream(void *address, void *stream);
/* Waits for the streams' work, and releases every idle chunk. */
void llpool_torch_empty_cache(void);
/* Only before the device's first allocation. */
llpool_status llpool_torch_configure(int device, const llpool_config *config);
llpool_status llpool_torch_get_stats(int device, llpool_stats *out);

#ifdef __cplusplus
}
#endif

#endif
