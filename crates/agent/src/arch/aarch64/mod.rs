//! aarch64, with the calling convention AAPCS64.
//!
//! Jumps to other modules go through x16 or x17, the only registers from which a function with branch protection may be
//! entered. The linker's veneers change those two as well, so what one piece of entry code hands to the next is in x9
//! and x10.

pub mod entry;
mod landing;
pub mod linux;
pub mod stubs;
pub mod tls;
pub mod unwind;

/// No address in a program has more bits, unless the program asks the kernel for such an address.
pub const ADDRESS_BITS: u32 = 48;
/// No page is smaller. So if one byte of an aligned piece of this size can be read, all of it can.
pub const MIN_PAGE_BYTES: usize = 4096;
/// The size of each of the [`stubs`].
pub const STUB_BYTES: usize = 8;
