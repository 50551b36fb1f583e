//! Facts about the machine.

use std::sync::LazyLock;

/// The size of a page of memory.
#[inline]
pub fn page_bytes() -> u64 {
    // SAFETY: `sysconf` takes no pointers, and every system knows this name.
    static BYTES: LazyLock<u64> = LazyLock::new(|| unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as u64);
    *BYTES
}
