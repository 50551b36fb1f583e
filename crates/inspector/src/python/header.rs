//! The header of an object: its count of references and its type, and where its fields are after those.

use super::Python;
use leakline_wire::python::{USUAL_HEADER_BYTES, has_split_references};

/// No count of references lies between this and those of immortal objects, as far as the search believes.
const MOST_REFERENCES: u32 = 1 << 26;
/// The least count of an immortal object, in a build with the GIL.
const IMMORTAL: u32 = 1 << 29;
/// A free-threaded build adds this to the shared count of an object whose references from frames are not counted.
const DEFERRED: i64 = i64::MAX / 8;

/// What the first words of an object say.
pub struct Header {
    /// An object that has none has been freed, and may wait in a free list.
    pub has_references: bool,
    /// The address of its type.
    pub class: u64,
}

impl Python<'_> {
    pub(super) fn header_words(&self) -> usize {
        self.layout.header_bytes / 8
    }

    /// How much longer the header is than in a build with the GIL.
    pub(super) fn extra_bytes(&self) -> u64 {
        (self.layout.header_bytes - USUAL_HEADER_BYTES) as u64
    }

    /// The word of an object that a build with the GIL has at this offset.
    pub(super) fn field(&self, object: u64, offset: u64) -> Option<u64> {
        self.memory.field(object, offset + self.extra_bytes())
    }

    /// As [`Python::field`], but nothing for a null pointer.
    pub(super) fn pointer(&self, object: u64, offset: u64) -> Option<u64> {
        self.memory.pointer(object, offset + self.extra_bytes())
    }

    /// Reads the start of some words as a header. Nothing if they can't be one.
    pub(super) fn header(&self, words: &[u64]) -> Option<Header> {
        match *words.get(..self.header_words())? {
            [count, class] => is_count(count).then_some(Header { has_references: count as u32 != 0, class }),
            [_, local, shared, class] => are_split_counts(local, shared)
                .then_some(Header { has_references: has_split_references(local, shared), class }),
            _ => None,
        }
    }

    /// The header of the object at an address, if that can be one.
    pub(super) fn header_at(&self, object: u64) -> Option<Header> {
        let word = |index: u64| self.memory.field(object, 8 * index);
        match self.layout.is_free_threaded() {
            true => self.header(&[0, word(1)?, word(2)?, word(3)?]),
            false => self.header(&[word(0)?, word(1)?]),
        }
    }

    /// How many references there are to an ordinary object.
    pub(super) fn count_references(&self, object: u64) -> Option<u32> {
        if !self.layout.is_free_threaded() {
            return Some(self.memory.word(object)? as u32);
        }
        let (local, shared) = (self.memory.field(object, 8)?, self.memory.field(object, 16)?);
        Some(((local >> 32) as u32).wrapping_add((shared >> 2) as u32))
    }
}

/// Whether a word could be an object's count of references. The count of an immortal object is very large.
fn is_count(word: u64) -> bool {
    word >> 32 & 0xffff == 0 && !(MOST_REFERENCES..IMMORTAL).contains(&(word as u32))
}

/// Whether two words could be the counts of a free-threaded build; see [`has_split_references`].
fn are_split_counts(local: u64, shared: u64) -> bool {
    /// The bits that are in use neither for the object's flags, nor its lock, nor the cycle collector.
    const UNUSED_BITS: u64 = 0x00fc_ff00;
    let (local_count, shared_count) = ((local >> 32) as u32, shared as i64 >> 2);
    let is_small = |count: i64| count.unsigned_abs() < MOST_REFERENCES.into();
    let is_immortal = local_count == u32::MAX;
    local & UNUSED_BITS == 0
        && (is_immortal
            || local_count < MOST_REFERENCES && (is_small(shared_count) || is_small(shared_count - DEFERRED)))
}
