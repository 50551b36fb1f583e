//! Facts about the machine.

use rustix::system::uname;
use std::ffi::CStr;
use std::sync::LazyLock;

/// The program that shows a file in the application that the desktop chooses for it.
pub const FILE_OPENER: &str = "xdg-open";

/// The size of a page of memory.
#[inline]
pub fn page_bytes() -> u64 {
    // SAFETY: `sysconf` takes no pointers, and every system knows this name.
    static BYTES: LazyLock<u64> = LazyLock::new(|| unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as u64);
    *BYTES
}

/// The name of the machine.
pub fn host_name() -> String {
    uname().nodename().to_string_lossy().into_owned()
}

/// The system and its versions, as a bug report would give them.
pub fn system_description() -> String {
    // SAFETY: the function returns a C string that lasts as long as the process.
    let glibc = unsafe { CStr::from_ptr(libc::gnu_get_libc_version()) };
    format!("Linux {}, glibc {}", uname().release().to_string_lossy(), glibc.to_string_lossy())
}
