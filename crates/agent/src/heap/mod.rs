//! Host memory: the malloc family, and anonymous mappings.
//!
//! The guard is held across the real call, so whatever an allocator does to serve it is not counted again. A
//! block is recorded as gone before it is freed, since another thread may get its address at once. C++'s `new`
//! and `delete` are seen where they call malloc and free, or else in [`replaced`].

mod malloc;
mod mmap;
mod replaced;

pub use replaced::redirect;

use crate::hook::Caller;
use crate::process;
use crate::thread::Guard;
use leakline_wire::Event;

#[inline(always)]
fn guard() -> Option<Guard> {
    if process::heap_is_off() {
        return None;
    }
    // The first guard of a process is what reads the setting.
    Guard::take().filter(|_| !process::heap_is_off())
}

/// Records the block that `allocate` returns.
#[inline(always)]
pub fn allocating(bytes: usize, caller: Caller, allocate: impl FnOnce() -> usize) -> usize {
    let Some(mut guard) = guard() else { return allocate() };
    let block = allocate();
    if block != 0 {
        guard.with(|thread| {
            let stack = thread.stack(caller);
            thread.channel.send(block as u64, stack, Event::Alloc { address: block as u64, bytes: bytes as u64 });
        });
    }
    block
}

/// Records that `free` frees `block`.
#[inline(always)]
pub fn freeing(block: usize, free: impl FnOnce()) {
    let mut guard = if block == 0 { None } else { guard() };
    if let Some(guard) = &mut guard {
        guard.with(|thread| thread.channel.send(block as u64, 0, Event::Free { address: block as u64 }));
    }
    free();
}

/// Records what `resize` makes of `block`.
#[inline(always)]
pub fn resizing(block: usize, bytes: usize, caller: Caller, resize: impl FnOnce() -> usize) -> usize {
    if block == 0 {
        return allocating(bytes, caller, resize);
    }
    let Some(mut guard) = guard() else { return resize() };
    guard.with(|thread| thread.channel.send(block as u64, 0, Event::Resizing { address: block as u64 }));
    let moved = resize();
    guard.with(|thread| {
        let stack = thread.stack(caller);
        let address = if moved == 0 { block } else { moved } as u64;
        thread.channel.send(address, stack, Event::Resized { address: moved as u64, bytes: bytes as u64 });
    });
    moved
}
