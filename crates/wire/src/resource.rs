//! The kinds of thing that a program can hold.

macro_rules! resources {
    ($($(#[$doc:meta])* $variant:ident $name:literal,)*) => {
        /// A kind of thing that a program can hold.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        #[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
        #[repr(u8)]
        pub enum Resource {
            $($(#[$doc])* #[cfg_attr(feature = "serde", serde(rename = $name))] $variant,)*
        }

        impl Resource {
            /// Every resource, in the order of its number on the wire.
            pub const ALL: &[Resource] = &[$(Resource::$variant,)*];

            /// The name used in recordings and reports.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Resource::$variant => $name,)*
                }
            }
        }
    };
}

resources! {
    /// Blocks from the malloc family.
    Heap "heap",
    /// Anonymous memory mappings.
    Mmap "mmap",
    /// Calls to a device API. They hold nothing, and serve as clocks.
    Call "call",
    /// The program's marks for the end of a pass, one site for each phase. They hold nothing.
    Mark "mark",
    /// Blocks that a pool of the program's has declared.
    Pool "pool",
    /// OpenCL buffers, sub-buffers, images and pipes.
    ClMem "cl_mem",
    /// OpenCL shared virtual memory, and Intel's unified shared memory.
    ClSvm "cl_svm",
    /// Regions of a `cl_mem` that are mapped to the host.
    ClMapping "cl_mapping",
    /// OpenCL events.
    ClEvent "cl_event",
    /// OpenCL kernels.
    ClKernel "cl_kernel",
    /// OpenCL programs.
    ClProgram "cl_program",
    /// OpenCL samplers.
    ClSampler "cl_sampler",
    /// OpenCL contexts.
    ClContext "cl_context",
    /// OpenCL command queues.
    ClCommandQueue "cl_command_queue",
    /// OpenCL sub-devices.
    ClDevice "cl_device",
    /// Command buffers of `cl_khr_command_buffer`.
    ClCommandBuffer "cl_command_buffer",
    /// Semaphores of `cl_khr_semaphore`.
    ClSemaphore "cl_semaphore",
    /// OpenCL commands that have been enqueued and have not finished.
    ClCommand "cl_command",
    /// CUDA device, pitched, managed and stream-ordered memory, and the tensors and arrays in a framework's pool.
    CudaMem "cuda_mem",
    /// Page-locked host memory from CUDA.
    CudaPinned "cuda_pinned",
    /// Host memory that is registered with CUDA.
    CudaRegistered "cuda_registered",
    /// Memory from `cuMemCreate`.
    CudaPhysical "cuda_physical",
    /// Ranges from `cuMemMap`.
    CudaMapping "cuda_mapping",
    /// CUDA arrays, with or without mipmaps.
    CudaArray "cuda_array",
    /// Pools for stream-ordered memory.
    CudaMemPool "cuda_mem_pool",
    /// CUDA streams.
    CudaStream "cuda_stream",
    /// CUDA events.
    CudaEvent "cuda_event",
    /// CUDA modules.
    CudaModule "cuda_module",
    /// CUDA libraries.
    CudaLibrary "cuda_library",
    /// CUDA graphs.
    CudaGraph "cuda_graph",
    /// Executable CUDA graphs.
    CudaGraphExec "cuda_graph_exec",
    /// CUDA contexts, other than primary ones.
    CudaContext "cuda_context",
    /// Mappings of files and of named shared memory, and System V segments.
    FileMapping "file_mapping",
    /// Open file descriptors. They have no size.
    Descriptor "descriptor",
    /// Threads that are running, or have ended and were neither joined nor detached. They have no size.
    Thread "thread",
    /// Accelerators of Intel's OpenCL extension.
    ClAccelerator "cl_accelerator",
    /// Launches, copies and fills that are on a CUDA stream and have not finished.
    CudaCommand "cuda_command",
    /// CUDA's texture objects and texture references.
    CudaTexture "cuda_texture",
    /// CUDA's surface objects.
    CudaSurface "cuda_surface",
    /// Linkers from `cuLinkCreate`.
    CudaLinker "cuda_linker",
    /// CUDA's green contexts.
    CudaGreenContext "cuda_green_context",
    /// Addresses from `cuMemAddressReserve`.
    CudaAddressRange "cuda_address_range",
    /// Another process's device memory, opened through CUDA's IPC.
    CudaIpcMem "cuda_ipc_mem",
    /// Another API's memory that was imported into CUDA.
    CudaExternalMemory "cuda_external_memory",
    /// Another API's semaphores that were imported into CUDA.
    CudaExternalSemaphore "cuda_external_semaphore",
    /// Buffers and images of OpenGL, EGL or VDPAU that are registered with CUDA.
    CudaGraphicsResource "cuda_graphics_resource",
}

impl Resource {
    /// Whether the process has it from the system or an allocator, as opposed to a device API.
    pub const fn is_host(self) -> bool {
        self.is_host_memory() || matches!(self, Resource::Descriptor | Resource::Thread)
    }

    /// Whether it is plain memory of the process.
    pub const fn is_host_memory(self) -> bool {
        matches!(self, Resource::Heap | Resource::Mmap | Resource::Pool | Resource::FileMapping)
    }

    /// Whether it is an object of a device API.
    pub const fn is_device_object(self) -> bool {
        !self.is_host() && !matches!(self, Resource::Call | Resource::Mark)
    }

    /// Whether it is work that waits on a queue or a stream.
    pub const fn is_command(self) -> bool {
        matches!(self, Resource::ClCommand | Resource::CudaCommand)
    }

    /// Whether its handles are small numbers, which can't be told from other data in the program's memory.
    pub const fn is_numbered(self) -> bool {
        matches!(self, Resource::CudaTexture | Resource::CudaSurface)
    }

    /// Whether its bytes lie on a device.
    pub const fn is_device_memory(self) -> bool {
        matches!(
            self,
            Resource::ClMem | Resource::ClSvm | Resource::CudaMem | Resource::CudaPhysical | Resource::CudaArray
        )
    }
}

/// A device object's handle together with its resource, since handles of different kinds can be equal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Handle(pub(crate) u64);

impl Handle {
    /// No object.
    pub const NONE: Handle = Handle(0);
    const VALUE_BITS: u32 = 56;

    /// Tags the handle that the API knows. A null handle is [`Handle::NONE`].
    pub const fn new(resource: Resource, value: u64) -> Handle {
        if value == 0 {
            return Handle::NONE;
        }
        Handle((resource as u64) << Self::VALUE_BITS | value & ((1 << Self::VALUE_BITS) - 1))
    }

    /// Reads back [`Handle::word`].
    pub const fn from_word(word: u64) -> Handle {
        Handle(word)
    }

    /// The form in which lists of handles travel.
    pub const fn word(self) -> u64 {
        self.0
    }

    /// The handle as the API knows it.
    pub const fn value(self) -> u64 {
        self.0 & ((1 << Self::VALUE_BITS) - 1)
    }

    /// What kind of object this names, if any.
    pub fn resource(self) -> Option<Resource> {
        Resource::ALL.get((self.0 >> Self::VALUE_BITS) as usize).copied().filter(|_| self != Handle::NONE)
    }
}
