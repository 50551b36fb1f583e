//! Every function of CUDA's driver API that the agent watches: its name, its number of arguments, and what it does.
//!
//! `cuGetProcAddress` may return a later version than the row that it is given. So the arguments that a row looks
//! at are the same in all versions, and its number of arguments is the largest.

use super::Stream::{At, PerThread};
use super::memory::*;
use super::objects::Life::{Context, Own};
use super::objects::*;
use super::throttle::wait_for_host;
use super::{get_address, launch, launch_configured, plain, transfer};
use crate::hook::function_table;
use leakline_wire::Resource::*;

function_table! {
    first_number: 512,

    exported {
        cuInit 1 => plain(&[]);
        cuGetProcAddress 5 => get_address();
        cuGetProcAddress_v2 5 => get_address();

        cuDevicePrimaryCtxRetain 2 => retain_primary();
        cuDevicePrimaryCtxRelease 1 => release_primary(false);
        cuDevicePrimaryCtxRelease_v2 1 => release_primary(false);
        cuDevicePrimaryCtxReset 1 => release_primary(true);
        cuDevicePrimaryCtxReset_v2 1 => release_primary(true);
        cuCtxCreate_v2 6 => create(CudaContext, Own);
        cuCtxCreate_v3 6 => create(CudaContext, Own);
        cuCtxCreate_v4 6 => create(CudaContext, Own);
        cuCtxDestroy_v2 1 => destroy_context();
        cuCtxAttach 2 => retain(CudaContext);
        cuCtxDetach 1 => detach_context();
        cuCtxSynchronize 1 => plain(&[]);

        cuMemAlloc_v2 2 => allocate(CudaMem);
        cuMemAllocManaged 3 => allocate(CudaMem);
        cuMemAllocPitch_v2 5 => allocate_pitched();
        cuMemFree_v2 1 => destroy(CudaMem);
        cuMemAllocHost_v2 2 => allocate(CudaPinned);
        cuMemHostAlloc 3 => allocate(CudaPinned);
        cuMemFreeHost 1 => destroy(CudaPinned);
        cuMemHostRegister_v2 3 => register();
        cuMemHostUnregister 1 => destroy(CudaRegistered);
        cuMemAllocAsync 3 => allocate_on_stream(At(2));
        cuMemAllocAsync_ptsz 3 => allocate_on_stream(PerThread(2));
        cuMemAllocFromPoolAsync 4 => allocate_on_stream(At(3));
        cuMemAllocFromPoolAsync_ptsz 4 => allocate_on_stream(PerThread(3));
        cuMemFreeAsync 2 => destroy(CudaMem);
        cuMemFreeAsync_ptsz 2 => destroy(CudaMem);
        cuMemPoolCreate 2 => create(CudaMemPool, Own);
        cuMemPoolDestroy 1 => destroy(CudaMemPool);
        cuMemPoolImportFromShareableHandle 4 => import(CudaMemPool);
        cuMemPoolImportPointer 3 => import(CudaMem);
        cuExternalMemoryGetMappedBuffer 3 => import(CudaMem);
        cuMemAddressReserve 5 => plain(&[]);
        cuMemCreate 4 => create_physical();
        cuMemRetainAllocationHandle 2 => retain(CudaPhysical);
        cuMemImportFromShareableHandle 3 => import(CudaPhysical);
        cuMulticastCreate 2 => import(CudaPhysical);
        cuMemRelease 1 => destroy(CudaPhysical);
        cuMemMap 5 => map();
        cuMemUnmap 2 => unmap();
        cuArrayCreate_v2 2 => create_array(2);
        cuArray3DCreate_v2 2 => create_array(3);
        cuMipmappedArrayCreate 3 => create_array(3);
        cuExternalMemoryGetMappedMipmappedArray 3 => import(CudaArray);
        cuArrayDestroy 1 => destroy(CudaArray);
        cuMipmappedArrayDestroy 1 => destroy(CudaArray);

        cuStreamCreate 2 => create(CudaStream, Context);
        cuStreamCreateWithPriority 3 => create(CudaStream, Context);
        cuGreenCtxStreamCreate 4 => create(CudaStream, Own);
        cuStreamDestroy_v2 1 => destroy_stream();
        cuLaunchHostFunc 4 => wait_for_host();
        cuLaunchHostFunc_ptsz 4 => wait_for_host();
        cuLaunchHostFunc_v2 4 => wait_for_host();
        cuLaunchHostFunc_v2_ptsz 4 => wait_for_host();
        cuStreamAddCallback 4 => wait_for_host();
        cuStreamAddCallback_ptsz 4 => wait_for_host();
        cuStreamWaitValue32_v2 4 => wait_for_host();
        cuStreamWaitValue32_v2_ptsz 4 => wait_for_host();
        cuStreamWaitValue64_v2 4 => wait_for_host();
        cuStreamWaitValue64_v2_ptsz 4 => wait_for_host();
        cuStreamSynchronize 1 => plain(&[(0, CudaStream)]);
        cuStreamSynchronize_ptsz 1 => plain(&[(0, CudaStream)]);
        cuStreamWaitEvent 3 => plain(&[(0, CudaStream), (1, CudaEvent)]);
        cuStreamWaitEvent_ptsz 3 => plain(&[(0, CudaStream), (1, CudaEvent)]);
        cuEventCreate 2 => create(CudaEvent, Context);
        cuEventCreateFromEGLSync 3 => create(CudaEvent, Context);
        // Its handle is passed by value, and fills eight words of the stack.
        cuIpcOpenEventHandle 14 => create(CudaEvent, Context);
        cuEventDestroy_v2 1 => destroy(CudaEvent);
        cuEventRecord 2 => plain(&[(0, CudaEvent), (1, CudaStream)]);
        cuEventRecord_ptsz 2 => plain(&[(0, CudaEvent), (1, CudaStream)]);
        cuEventRecordWithFlags 3 => plain(&[(0, CudaEvent), (1, CudaStream)]);
        cuEventRecordWithFlags_ptsz 3 => plain(&[(0, CudaEvent), (1, CudaStream)]);
        cuEventSynchronize 1 => plain(&[(0, CudaEvent)]);

        cuModuleLoad 2 => create(CudaModule, Context);
        cuModuleLoadData 2 => create(CudaModule, Context);
        cuModuleLoadDataEx 5 => create(CudaModule, Context);
        cuModuleLoadFatBinary 2 => create(CudaModule, Context);
        cuModuleUnload 1 => destroy(CudaModule);
        cuLibraryLoadData 8 => create(CudaLibrary, Own);
        cuLibraryLoadFromFile 8 => create(CudaLibrary, Own);
        cuLibraryUnload 1 => destroy(CudaLibrary);

        cuGraphCreate 2 => create(CudaGraph, Own);
        cuGraphClone 2 => create(CudaGraph, Own);
        cuStreamEndCapture 2 => end_capture();
        cuStreamEndCapture_ptsz 2 => end_capture();
        cuGraphDestroy 1 => destroy(CudaGraph);
        cuGraphInstantiate 5 => create(CudaGraphExec, Context);
        cuGraphInstantiate_v2 5 => create(CudaGraphExec, Context);
        cuGraphInstantiateWithFlags 3 => create(CudaGraphExec, Context);
        cuGraphInstantiateWithParams 3 => create(CudaGraphExec, Context);
        cuGraphInstantiateWithParams_ptsz 3 => create(CudaGraphExec, Context);
        cuGraphExecDestroy 1 => destroy(CudaGraphExec);

        cuLaunchKernel 11 => launch(At(8));
        cuLaunchKernel_ptsz 11 => launch(PerThread(8));
        cuLaunchKernelEx 4 => launch_configured(At(0));
        cuLaunchKernelEx_ptsz 4 => launch_configured(PerThread(0));
        cuLaunchCooperativeKernel 10 => launch(At(8));
        cuLaunchCooperativeKernel_ptsz 10 => launch(PerThread(8));
        cuGraphLaunch 2 => launch(At(1));
        cuGraphLaunch_ptsz 2 => launch(PerThread(1));
        cuMemcpyAsync 4 => transfer(At(3));
        cuMemcpyAsync_ptsz 4 => transfer(PerThread(3));
        cuMemcpyHtoDAsync_v2 4 => transfer(At(3));
        cuMemcpyHtoDAsync_v2_ptsz 4 => transfer(PerThread(3));
        cuMemcpyDtoHAsync_v2 4 => transfer(At(3));
        cuMemcpyDtoHAsync_v2_ptsz 4 => transfer(PerThread(3));
        cuMemcpyDtoDAsync_v2 4 => transfer(At(3));
        cuMemcpyDtoDAsync_v2_ptsz 4 => transfer(PerThread(3));
        cuMemsetD8Async 4 => transfer(At(3));
        cuMemsetD8Async_ptsz 4 => transfer(PerThread(3));
        cuMemcpyHtoD_v2 3 => plain(&[]);
        cuMemcpyDtoH_v2 3 => plain(&[]);
    }

    looked_up {}
}
