//! How glibc's `malloc` lays out its memory on a 64-bit machine. A *chunk* is a block with its size in the word before it.

use super::x86_64::{PAGE_BYTES, WORD_BYTES, with_places};
use crate::cached::Cached;
use crate::memory::Memory;
use std::ops::Range;

/// Every block starts at a multiple of this, and the size of every chunk is one.
pub const ALIGNMENT: u64 = 16;
/// A block is usually at most this much larger than was asked for, and a program may use that room.
pub const SPARE_BYTES: u64 = 24;
/// It is at most this much larger if the rest of a free chunk was too small to be split off.
pub const MAX_SPARE_BYTES: u32 = 40;

const MIN_CHUNK_BYTES: u32 = 32;
/// The size of a chunk has no more bits than this. A word that has is no size.
const SIZE_BITS: u32 = 40;
/// How many headers in a row must be sound for the first to be believed.
const CHUNKS_IN_A_ROW: usize = 4;
// The flags in the lowest bits of a chunk's size.
const PREVIOUS_IN_USE: u64 = 1;
const IS_MAPPED: u64 = 2;
const FLAGS: u64 = 7;

/// A list of free chunks is two pointers, and an arena has 127 such lists.
const LIST_BYTES: u64 = 16;
const LISTS: u64 = 127;
/// Before the lists lie the lock, the quick lists, the top chunk and the chunk that was split last.
const BYTES_BEFORE_LISTS: u64 = 112;

/// Whether a pointer into a block that ends here may be the allocator's own, to the next chunk. It points to a free
/// chunk by its header, which shares a word with the block before it.
#[inline(always)]
pub fn may_be_next_chunk(pointer: u64, block_end: u64) -> bool {
    pointer.is_multiple_of(ALIGNMENT) && pointer.saturating_add(WORD_BYTES) >= block_end
}

/// The size of the block that starts at an address, if the words around it say that one is in use there.
pub fn block_bytes(memory: &Cached, address: u64) -> Option<u32> {
    let header_address = address.checked_sub(WORD_BYTES).filter(|_| address.is_multiple_of(ALIGNMENT))?;
    let header = memory.word(header_address)?;
    let size = header & !FLAGS;
    let chunk_bytes = u32::try_from(size).ok()?;
    if chunk_bytes < MIN_CHUNK_BYTES || !size.is_multiple_of(ALIGNMENT) {
        return None;
    }
    let is_in_use = if header & IS_MAPPED == 0 {
        // It is the next chunk's header that says so.
        memory.field(header_address, size).is_some_and(|next| next & PREVIOUS_IN_USE != 0)
            && starts_row_of_chunks(memory, header_address)
    } else {
        address % PAGE_BYTES == ALIGNMENT && size.is_multiple_of(PAGE_BYTES)
    };
    is_in_use.then_some(chunk_bytes - WORD_BYTES as u32)
}

/// Whether each header from this one on leads to another. Any number may pass for one size, and a block that is none
/// would hide all those that it covers.
fn starts_row_of_chunks(memory: &Cached, mut header_address: u64) -> bool {
    for index in 0..CHUNKS_IN_A_ROW {
        let Some(header) = memory.word(header_address) else { return false };
        let size = header & !FLAGS;
        if size == 0 || size >> SIZE_BITS != 0 || !size.is_multiple_of(ALIGNMENT) || header & IS_MAPPED != 0 {
            return false;
        }
        header_address += size;
        // The last chunk of a heap is free, and ends with a page.
        if index > 0 && header_address % PAGE_BYTES == WORD_BYTES {
            break;
        }
    }
    true
}

/// Finds `main_arena` in some `data` of a module. It has no symbol in a stripped library, so it is known by the last of
/// its lists. That list is never used, and both pointers of an empty list lead to the 16 bytes before it.
pub fn main_arena(data: Range<u64>, memory: &Memory) -> Option<Range<u64>> {
    let mut last_list = None;
    memory.scan(data, |start, words| {
        for ((place, first), &second) in with_places(start, words).zip(words.iter().skip(1)) {
            if first == second && first == place.wrapping_sub(LIST_BYTES) {
                last_list = Some(place);
            }
        }
        true
    });
    let end = last_list? + LIST_BYTES;
    Some(end.saturating_sub(LISTS * LIST_BYTES + BYTES_BEFORE_LISTS)..end)
}
