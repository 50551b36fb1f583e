//! The block in which the system keeps what it knows of the calling thread. Compilers read these fields directly too.

const STACK_TOP: usize = 0x8;
const OWN_ADDRESS: usize = 0x30;
const LAST_ERROR: usize = 0x68;
/// The values of `TlsGetValue` for the lowest indices.
pub(super) const SLOTS: usize = 0x1480;
pub(super) const SLOT_COUNT: u32 = 64;

#[inline(always)]
pub(super) fn word(offset: usize) -> usize {
    let word;
    // SAFETY: every caller gives the offset of a field.
    unsafe {
        std::arch::asm!("mov {}, gs:[{}]", out(reg) word, in(reg) offset, options(nostack, preserves_flags, readonly))
    };
    word
}

#[inline(always)]
pub fn address() -> usize {
    word(OWN_ADDRESS)
}

pub fn stack_top() -> usize {
    word(STACK_TOP)
}

/// Where the result of `GetLastError` is.
#[inline(always)]
pub fn last_error() -> *mut u32 {
    (address() + LAST_ERROR) as *mut u32
}
