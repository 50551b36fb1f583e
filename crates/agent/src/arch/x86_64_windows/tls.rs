//! One word for each thread. It is a slot in the thread's block, which lasts to the thread's very end.

use super::thread_block::{self, SLOT_COUNT, SLOTS};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

/// Until a slot has been taken this is zero, and each thread counts as busy.
static OFFSET: AtomicUsize = AtomicUsize::new(0);

/// Takes the slot with an index from `TlsAlloc`. Nothing if that is too high to lie in the block.
pub fn use_slot(index: u32) -> Option<()> {
    (index < SLOT_COUNT).then(|| OFFSET.store(SLOTS + index as usize * size_of::<usize>(), Relaxed))
}

#[inline(always)]
pub fn get() -> usize {
    match OFFSET.load(Relaxed) {
        0 => usize::MAX,
        offset => thread_block::word(offset),
    }
}

#[inline(always)]
pub fn set(word: usize) {
    let offset = OFFSET.load(Relaxed);
    if offset != 0 {
        // SAFETY: it is the offset of the agent's own slot.
        unsafe { std::arch::asm!("mov gs:[{}], {}", in(reg) offset, in(reg) word, options(nostack, preserves_flags)) };
    }
}
