//! Calls that put work on a stream, and what the agent keeps about streams.

use super::calls::{CU_STREAM_PER_THREAD, Stream, forward, is_success};
use super::objects::destroy;
use super::{backlog, throttle};
use crate::intercept::Call;
use crate::record::settings;
use leakline_wire::{Event, Handle, Resource};

fn submit(call: &Call, stream: usize, launch: bool) -> usize {
    let handle = Handle::new(Resource::CudaStream, if stream == CU_STREAM_PER_THREAD { 0 } else { stream as u64 });
    call.send(Event::Submit { stream: handle, launch });
    let status = match settings::max_in_flight() {
        Some(cap) => throttle::submit(call, stream, cap, || forward(call, 0)),
        None => forward(call, 0),
    };
    if is_success(status) {
        backlog::count(call, stream);
    }
    status
}

pub fn launch(call: &mut Call, stream: Stream) -> usize {
    submit(call, stream.value(call), true)
}

/// `cuLaunchKernelEx`, whose stream follows seven integers in its first argument.
pub fn launch_configured(call: &mut Call, default: Stream) -> usize {
    let configuration = call.checked_read::<[usize; 5]>(0);
    submit(call, default.named(configuration.map_or(0, |words| words[4])), true)
}

/// A copy or a fill. One without `Async` in its name may return before it has run, too.
pub fn transfer(call: &mut Call, stream: Stream) -> usize {
    submit(call, stream.value(call), false)
}

pub fn destroy_stream(call: &mut Call) -> usize {
    let stream = call.arguments[0];
    throttle::forget_stream(call, stream);
    backlog::forget(call, |key| key.stream.handle == stream, true);
    destroy(call, Resource::CudaStream)
}

/// A context takes its events with it, the agent's too.
pub fn forget_context(call: &Call, context: usize) {
    throttle::forget_context(context);
    backlog::forget(call, |key| key.context == context, false);
}
