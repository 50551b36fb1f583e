//! Handles, texts and errors, as the system's calls take and give them.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::windows::ffi::{OsStrExt, OsStringExt};
use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use windows_sys::Win32::Foundation::{HANDLE, INVALID_HANDLE_VALUE};
use windows_sys::Win32::System::Threading::{GetCurrentProcess, OpenProcess, PROCESS_ACCESS_RIGHTS};

/// A handle that is closed when it is dropped.
pub struct Handle(OwnedHandle);

impl Handle {
    /// Takes over the result of a call that gives a handle.
    ///
    /// # Safety
    /// It must stand for failure, or be a handle that nothing else will close.
    pub unsafe fn new(handle: HANDLE) -> io::Result<Handle> {
        if handle.is_null() || handle == INVALID_HANDLE_VALUE {
            return Err(io::Error::last_os_error());
        }
        // SAFETY: the caller vouches for it.
        Ok(Handle(unsafe { OwnedHandle::from_raw_handle(handle) }))
    }

    pub fn of_process(pid: u32, rights: PROCESS_ACCESS_RIGHTS) -> io::Result<Handle> {
        // SAFETY: both calls take only numbers. The handle that stands for the calling process may be closed, to no effect.
        unsafe {
            if pid == std::process::id() {
                return Ok(Handle(OwnedHandle::from_raw_handle(GetCurrentProcess())));
            }
            Handle::new(OpenProcess(rights, 0, pid))
        }
    }

    pub fn raw(&self) -> HANDLE {
        self.0.as_raw_handle()
    }
}

impl From<Handle> for std::fs::File {
    fn from(handle: Handle) -> std::fs::File {
        handle.0.into()
    }
}

/// The outcome of a call that returns zero when it fails.
pub fn check(result: i32) -> io::Result<()> {
    if result == 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

/// A text in UTF-16, with a zero at its end.
pub fn wide(text: impl AsRef<OsStr>) -> Vec<u16> {
    text.as_ref().encode_wide().chain([0]).collect()
}

/// The text in a buffer, up to its first zero.
pub fn text_in(buffer: &[u16]) -> OsString {
    OsString::from_wide(buffer.split(|&unit| unit == 0).next().unwrap_or_default())
}

/// # Safety
/// The pointer must lead to a text that ends with a zero, and that lasts for `'a`.
pub unsafe fn text_at<'a>(start: *const u16) -> &'a [u16] {
    // SAFETY: the caller vouches for it.
    unsafe { std::slice::from_raw_parts(start, (0..).take_while(|&index| *start.add(index) != 0).count()) }
}

/// Room for the longest path.
pub fn room_for_path() -> Vec<u16> {
    vec![0; 1 << 15]
}
