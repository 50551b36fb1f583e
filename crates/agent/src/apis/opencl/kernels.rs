//! Kernel arguments, which say what buffers a launch will keep alive.
//!
//! Setting one is the only call that OpenCL does not make thread-safe, so two threads that do it at once are reported.

use super::calls::handle;
use crate::hash;
use crate::intercept::Call;
use leakline_wire::{Event, Handle, Resource};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};

/// The kernels whose arguments are being set right now. One whose place is taken goes unchecked for that call.
static CHANGING: [AtomicUsize; 1024] = [const { AtomicUsize::new(0) }; 1024];

/// `clSetKernelArg`, if `has_size`, or one of its kin that take a pointer.
pub fn set_argument(call: &mut Call, has_size: bool) -> usize {
    let (address, kernel) = (call.arguments[0], handle(call, (0, Resource::ClKernel)));
    let place = &CHANGING[hash::place(address, CHANGING.len())];
    let claim = place.compare_exchange(0, address, AcqRel, Acquire);
    if claim == Err(address) {
        call.send(Event::Race { handle: kernel });
    }
    // Any value of a pointer's size may be a buffer. It is told of first, since the driver may crash on a dead one.
    let may_be_buffer = has_size && call.arguments[2] == size_of::<usize>();
    let value = if may_be_buffer { call.checked_read(3) } else { None };
    let (index, value) = (call.arguments.int(1) as u64, Handle::new(Resource::ClMem, value.unwrap_or(0)));
    call.send(Event::Argument { kernel, index, value });
    let status = call.forward();
    if claim.is_ok() {
        place.store(0, Release);
    }
    status
}
