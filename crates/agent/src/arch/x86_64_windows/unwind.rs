//! How frames lie on the stack, and how unwind tables speak of them.

/// The number of rbp in the tables.
pub const FRAME_POINTER: u8 = 5;

/// The address that a function returns to, given the word that it has saved.
#[inline(always)]
pub fn code_address(saved: usize) -> usize {
    saved
}

/// There are no signals here. A stack ends at the frame in which the system hands an exception over.
pub fn is_return_from_signal(_read_code: impl FnOnce() -> Option<[u8; 8]>) -> bool {
    false
}

/// These places can't be read.
#[inline(always)]
pub fn places_in_signal_frame(_sp: usize) -> ([usize; 3], Option<usize>) {
    ([0; 3], None)
}
