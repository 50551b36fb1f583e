//! NumPy's arrays, whose layout is a part of its C interface.

use super::Python;

/// Where an array has its number of dimensions, its sizes, the array that it is a view of, and its elements'
/// description.
const DIMENSIONS: u64 = 24;
const SIZES: u64 = 32;
const BASE: u64 = 48;
const DESCRIPTION: u64 = 56;
/// Where a description has the size of an element, or else the word before it.
const ELEMENT: u64 = 32;
/// NumPy allows no more.
const MAX_DIMENSIONS: usize = 64;

impl Python<'_> {
    /// How many references there are to the array that this is a view of. Nothing for another object.
    pub fn references_to_base(&self, array: u64) -> Option<u32> {
        let base = self.pointer(array, BASE).filter(|_| self.is_a(array, "numpy.ndarray"))?;
        self.count_references(base)
    }

    /// How many bytes an array shows. Nothing for another object.
    pub fn bytes_of_array(&self, array: u64) -> Option<u64> {
        let dimensions = self.field(array, DIMENSIONS).filter(|_| self.is_a(array, "numpy.ndarray"))?;
        let sizes = self.memory.words(self.field(array, SIZES)?, (dimensions as u32 as usize).min(MAX_DIMENSIONS));
        // NumPy 1 has an element's size and alignment in one word. NumPy 2 has a word of flags there, and the size next.
        let description = self.field(array, DESCRIPTION)?;
        let (first, second) = (self.field(description, ELEMENT)?, self.field(description, ELEMENT + 8)?);
        let element_bytes = if first >> 32 != 0 { u64::from(first as u32) } else { second };
        sizes.into_iter().try_fold(element_bytes, u64::checked_mul)
    }
}
