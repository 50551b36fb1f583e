//! CUDA's driver API, which every runtime and library ends in, and the [`pools`] that frameworks put on top of it.
//!
//! It is reached through exported names, `dlsym` and `cuGetProcAddress`. No hook synchronises, since that would break
//! graph capture. All that the agent puts on a stream are [`probes`], and never on one that is being captured.

mod arrays;
mod backlog;
mod contexts;
mod graphs;
mod lookup;
mod memory;
mod objects;
pub mod pools;
mod probes;
mod streams;
mod table;
mod throttle;

pub use backlog::Streams;
pub use lookup::function_named;

use crate::hook::Call;
use crate::os::module::Module;
use leakline_wire::{Event, Handle, Resource};
use std::ffi::CStr;

const CUDA_ERROR_OUT_OF_MEMORY: i32 = 2;
pub const CUDA_ERROR_NOT_INITIALIZED: usize = 3;
/// The handles of the default streams.
const CU_STREAM_LEGACY: usize = 1;
const CU_STREAM_PER_THREAD: usize = 2;

/// Calls another function of the driver that `call` goes to, unseen by the hooks. Returns whether it succeeded.
fn ask<const N: usize>(call: &Call, name: &CStr, arguments: [usize; N]) -> bool {
    status_of(call, name, arguments) == Some(0)
}

fn status_of<const N: usize>(call: &Call, name: &CStr, arguments: [usize; N]) -> Option<i32> {
    type Function = extern "C" fn(usize, usize, usize, usize) -> i32;
    let [a, b, c, d] = std::array::from_fn(|index| arguments.get(index).copied().unwrap_or(0));
    let address = Module::at(call.real)?.exports().find(name)?;
    // SAFETY: each use gives the function's arguments, of which it takes at most four.
    Some(unsafe { std::mem::transmute::<usize, Function>(address)(a, b, c, d) })
}

/// Which stream a function works on.
#[derive(Clone, Copy)]
enum Stream {
    /// The one at this place among its arguments.
    At(usize),
    /// As `At`, but the null stream is the thread's own.
    PerThread(usize),
    /// The default stream of the context.
    Legacy,
    /// The default stream of the thread.
    Threads,
}

impl Stream {
    fn value(self, call: &Call) -> usize {
        match self {
            Stream::At(index) | Stream::PerThread(index) => self.named(call.arguments.0[index]),
            Stream::Legacy | Stream::Threads => self.named(0),
        }
    }

    fn named(self, value: usize) -> usize {
        match (self, value) {
            (Stream::At(_) | Stream::Legacy, 0) => CU_STREAM_LEGACY,
            (Stream::PerThread(_) | Stream::Threads, 0) => CU_STREAM_PER_THREAD,
            _ => value,
        }
    }
}

/// A stream's handle, and for a thread's default stream, that thread.
fn stream_key(stream: usize) -> (usize, u32) {
    (stream, if stream == CU_STREAM_PER_THREAD { crate::os::thread_id() } else { 0 })
}

/// Makes the call, and records it if it fails for lack of memory.
fn forward(call: &Call, bytes: u64) -> usize {
    let status = call.forward();
    if status as i32 == CUDA_ERROR_OUT_OF_MEMORY { out_of_memory(call, bytes) } else { status }
}

fn out_of_memory(call: &Call, bytes: u64) -> usize {
    call.record(|recorder| {
        recorder.send(Event::OutOfMemory { api: leakline_wire::Api::Cuda, code: CUDA_ERROR_OUT_OF_MEMORY, bytes })
    });
    CUDA_ERROR_OUT_OF_MEMORY as usize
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
