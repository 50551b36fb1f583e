//! What the user has asked for. It is copied out of the shared memory once, since the program can write over that.

use leakline_wire::session::{Header, Heap};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicU32, AtomicU64};

/// Until the settings have been read the heap counts as watched, so that the first `malloc` joins the session.
static HEAP: AtomicU8 = AtomicU8::new(Heap::Exact as u8);
static MAX_IN_FLIGHT: AtomicU32 = AtomicU32::new(0);
static DEVICE_BUDGET: AtomicU64 = AtomicU64::new(0);

pub(super) fn wants_heap(header: &Header) -> bool {
    header.heap.load(Relaxed) < Heap::Off as u32
}

pub(super) fn read(header: &Header, yields_heap: bool) {
    HEAP.store(if yields_heap { Heap::Off as u8 } else { header.heap.load(Relaxed) as u8 }, Relaxed);
    MAX_IN_FLIGHT.store(header.max_in_flight.load(Relaxed), Relaxed);
    DEVICE_BUDGET.store(header.device_budget.load(Relaxed), Relaxed);
}

pub(super) fn forget() {
    turn_heap_off();
    MAX_IN_FLIGHT.store(0, Relaxed);
    DEVICE_BUDGET.store(0, Relaxed);
}

pub(super) fn turn_heap_off() {
    HEAP.store(Heap::Off as u8, Relaxed);
}

/// Whether the heap hooks can go straight to the real functions.
#[inline(always)]
pub fn heap_is_off() -> bool {
    HEAP.load(Relaxed) >= Heap::Off as u8
}

#[inline(always)]
pub fn heap_is_sampled() -> bool {
    HEAP.load(Relaxed) == Heap::Sampled as u8
}

/// The value of `--max-in-flight`, if it was given.
#[inline(always)]
pub fn max_in_flight() -> Option<u32> {
    Some(MAX_IN_FLIGHT.load(Relaxed)).filter(|&cap| cap != 0)
}

/// The bytes of `--device-budget`, if it was given.
#[inline(always)]
pub fn device_budget() -> Option<u64> {
    Some(DEVICE_BUDGET.load(Relaxed)).filter(|&bytes| bytes != 0)
}
