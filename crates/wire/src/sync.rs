//! The words that threads share. The unit tests get loom's, and far fewer, so that they can try every interleaving.

#[cfg(test)]
pub use loom::sync::atomic::{AtomicU64, fence};
#[cfg(not(test))]
pub use std::sync::atomic::{AtomicU64, fence};

/// Adds words to `out` that no other thread writes to meanwhile.
#[cfg(not(test))]
pub fn copy(words: &[AtomicU64], out: &mut Vec<u64>) {
    out.reserve(words.len());
    // SAFETY: there is room, and any bits are a valid u64. A stray write by the program only garbles the copy.
    unsafe {
        words.as_ptr().cast::<u64>().copy_to_nonoverlapping(out.as_mut_ptr().add(out.len()), words.len());
        out.set_len(out.len() + words.len());
    }
}

#[cfg(test)]
pub fn copy(words: &[AtomicU64], out: &mut Vec<u64>) {
    // SAFETY: loom fails the test if a write is not ordered before or after this read.
    out.extend(words.iter().map(|word| unsafe { word.unsync_load() }));
}
