//! What the handlers of all CUDA's functions share.

use crate::intercept::Call;
use crate::os::{self, Module};
use leakline_wire::{Api, Event, Handle, Resource};
use std::ffi::CStr;

const CUDA_ERROR_OUT_OF_MEMORY: i32 = 2;
/// The handles of the default streams.
const CU_STREAM_LEGACY: usize = 1;
pub const CU_STREAM_PER_THREAD: usize = 2;

/// Calls another function of the driver that `call` goes to, unseen by the hooks. Returns whether it succeeded.
pub fn ask<const N: usize>(call: &Call, name: &CStr, arguments: [usize; N]) -> bool {
    status_of(call, name, arguments) == Some(0)
}

pub fn status_of<const N: usize>(call: &Call, name: &CStr, arguments: [usize; N]) -> Option<i32> {
    type Function = extern "C" fn(usize, usize, usize, usize) -> i32;
    let [a, b, c, d] = std::array::from_fn(|index| arguments.get(index).copied().unwrap_or(0));
    let address = Module::at(call.real)?.exports().find(name)?;
    // SAFETY: each use gives the function's arguments, of which it takes at most four.
    Some(unsafe { std::mem::transmute::<usize, Function>(address)(a, b, c, d) })
}

/// Which stream a function works on.
#[derive(Clone, Copy)]
pub enum Stream {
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
    pub fn value(self, call: &Call) -> usize {
        match self {
            Stream::At(index) | Stream::PerThread(index) => self.named(call.arguments[index]),
            Stream::Legacy | Stream::Threads => self.named(0),
        }
    }

    pub fn named(self, value: usize) -> usize {
        match (self, value) {
            (Stream::At(_) | Stream::Legacy, 0) => CU_STREAM_LEGACY,
            (Stream::PerThread(_) | Stream::Threads, 0) => CU_STREAM_PER_THREAD,
            _ => value,
        }
    }
}

/// A stream's handle, and for a thread's default stream, that thread.
pub fn stream_key(stream: usize) -> (usize, u32) {
    (stream, if stream == CU_STREAM_PER_THREAD { os::thread_id() } else { 0 })
}

/// Makes the call, and records it if it fails for lack of memory.
pub fn forward(call: &Call, bytes: u64) -> usize {
    let status = call.forward();
    if status as i32 == CUDA_ERROR_OUT_OF_MEMORY { out_of_memory(call, bytes) } else { status }
}

pub fn out_of_memory(call: &Call, bytes: u64) -> usize {
    call.send(Event::OutOfMemory { api: Api::Cuda, code: CUDA_ERROR_OUT_OF_MEMORY, bytes });
    CUDA_ERROR_OUT_OF_MEMORY as usize
}

pub fn announce(call: &Call, uses: &[(usize, Resource)]) {
    let mut handles = [0; 2];
    handles
        .iter_mut()
        .zip(uses)
        .for_each(|(out, &(index, resource))| *out = Handle::new(resource, call.arguments[index] as u64).word());
    call.send(Event::Call { handles: &handles[..uses.len()] });
}

/// A call that only uses objects.
pub fn plain(call: &mut Call, uses: &[(usize, Resource)]) -> usize {
    announce(call, uses);
    forward(call, 0)
}
