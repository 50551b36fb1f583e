//! What can't be seen on a device, and streams that threads share.

use crate::{Doubt, SharedStream};
use leakline_recording::{FrameId, FrameKind, Process, Recording, Resource};

/// Frameworks whose pools can't be seen through: a part of a module's path, their name, and the setting that helps.
const OPAQUE_POOLS: &[(&str, &str, &str)] = &[
    ("xla_cuda", "JAX", "XLA_PYTHON_CLIENT_ALLOCATOR=platform"),
    ("jaxlib", "JAX", "XLA_PYTHON_CLIENT_ALLOCATOR=platform"),
    ("libtensorflow", "TensorFlow", "TF_GPU_ALLOCATOR=cuda_malloc_async"),
    (
        "onnxruntime_providers_cuda",
        "ONNX Runtime",
        "its session option session.use_env_allocators with an allocator that is no arena",
    ),
    ("librmm", "RMM", "rmm.reinitialize(pool_allocator=False)"),
];
const LARGE_BYTES: u64 = 16 << 20;

/// `passes` is the length of the process's main loop.
pub fn blind_spots(recording: &Recording, process: &Process, passes: u64) -> Option<Doubt> {
    let frame = |&id: &FrameId| &recording.frames[id as usize];
    let module = |id: &FrameId| frame(id).module.map(|module| &recording.modules[module as usize]);
    if !process.sites.iter().any(|site| {
        site.stack.first().is_some_and(|id| frame(id).kind == FrameKind::Api) && site.resource == Resource::Call
    }) {
        let is_in = |id: &FrameId, start: &str| module(id).is_some_and(|module| module.name().starts_with(start));
        recording.modules.iter().find(|module| module.name().starts_with("libcuda.so"))?;
        // Merely loading the driver runs its constructors.
        let ran = |stack: &[FrameId]| {
            stack.iter().any(|id| is_in(id, "libcuda.so"))
                && !stack.iter().any(|id| is_in(id, "ld-linux") || frame(id).function.as_deref() == Some("exit"))
        };
        return process.sites.iter().any(|site| ran(&site.stack)).then(|| Doubt {
            why: "CUDA ran, yet none of its calls passed the hooks".into(),
            advice: "The program reaches the driver in a way that a preloaded library can't see, such as RTLD_DEEPBIND or dlvsym.".into(),
        });
    }
    OPAQUE_POOLS.iter().find_map(|(part, name, setting)| {
        let is_theirs = |id: &FrameId| module(id).is_some_and(|module| module.path.contains(part));
        let sites =
            || process.sites.iter().filter(|site| site.resource.is_device_memory() && site.stack.iter().any(is_theirs));
        // A pool takes much, seldom.
        let is_pooled = sites().any(|site| site.peak.bytes >= LARGE_BYTES)
            && sites().map(|site| site.hits()).fold(0, u64::saturating_add) < passes.max(20) / 2;
        is_pooled.then(|| Doubt {
            why: format!("{name} keeps its arrays in a pool that can't be seen through"),
            advice: format!("Run again with {setting}."),
        })
    })
}

/// The pair of stacks that took turns most often. A framework's own thread, such as PyTorch's for gradients, is
/// meant to share its caller's stream, and is of interest only after a crash.
pub fn shared_stream(process: &Process, plumbing: &[bool], crashed: bool) -> Option<SharedStream> {
    let is_users = |stack: &Vec<FrameId>| stack.iter().any(|&id| !plumbing[id as usize]);
    let telling = process.shared_streams.iter().filter(|shared| crashed || shared.stacks.iter().all(is_users));
    telling.max_by_key(|shared| shared.turns).cloned()
}
