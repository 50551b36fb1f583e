//! What the handlers of all CUDA's functions share.

use crate::intercept::Call;
use crate::os::{self, Module};
use leakline_wire::{Api, Event, Handle, Resource};
use std::ffi::CStr;

const CUDA_ERROR_OUT_OF_MEMORY: i32 = 2;
/// The handle of a context's default stream.
const CU_STREAM_LEGACY: usize = 1;
/// The handle of the calling thread's default stream.
pub const CU_STREAM_PER_THREAD: usize = 2;

/// Calls another function of the driver that `call` goes to, unseen by the hooks. Returns whether it succeeded.
pub fn call_driver<const N: usize>(call: &Call, name: &CStr, arguments: [usize; N]) -> bool {
    status_from_driver(call, name, arguments) == Some(0)
}

/// As [`call_driver`], but returns the status. Nothing if the driver has no such function.
pub fn status_from_driver<const N: usize>(call: &Call, name: &CStr, arguments: [usize; N]) -> Option<i32> {
    type Function = extern "C" fn(usize, usize, usize, usize) -> i32;
    let [a, b, c, d] = std::array::from_fn(|index| arguments.get(index).copied().unwrap_or(0));
    let address = Module::at(call.real)?.exports().find(name)?;
    // SAFETY: every caller in this folder passes the arguments of the function that it names, at most four words.
    // Their pointers are the agent's own, and the driver checks the handles as it does the program's.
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
    /// The handle of the stream that this call works on.
    pub fn value(self, call: &Call) -> usize {
        match self {
            Stream::At(index) | Stream::PerThread(index) => self.named(call.arguments[index]),
            Stream::Legacy | Stream::Threads => self.named(0),
        }
    }

    /// The handle that `value` stands for, if that is the null stream.
    pub fn named(self, value: usize) -> usize {
        match (self, value) {
            (Stream::At(_) | Stream::Legacy, 0) => CU_STREAM_LEGACY,
            (Stream::PerThread(_) | Stream::Threads, 0) => CU_STREAM_PER_THREAD,
            _ => value,
        }
    }
}

/// Tells a stream from the others of its context.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct StreamId {
    pub handle: usize,
    /// The threads' default streams share one handle, and this says whose it is. It is zero for any other stream.
    pub thread: u32,
}

impl StreamId {
    pub fn of(handle: usize) -> StreamId {
        StreamId { handle, thread: if handle == CU_STREAM_PER_THREAD { os::thread_id() } else { 0 } }
    }
}

/// Whether the word that a function returned is `CUDA_SUCCESS`.
pub fn is_success(status: usize) -> bool {
    status as i32 == 0
}

/// Makes the call, and records it if it fails for lack of memory.
pub fn forward(call: &Call, bytes: u64) -> usize {
    let status = call.forward();
    if status as i32 == CUDA_ERROR_OUT_OF_MEMORY { out_of_memory(call, bytes) } else { status }
}

/// Records a failure for lack of memory, and returns its status.
pub fn out_of_memory(call: &Call, bytes: u64) -> usize {
    call.send(Event::OutOfMemory { api: Api::Cuda, code: CUDA_ERROR_OUT_OF_MEMORY, bytes });
    CUDA_ERROR_OUT_OF_MEMORY as usize
}

/// Tells of the call, and of the one or two objects that it uses. This comes first, since the driver may crash on a
/// dead one.
pub fn announce(call: &Call, uses: &[(usize, Resource)]) {
    let mut handles = [0; 2];
    for (handle, &(index, resource)) in handles.iter_mut().zip(uses) {
        *handle = Handle::new(resource, call.arguments[index] as u64).word();
    }
    call.send(Event::Call { handles: &handles[..uses.len()] });
}

/// A call that only uses objects.
pub fn plain(call: &mut Call, uses: &[(usize, Resource)]) -> usize {
    announce(call, uses);
    forward(call, 0)
}
