//! How frames lie on the stack, and how unwind tables speak of them.
//!
//! The *top* of a frame is the stack pointer of its caller just before the call. DWARF calls it the CFA.

pub use super::linux::{is_return_from_signal, places_in_signal_frame};

use gimli::{Register, Vendor, X86_64};

pub const STACK_POINTER: Register = X86_64::RSP;
pub const FRAME_POINTER: Register = X86_64::RBP;
pub const RETURN_ADDRESS: Register = X86_64::RA;
pub const VENDOR: Vendor = Vendor::Default;

/// The address that a function returns to, given the word that it has saved.
#[inline(always)]
pub fn code_address(saved: usize) -> usize {
    saved
}

/// A function that realigns its stack saves its top near the frame pointer. Returns that distance, if this DWARF
/// expression for the top says so.
pub fn offset_of_saved_top(expression: &[u8]) -> Option<i64> {
    const DW_OP_BREG_RBP: u8 = 0x76;
    const DW_OP_DEREF: u8 = 0x06;
    match *expression {
        // These are the negative offsets that fit into one byte.
        [DW_OP_BREG_RBP, offset @ 0x40..0x80, DW_OP_DEREF] => Some(i64::from(offset) - 0x80),
        _ => None,
    }
}
