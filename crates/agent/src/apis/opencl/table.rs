//! Every OpenCL function that the agent watches: its name, its number of arguments, and what it does.

use super::calls::{ObjectArgument, fallible, plain};
use super::commands::{Enqueue, Kind, create_queue, enqueue, finish, wait};
use super::extensions::extension;
use super::kernels::set_argument;
use super::link::link_program;
use super::objects::{
    allocate_shared, clone_kernel, create, create_context, create_many, free_shared, lend, release, retain,
};
use super::size::Size;
use super::throttle::{create_user_event, release_queue, set_user_event};
use super::{OpenCl, dispatch};
use crate::intercept::function_table;
use leakline_wire::Resource::*;

const CONTEXT: &[ObjectArgument] = &[(0, ClContext)];
const PROGRAM: &[ObjectArgument] = &[(0, ClProgram)];
const QUEUE: &[ObjectArgument] = &[(0, ClCommandQueue)];
const MEMORY: &[ObjectArgument] = &[(1, ClMem)];

const PLAIN: Enqueue = Enqueue { keeps: &[], blocking: None, kind: Kind::Plain };
const TRANSFER: Enqueue = Enqueue { keeps: MEMORY, blocking: Some(2), ..PLAIN };
const FILL: Enqueue = Enqueue { keeps: MEMORY, ..PLAIN };
const COPY: Enqueue = Enqueue { keeps: &[(1, ClMem), (2, ClMem)], ..PLAIN };
const MAP: Enqueue = Enqueue { kind: Kind::Map, ..TRANSFER };
const LAUNCH: Enqueue = Enqueue { keeps: &[(1, ClKernel)], kind: Kind::Launch, ..PLAIN };
const SHARED_TRANSFER: Enqueue = Enqueue { blocking: Some(1), ..PLAIN };
const FREE_SHARED: Enqueue = Enqueue { kind: Kind::FreeShared, ..PLAIN };

function_table! {
    api: OpenCl,

    // What loaders export, and so the agent does too.
    exported {
        clGetPlatformIDs 3 => plain(&[]);
        clGetPlatformInfo 5 => plain(&[]);
        clGetDeviceIDs 5 => plain(&[]);
        clGetExtensionFunctionAddress 1 => extension();
        clGetExtensionFunctionAddressForPlatform 2 => extension();

        clCreateSubDevices 5 => create_many(ClDevice, (0, ClDevice));
        clCreateSubDevicesEXT 5 => create_many(ClDevice, (0, ClDevice));
        clRetainDevice 1 => retain(ClDevice);
        clRetainDeviceEXT 1 => retain(ClDevice);
        clReleaseDevice 1 => release((0, ClDevice));
        clReleaseDeviceEXT 1 => release((0, ClDevice));

        clCreateContext 6 => create_context();
        clCreateContextFromType 5 => create_context();
        clRetainContext 1 => retain(ClContext);
        clReleaseContext 1 => release((0, ClContext));

        clCreateCommandQueue 4 => create_queue();
        clCreateCommandQueueWithProperties 4 => create_queue();
        clRetainCommandQueue 1 => retain(ClCommandQueue);
        clReleaseCommandQueue 1 => release_queue();
        clFlush 1 => fallible(QUEUE);
        clFinish 1 => finish();

        clCreateBuffer 5 => create(ClMem, CONTEXT, Size::Bytes(2));
        clCreateBufferWithProperties 6 => create(ClMem, CONTEXT, Size::Bytes(3));
        clCreateSubBuffer 5 => create(ClMem, &[(0, ClMem)], Size::None);
        clCreateImage 6 => create(ClMem, CONTEXT, Size::Image(2));
        clCreateImageWithProperties 7 => create(ClMem, CONTEXT, Size::Image(3));
        clCreateImage2D 8 => create(ClMem, CONTEXT, Size::OldImage(2, 2));
        clCreateImage3D 10 => create(ClMem, CONTEXT, Size::OldImage(2, 3));
        clCreatePipe 6 => create(ClMem, CONTEXT, Size::Pipe(2));
        clCreateFromGLBuffer 4 => create(ClMem, CONTEXT, Size::None);
        clCreateFromGLRenderbuffer 4 => create(ClMem, CONTEXT, Size::None);
        clCreateFromGLTexture 6 => create(ClMem, CONTEXT, Size::None);
        clCreateFromGLTexture2D 6 => create(ClMem, CONTEXT, Size::None);
        clCreateFromGLTexture3D 6 => create(ClMem, CONTEXT, Size::None);
        clCreateFromEGLImageKHR 6 => create(ClMem, CONTEXT, Size::None);
        clRetainMemObject 1 => retain(ClMem);
        clReleaseMemObject 1 => release((0, ClMem));
        clSVMAlloc 4 => allocate_shared();
        clSVMFree 2 => free_shared();

        clCreateSampler 5 => create(ClSampler, CONTEXT, Size::None);
        clCreateSamplerWithProperties 3 => create(ClSampler, CONTEXT, Size::None);
        clRetainSampler 1 => retain(ClSampler);
        clReleaseSampler 1 => release((0, ClSampler));

        clCreateProgramWithSource 5 => create(ClProgram, CONTEXT, Size::None);
        clCreateProgramWithBinary 7 => create(ClProgram, CONTEXT, Size::None);
        clCreateProgramWithBuiltInKernels 5 => create(ClProgram, CONTEXT, Size::None);
        clCreateProgramWithIL 4 => create(ClProgram, CONTEXT, Size::None);
        clLinkProgram 9 => link_program();
        clBuildProgram 6 => fallible(PROGRAM);
        clCompileProgram 9 => fallible(PROGRAM);
        clGetProgramInfo 5 => plain(PROGRAM);
        clRetainProgram 1 => retain(ClProgram);
        clReleaseProgram 1 => release((0, ClProgram));

        clCreateKernel 3 => create(ClKernel, PROGRAM, Size::None);
        clCreateKernelsInProgram 4 => create_many(ClKernel, (0, ClProgram));
        clCloneKernel 2 => clone_kernel();
        clRetainKernel 1 => retain(ClKernel);
        clReleaseKernel 1 => release((0, ClKernel));
        clSetKernelArg 4 => set_argument(true);
        clSetKernelArgSVMPointer 3 => set_argument(false);

        clCreateUserEvent 2 => create_user_event();
        clCreateEventFromGLsyncKHR 3 => create(ClEvent, CONTEXT, Size::None);
        clCreateEventFromEGLSyncKHR 4 => create(ClEvent, CONTEXT, Size::None);
        clSetUserEventStatus 2 => set_user_event();
        clSetEventCallback 4 => lend(ClEvent);
        clGetEventProfilingInfo 5 => plain(&[(0, ClEvent)]);
        clWaitForEvents 2 => wait();
        clRetainEvent 1 => retain(ClEvent);
        clReleaseEvent 1 => release((0, ClEvent));

        clEnqueueReadBuffer 9 => enqueue(TRANSFER);
        clEnqueueWriteBuffer 9 => enqueue(TRANSFER);
        clEnqueueReadBufferRect 14 => enqueue(TRANSFER);
        clEnqueueWriteBufferRect 14 => enqueue(TRANSFER);
        clEnqueueReadImage 11 => enqueue(TRANSFER);
        clEnqueueWriteImage 11 => enqueue(TRANSFER);
        clEnqueueFillBuffer 9 => enqueue(FILL);
        clEnqueueFillImage 8 => enqueue(FILL);
        clEnqueueCopyBuffer 9 => enqueue(COPY);
        clEnqueueCopyBufferRect 13 => enqueue(COPY);
        clEnqueueCopyImage 9 => enqueue(COPY);
        clEnqueueCopyImageToBuffer 9 => enqueue(COPY);
        clEnqueueCopyBufferToImage 9 => enqueue(COPY);
        clEnqueueMapBuffer 10 => enqueue(MAP);
        clEnqueueMapImage 12 => enqueue(MAP);
        clEnqueueUnmapMemObject 6 => enqueue(Enqueue { kind: Kind::Unmap, ..FILL });
        clEnqueueMigrateMemObjects 7 => enqueue(PLAIN);
        clEnqueueNDRangeKernel 9 => enqueue(LAUNCH);
        clEnqueueTask 5 => enqueue(LAUNCH);
        clEnqueueNativeKernel 10 => enqueue(Enqueue { keeps: &[], ..LAUNCH });
        clEnqueueMarker 2 => enqueue(Enqueue { kind: Kind::OldMarker, ..PLAIN });
        clEnqueueMarkerWithWaitList 4 => enqueue(PLAIN);
        clEnqueueBarrierWithWaitList 4 => enqueue(PLAIN);
        clEnqueueBarrier 1 => fallible(QUEUE);
        clEnqueueWaitForEvents 3 => fallible(QUEUE);
        clEnqueueSVMFree 8 => enqueue(FREE_SHARED);
        clEnqueueSVMMemcpy 8 => enqueue(SHARED_TRANSFER);
        clEnqueueSVMMemFill 8 => enqueue(PLAIN);
        clEnqueueSVMMap 8 => enqueue(SHARED_TRANSFER);
        clEnqueueSVMUnmap 5 => enqueue(PLAIN);
        clEnqueueSVMMigrateMem 8 => enqueue(PLAIN);
        clEnqueueAcquireGLObjects 6 => enqueue(PLAIN);
        clEnqueueReleaseGLObjects 6 => enqueue(PLAIN);
        clEnqueueAcquireEGLObjectsKHR 6 => enqueue(PLAIN);
        clEnqueueReleaseEGLObjectsKHR 6 => enqueue(PLAIN);
    }

    // What a program gets only by asking for an address.
    looked_up {
        clIcdGetPlatformIDsKHR 3 => dispatch::list_platforms();
        clCreateProgramWithILKHR 4 => create(ClProgram, CONTEXT, Size::None);
        clCreateCommandQueueWithPropertiesKHR 4 => create_queue();
        clCreateBufferWithPropertiesINTEL 6 => create(ClMem, CONTEXT, Size::Bytes(3));
        clCreateBufferNV 6 => create(ClMem, CONTEXT, Size::Bytes(3));
        clImportMemoryARM 6 => create(ClMem, CONTEXT, Size::None);
        clEnqueueMigrateMemObjectEXT 7 => enqueue(PLAIN);
        clEnqueueAcquireExternalMemObjectsKHR 6 => enqueue(PLAIN);
        clEnqueueReleaseExternalMemObjectsKHR 6 => enqueue(PLAIN);
        clEnqueueGenerateMipmapIMG 9 => enqueue(COPY);
        clEnqueueReadHostPipeINTEL 9 => enqueue(Enqueue { blocking: Some(3), ..PLAIN });
        clEnqueueWriteHostPipeINTEL 9 => enqueue(Enqueue { blocking: Some(3), ..PLAIN });
        clSetKernelArgDevicePointerEXT 3 => set_argument(false);

        clCreateFromVA_APIMediaSurfaceINTEL 5 => create(ClMem, CONTEXT, Size::None);
        clCreateFromD3D10BufferKHR 4 => create(ClMem, CONTEXT, Size::None);
        clCreateFromD3D10Texture2DKHR 5 => create(ClMem, CONTEXT, Size::None);
        clCreateFromD3D10Texture3DKHR 5 => create(ClMem, CONTEXT, Size::None);
        clCreateFromD3D11BufferKHR 4 => create(ClMem, CONTEXT, Size::None);
        clCreateFromD3D11Texture2DKHR 5 => create(ClMem, CONTEXT, Size::None);
        clCreateFromD3D11Texture3DKHR 5 => create(ClMem, CONTEXT, Size::None);
        clCreateFromDX9MediaSurfaceINTEL 6 => create(ClMem, CONTEXT, Size::None);
        clCreateFromDX9MediaSurfaceKHR 6 => create(ClMem, CONTEXT, Size::None);
        clEnqueueAcquireVA_APIMediaSurfacesINTEL 6 => enqueue(PLAIN);
        clEnqueueReleaseVA_APIMediaSurfacesINTEL 6 => enqueue(PLAIN);
        clEnqueueAcquireGrallocObjectsIMG 6 => enqueue(PLAIN);
        clEnqueueReleaseGrallocObjectsIMG 6 => enqueue(PLAIN);
        clEnqueueAcquireD3D10ObjectsKHR 6 => enqueue(PLAIN);
        clEnqueueReleaseD3D10ObjectsKHR 6 => enqueue(PLAIN);
        clEnqueueAcquireD3D11ObjectsKHR 6 => enqueue(PLAIN);
        clEnqueueReleaseD3D11ObjectsKHR 6 => enqueue(PLAIN);
        clEnqueueAcquireDX9MediaSurfacesKHR 6 => enqueue(PLAIN);
        clEnqueueReleaseDX9MediaSurfacesKHR 6 => enqueue(PLAIN);
        clEnqueueAcquireDX9ObjectsINTEL 6 => enqueue(PLAIN);
        clEnqueueReleaseDX9ObjectsINTEL 6 => enqueue(PLAIN);

        clCreateAcceleratorINTEL 5 => create(ClAccelerator, CONTEXT, Size::None);
        clRetainAcceleratorINTEL 1 => retain(ClAccelerator);
        clReleaseAcceleratorINTEL 1 => release((0, ClAccelerator));

        clSVMAllocWithPropertiesKHR 5 => create(ClSvm, CONTEXT, Size::Bytes(3));
        clSVMFreeWithPropertiesKHR 4 => release((3, ClSvm));
        clSVMAllocARM 4 => allocate_shared();
        clSVMFreeARM 2 => free_shared();
        clSetKernelArgSVMPointerARM 3 => set_argument(false);
        clEnqueueSVMFreeARM 8 => enqueue(FREE_SHARED);
        clEnqueueSVMMemcpyARM 8 => enqueue(SHARED_TRANSFER);
        clEnqueueSVMMemFillARM 8 => enqueue(PLAIN);
        clEnqueueSVMMapARM 8 => enqueue(SHARED_TRANSFER);
        clEnqueueSVMUnmapARM 5 => enqueue(PLAIN);

        clCreateCommandBufferKHR 4 => create(ClCommandBuffer, &[], Size::None);
        clRemapCommandBufferKHR 8 => create(ClCommandBuffer, &[], Size::None);
        clRetainCommandBufferKHR 1 => retain(ClCommandBuffer);
        clReleaseCommandBufferKHR 1 => release((0, ClCommandBuffer));
        clEnqueueCommandBufferKHR 6 => enqueue(Enqueue { keeps: &[(2, ClCommandBuffer)], kind: Kind::CommandBuffer, ..PLAIN });

        clCreateSemaphoreWithPropertiesKHR 3 => create(ClSemaphore, CONTEXT, Size::None);
        clRetainSemaphoreKHR 1 => retain(ClSemaphore);
        clReleaseSemaphoreKHR 1 => release((0, ClSemaphore));
        clEnqueueWaitSemaphoresKHR 7 => enqueue(PLAIN);
        clEnqueueSignalSemaphoresKHR 7 => enqueue(PLAIN);

        clHostMemAllocINTEL 5 => create(ClSvm, CONTEXT, Size::Bytes(2));
        clDeviceMemAllocINTEL 6 => create(ClSvm, CONTEXT, Size::Bytes(3));
        clSharedMemAllocINTEL 6 => create(ClSvm, CONTEXT, Size::Bytes(3));
        clMemFreeINTEL 2 => release((1, ClSvm));
        clMemBlockingFreeINTEL 2 => release((1, ClSvm));
        clSetKernelArgMemPointerINTEL 3 => set_argument(false);
        clEnqueueMemFillINTEL 8 => enqueue(PLAIN);
        clEnqueueMemsetINTEL 7 => enqueue(PLAIN);
        clEnqueueMemcpyINTEL 8 => enqueue(SHARED_TRANSFER);
        clEnqueueMemAdviseINTEL 7 => enqueue(PLAIN);
        clEnqueueMigrateMemINTEL 7 => enqueue(PLAIN);
    }
}
