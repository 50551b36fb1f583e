//! How frames lie on the stack, and how unwind tables speak of them.
//!
//! The *top* of a frame is the stack pointer of its caller just before the call. DWARF calls it the CFA.

pub use super::linux::{is_return_from_signal, places_in_signal_frame};

use gimli::{AArch64, Register, Vendor};

pub const STACK_POINTER: Register = AArch64::SP;
pub const FRAME_POINTER: Register = AArch64::X29;
pub const RETURN_ADDRESS: Register = AArch64::X30;
pub const VENDOR: Vendor = Vendor::AArch64;

/// The address that a function returns to, given the word that it has saved. That may be signed, in its upper bits.
#[inline(always)]
pub fn code_address(mut saved: usize) -> usize {
    // SAFETY: this is `xpaclri`, which changes only that register. A processor that signs no pointers passes over it.
    unsafe { std::arch::asm!("hint #7", inout("x30") saved, options(nomem, nostack, preserves_flags, pure)) };
    saved
}

/// No compiler finds the top of a frame through a word that it has saved.
pub fn offset_of_saved_top(_expression: &[u8]) -> Option<i64> {
    None
}
