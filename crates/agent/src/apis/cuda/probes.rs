//! A *probe* is an event of the agent's, which the hooks do not see. It follows some commands on a stream, and tells
//! when they have run.

use super::calls::{StreamId, call_driver, status_from_driver};
use crate::intercept::Call;

const CUDA_ERROR_NOT_READY: i32 = 600;
const CU_EVENT_DISABLE_TIMING: usize = 2;
const CU_STREAM_CAPTURE_MODE_RELAXED: i32 = 2;

/// Tells a stream from all others. The default streams have the same handles in every context.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct StreamInContext {
    pub context: usize,
    pub stream: StreamId,
}

/// Identifies a stream that may get probes. One that is being captured may not: its commands do not run, and an event
/// would become a part of the graph.
pub fn key_if_running(call: &Call, stream: usize) -> Option<StreamInContext> {
    let (mut context, mut capturing) = (0usize, 0i32);
    let is_known = !call.is_in_callback()
        && call_driver(call, c"cuCtxGetCurrent", [&raw mut context as usize])
        && call_driver(call, c"cuStreamIsCapturing", [stream, &raw mut capturing as usize]);
    (is_known && capturing == 0).then(|| StreamInContext { context, stream: StreamId::of(stream) })
}

/// Puts a probe on the stream. It uses the `spare` one, if there is one.
pub fn record(call: &Call, stream: usize, spare: Option<usize>) -> Option<usize> {
    let mut event = spare.unwrap_or(0);
    if event == 0 && !call_driver(call, c"cuEventCreate", [&raw mut event as usize, CU_EVENT_DISABLE_TIMING]) {
        return None;
    }
    if !call_driver(call, c"cuEventRecord", [event, stream]) {
        destroy(call, event);
        return None;
    }
    Some(event)
}

/// Whether the commands before a probe have ended. After an error they count as ended, since they will never run, and
/// the program's own call is to say so. It must be called inside [`relaxed`].
pub fn has_passed(call: &Call, event: usize) -> bool {
    status_from_driver(call, c"cuEventQuery", [event]) != Some(CUDA_ERROR_NOT_READY)
}

pub fn destroy(call: &Call, event: usize) {
    call_driver(call, c"cuEventDestroy_v2", [event]);
}

/// Asking about an event would end a capture that any thread has in progress, unless this thread's mode is relaxed.
pub fn relaxed<T>(call: &Call, work: impl FnOnce() -> T) -> T {
    /// It puts the program's mode back, after a panic too.
    struct Restore<'a>(&'a Call<'a>, i32);
    impl Drop for Restore<'_> {
        fn drop(&mut self) {
            call_driver(self.0, c"cuThreadExchangeStreamCaptureMode", [&raw mut self.1 as usize]);
        }
    }
    let mut mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    let is_changed = call_driver(call, c"cuThreadExchangeStreamCaptureMode", [&raw mut mode as usize]);
    let _restore = is_changed.then(|| Restore(call, mode));
    work()
}
