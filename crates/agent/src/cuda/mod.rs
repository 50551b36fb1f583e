//! CUDA's driver API, which every runtime and library ends in, and the [`pools`] that frameworks put on top of it.
//!
//! It is reached through exported names, `dlsym` and `cuGetProcAddress`. No hook synchronises or adds work to a
//! stream, since that would break graph capture.

mod memory;
mod objects;
pub mod pools;
mod table;

use crate::hook::{Call, Function, stub};
use crate::os::module::Module;
use leakline_wire::{Event, Handle, Resource};
use std::ffi::CStr;

const CUDA_ERROR_OUT_OF_MEMORY: i32 = 2;
pub const CUDA_ERROR_NOT_INITIALIZED: usize = 3;
/// Handles up to this one name the default streams.
const CU_STREAM_PER_THREAD: usize = 2;

pub fn function_named(name: &CStr) -> Option<&'static Function> {
    function_spelled(&[name.to_bytes()])
}

fn function_spelled(parts: &[&[u8]]) -> Option<&'static Function> {
    let is_it = |function: &&Function| {
        parts.iter().try_fold(function.name.to_bytes(), |rest, part| rest.strip_prefix(*part)) == Some(b"")
    };
    parts[0].starts_with(b"cu").then(|| table::ALL.iter().copied().find(is_it))?
}

/// `cuGetProcAddress`, which takes a name without its version and picks the variant.
fn get_address(call: &mut Call) -> usize {
    const PER_THREAD_DEFAULT_STREAM: usize = 2;
    /// Before this version, pointers and sizes had 32 bits.
    const CUDA_3_2: usize = 3020;
    let status = call.forward();
    let [name, out, _, flags, ..] = call.arguments.0;
    if status as i32 == 0 && name != 0 && out != 0 {
        // SAFETY: the driver has read the name and written the pointer.
        let (name, out) = unsafe { (CStr::from_ptr(name as _).to_bytes(), &mut *(out as *mut usize)) };
        let variants: [&[u8]; 4] = [b"_ptsz", b"_v2_ptsz", b"_v2", b""];
        let mut wanted = variants.iter().skip(if flags & PER_THREAD_DEFAULT_STREAM != 0 { 0 } else { 2 });
        // A function that was never widened, such as `cuMemHostAlloc`, is still asked for by its first version.
        let is_narrow = call.arguments.int(2) < CUDA_3_2
            && (name.starts_with(b"cuMem") || name.starts_with(b"cuArray"))
            && function_spelled(&[name, b"_v2"]).is_some();
        if let Some(function) =
            wanted.find_map(|variant| function_spelled(&[name, variant])).filter(|_| *out != 0 && !is_narrow)
        {
            *out = stub::wrap(function, *out);
        }
    }
    status
}

/// Calls another function of the driver that `call` goes to, unseen by the hooks. Returns whether it succeeded.
fn ask(call: &Call, name: &CStr, [a, b, c]: [usize; 3]) -> bool {
    Module::at(call.real).and_then(|driver| driver.exports().find(name)).is_some_and(|address| {
        // SAFETY: each use gives the function's arguments, of which it takes at most three.
        unsafe { std::mem::transmute::<usize, extern "C" fn(usize, usize, usize) -> i32>(address)(a, b, c) == 0 }
    })
}

/// Where a function has its stream.
#[derive(Clone, Copy)]
enum Stream {
    At(usize),
    /// As `At`, but the null stream is the thread's own.
    PerThread(usize),
}

impl Stream {
    fn value(self, call: &Call) -> usize {
        let (Stream::At(index) | Stream::PerThread(index)) = self;
        self.named(call.arguments.0[index])
    }

    fn named(self, value: usize) -> usize {
        match (self, value) {
            (Stream::At(_), 0) => 1,
            (Stream::PerThread(_), 0) => CU_STREAM_PER_THREAD,
            _ => value,
        }
    }
}

fn stream_handle(value: usize) -> Handle {
    Handle::new(Resource::CudaStream, if value == CU_STREAM_PER_THREAD { 0 } else { value as u64 })
}

/// Makes the call, and records it if it fails for lack of memory.
fn forward(call: &Call, bytes: u64) -> usize {
    let status = call.forward();
    if status as i32 == CUDA_ERROR_OUT_OF_MEMORY {
        call.record(|recorder| recorder.send(Event::OutOfMemory { code: CUDA_ERROR_OUT_OF_MEMORY, bytes }));
    }
    status
}

fn announce(call: &Call, uses: &[(usize, Resource)]) {
    let mut handles = [0; 2];
    handles
        .iter_mut()
        .zip(uses)
        .for_each(|(out, &(index, resource))| *out = Handle::new(resource, call.arguments.0[index] as u64).word());
    call.record(|recorder| recorder.send(Event::Call { handles: &handles[..uses.len()] }));
}

/// A call that only uses objects.
fn plain(call: &mut Call, uses: &[(usize, Resource)]) -> usize {
    announce(call, uses);
    forward(call, 0)
}

fn submitted(call: &Call, stream: usize, launch: bool) -> usize {
    call.record(|recorder| recorder.send(Event::Submit { stream: stream_handle(stream), launch }));
    forward(call, 0)
}

fn launch(call: &mut Call, stream: Stream) -> usize {
    submitted(call, stream.value(call), true)
}

/// `cuLaunchKernelEx`, whose stream follows seven integers in its first argument.
fn launch_configured(call: &mut Call, default: Stream) -> usize {
    // SAFETY: the configuration is null or whole.
    let configuration = unsafe { call.arguments.read::<[usize; 5]>(0) };
    submitted(call, default.named(configuration.map_or(0, |words| words[4])), true)
}

/// A copy or a fill on a stream.
fn transfer(call: &mut Call, stream: Stream) -> usize {
    submitted(call, stream.value(call), false)
}
