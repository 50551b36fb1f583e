//! What a pointer looks like on x86-64 and aarch64.

/// The size of a pointer, which is also its alignment. Memory is searched in words of this size.
pub const WORD_BYTES: u64 = 8;
/// The bits of a word that an address in a program can have. Some programs keep a tag in the others.
pub const ADDRESS_MASK: u64 = (1 << 48) - 1;
/// Nothing is mapped below this, so a smaller word is a number.
pub const LEAST_ADDRESS: u64 = 1 << 16;
/// No page is smaller, and the size of any is a multiple of this.
pub const PAGE_BYTES: u64 = 4096;

/// Each of some words with its address, given that of the first.
#[inline(always)]
pub fn with_places(start: u64, words: &[u64]) -> impl Iterator<Item = (u64, u64)> {
    (start..).step_by(WORD_BYTES as usize).zip(words.iter().copied())
}
