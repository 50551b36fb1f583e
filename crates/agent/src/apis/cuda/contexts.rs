//! Contexts, which take their objects with them when they end.

use super::calls::{call_driver, is_success};
use super::devices::{MAX_DEVICES, describe};
use super::objects::{destroy, forward_creation};
use super::streams::forget_context;
use crate::intercept::Call;
use leakline_wire::{Event, Handle, Resource};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

/// Each device's primary context.
static PRIMARY: [AtomicUsize; MAX_DEVICES] = [const { AtomicUsize::new(0) }; MAX_DEVICES];

fn ended(call: &Call, context: usize) {
    forget_context(call, context);
    call.send(Event::ScopeEnded { scope: context as u64 });
}

pub fn destroy_context(call: &mut Call) -> usize {
    // Another thread may get its handle for a new context before the call returns.
    forget_context(call, call.arguments[0]);
    let status = destroy(call, Resource::CudaContext);
    if is_success(status) {
        ended(call, call.arguments[0]);
    }
    status
}

/// What was made under a green context belongs to the device's primary one, and lives on.
pub fn destroy_green_context(call: &mut Call) -> usize {
    let mut context = 0usize;
    if call_driver(call, c"cuCtxFromGreenCtx", [&raw mut context as usize, call.arguments[0]]) {
        forget_context(call, context);
    }
    destroy(call, Resource::CudaGreenContext)
}

/// `cuCtxDetach`, which gives up one reference to the current context. The last one takes the context with it.
pub fn detach_context(call: &mut Call) -> usize {
    let (status, context) = (destroy(call, Resource::CudaContext), call.arguments[0]);
    let mut current = context;
    if is_success(status) && call_driver(call, c"cuCtxGetCurrent", [&raw mut current as usize]) && current != context {
        ended(call, context);
    }
    status
}

/// A device has one primary context however often it is retained, so that is no object of the program's.
pub fn retain_primary(call: &mut Call) -> usize {
    let (status, context, _) = forward_creation(call, Resource::CudaContext, 0);
    if let Some(primary) = PRIMARY.get(call.arguments.int(1)).filter(|_| context != Handle::NONE) {
        primary.store(context.value() as usize, Relaxed);
        describe(call, call.arguments.int(1) as i32);
    }
    status
}

/// A release or a reset, either of which may end the primary context.
pub fn release_primary(call: &mut Call, always_ends: bool) -> usize {
    let (status, device) = (call.forward(), call.arguments.int(0));
    let (mut flags, mut active) = (0u32, 1i32);
    call_driver(call, c"cuDevicePrimaryCtxGetState", [device, &raw mut flags as usize, &raw mut active as usize]);
    if let Some(primary) = PRIMARY.get(device).filter(|_| is_success(status) && (always_ends || active == 0)) {
        ended(call, primary.load(Relaxed));
    }
    status
}
