//! Spreads addresses and handles over the places of a table.

/// 2⁶⁴ divided by the golden ratio. The high bits of a product with it depend on all bits of the other factor.
const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;

/// The place for a key in a table whose length is a power of two.
#[inline(always)]
pub fn place(key: usize, length: usize) -> usize {
    ((key as u64).wrapping_mul(GOLDEN_RATIO) >> (u64::BITS - length.ilog2())) as usize
}
