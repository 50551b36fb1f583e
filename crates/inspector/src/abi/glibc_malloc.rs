//! How glibc's `malloc` lays out its memory on a 64-bit machine. A *chunk* is a block with its size in the word before it.

use super::pointers::{PAGE_BYTES, WORD_BYTES, with_places};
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
        let Some(size) = size_in_heap(memory, header_address) else { return false };
        header_address += size;
        // The last chunk of a heap is free, and ends with a page.
        if index > 0 && header_address % PAGE_BYTES == WORD_BYTES {
            break;
        }
    }
    true
}

/// The size in a header, if it can be that of a chunk in a heap.
fn size_in_heap(memory: &Cached, header_address: u64) -> Option<u64> {
    let size = memory.word(header_address).filter(|header| header & IS_MAPPED == 0)? & !FLAGS;
    (size != 0 && size >> SIZE_BITS == 0 && size.is_multiple_of(ALIGNMENT)).then_some(size)
}

/// Goes from chunk to chunk, to tell a heap's free room from blocks that no census lists.
#[derive(Default)]
pub struct Walk {
    /// The block that it set out from, and the header that it has reached.
    from: u64,
    header_address: u64,
}

impl Walk {
    /// Whether a place is shown to lie in a free chunk. `block` is one that lies before it, in a heap that ends at
    /// `heap_end`. It is quickest with places in rising order. The few chunks in a thread's cache count as in use.
    pub fn is_free(&mut self, memory: &Cached, block: u64, place: u64, heap_end: u64) -> bool {
        if self.from != block || self.header_address > place {
            if block_bytes(memory, block).is_none() {
                return false;
            }
            *self = Walk { from: block, header_address: block - WORD_BYTES };
        }
        while let Some(size) = size_in_heap(memory, self.header_address) {
            let next = self.header_address + size;
            if place < next {
                // A free chunk repeats its size in its last word, unless it is the last of its heap.
                let is_marked_free = memory.word(next).is_some_and(|header| header & PREVIOUS_IN_USE == 0);
                let is_last = next - WORD_BYTES == heap_end && size_in_heap(memory, next).is_none();
                return is_last || is_marked_free && memory.word(next - WORD_BYTES) == Some(size);
            }
            self.header_address = next;
        }
        false
    }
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
