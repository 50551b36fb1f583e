//! What is recorded around a call that allocates, frees or resizes a block.

use super::sampled;
use crate::arch::Caller;
use crate::record::{session, settings};
use crate::thread::{Guard, Thread};
use leakline_wire::Event;
use leakline_wire::frame::at;

/// The thread's guard, if the host is being watched.
#[inline(always)]
pub fn guard() -> Option<Guard> {
    if settings::heap_is_off() {
        if session::needs_attention() {
            attend();
        }
        return None;
    }
    // The first guard of a process is what reads the setting.
    Guard::take().filter(|_| !settings::heap_is_off())
}

/// A thread that asks for its guard does what is due between two sessions.
#[cold]
#[inline(never)]
fn attend() {
    drop(Guard::take());
}

/// Whether a new block is to be recorded.
#[inline(always)]
fn is_to_be_recorded(thread: &mut Thread, block: usize, bytes: usize) -> bool {
    !settings::heap_is_sampled() || thread.sampler.takes(bytes as u64) && sampled::insert(block)
}

/// Whether a block that is about to go may have been recorded.
#[inline(always)]
fn may_be_recorded(block: usize) -> bool {
    block != 0 && (!settings::heap_is_sampled() || sampled::remove(block))
}

/// Sends a new block with its stack, unless it is put off in a storm.
#[inline(always)]
pub fn record(thread: &mut Thread, block: usize, bytes: usize, caller: Caller) {
    let stack = thread.stack_of_block(bytes, caller);
    if stack != at::SKIPPED_STACK || !thread.skipping.puts_in_nursery(block, bytes) {
        thread.channel.send(block as u64, stack, Event::Alloc { address: block as u64, bytes: bytes as u64 });
    }
}

/// Records the block that `allocate` returns.
#[inline(always)]
pub fn allocating(bytes: usize, caller: Caller, allocate: impl FnOnce() -> usize) -> usize {
    allocating_with(record, bytes, caller, allocate)
}

/// Whether the hooks have nothing at all to do. They ask this first, before the set-up that recording needs.
#[inline(always)]
pub fn is_unwatched() -> bool {
    settings::heap_is_off() && !session::needs_attention()
}

/// As [`allocating`], with another function in place of [`record`].
#[inline(always)]
pub fn allocating_with(
    record: impl FnOnce(&mut Thread, usize, usize, Caller),
    bytes: usize,
    caller: Caller,
    allocate: impl FnOnce() -> usize,
) -> usize {
    let Some(mut guard) = guard() else { return allocate() };
    let block = allocate();
    if block != 0 {
        guard.with(|thread| {
            if is_to_be_recorded(thread, block, bytes) {
                record(thread, block, bytes, caller);
            }
        });
    }
    block
}

/// Records that `free` frees `block`.
#[inline(always)]
pub fn freeing(block: usize, free: impl FnOnce()) {
    let Some(mut guard) = may_be_recorded(block).then(guard).flatten() else { return free() };
    guard.with(|thread| {
        if !thread.skipping.takes_from_nursery(block) {
            thread.channel.send(block as u64, 0, Event::Free { address: block as u64 });
        }
    });
    free();
}

/// Records what `resize` makes of `block`.
#[inline(always)]
pub fn resizing(block: usize, bytes: usize, caller: Caller, resize: impl FnOnce() -> usize) -> usize {
    let Some(mut guard) = guard() else { return resize() };
    if !may_be_recorded(block) || guard.with(|thread| thread.skipping.takes_from_nursery(block)) == Some(true) {
        drop(guard);
        return allocating(bytes, caller, resize);
    }
    guard.with(|thread| thread.channel.send(block as u64, 0, Event::Resizing { address: block as u64 }));
    let moved = resize();
    guard.with(|thread| {
        if moved == 0 && bytes > 0 && settings::heap_is_sampled() {
            sampled::insert(block);
        }
        // A block that leaves the sample is as good as freed.
        let (address, bytes) =
            if moved == 0 || is_to_be_recorded(thread, moved, bytes) { (moved, bytes) } else { (0, 0) };
        let (stack, order) = (thread.stack_of_block(bytes, caller), if address == 0 { block } else { address });
        thread.channel.send(order as u64, stack, Event::Resized { address: address as u64, bytes: bytes as u64 });
    });
    moved
}
