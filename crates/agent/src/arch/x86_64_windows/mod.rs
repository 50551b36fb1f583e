//! x86-64, with the calling convention of Windows.

pub mod entry;
pub mod landing;
pub mod stubs;
pub mod thread_block;
pub mod tls;
pub mod unwind;

/// No address in a program has more bits.
pub const ADDRESS_BITS: u32 = 47;
/// No page is smaller. So if one byte of an aligned piece of this size can be read, all of it can.
pub const MIN_PAGE_BYTES: usize = 4096;
/// The size of each of the [`stubs`].
pub const STUB_BYTES: usize = 16;
