//! C strings, and lists of them such as the environment.

use super::native::memory::readable_bytes;
use crate::arch::MIN_PAGE_BYTES;
use std::ffi::CStr;

/// For names that macros put together. A missing terminator fails the build.
pub const fn c_string(with_nul: &str) -> &CStr {
    let Ok(string) = CStr::from_bytes_with_nul(with_nul.as_bytes()) else { panic!("not a C string") };
    string
}

/// The string at an address that the program has given and that nobody has checked. Nothing if it can't be read to
/// its end. It makes a system call for each page.
///
/// # Safety
/// What lies at the address must not be changed or unmapped during `'a`.
pub unsafe fn checked_string<'a>(address: usize) -> Option<&'a CStr> {
    let mut length = 0;
    loop {
        let next = address + length;
        let rest_of_page = MIN_PAGE_BYTES - next % MIN_PAGE_BYTES;
        if readable_bytes(next, rest_of_page) == 0 {
            return None;
        }
        // SAFETY: the kernel has just found this page readable.
        if (next..next + rest_of_page).any(|byte| unsafe { *(byte as *const u8) } == 0) {
            // SAFETY: every page up to the terminator is readable, and the caller vouches that they stay as they are.
            return Some(unsafe { CStr::from_ptr(address as _) });
        }
        length += rest_of_page;
    }
}

/// The entries of a null-terminated list of strings, such as an environment. A null list is empty.
///
/// # Safety
/// The list and its strings must stay valid for `'a`.
pub unsafe fn strings<'a>(list: *const *const libc::c_char) -> impl Iterator<Item = &'a CStr> + Clone {
    (0..).map_while(move |index| {
        // SAFETY: the walk stops at the terminator, and the caller vouches for the strings.
        unsafe { list.as_ref().map(|_| *list.add(index)).filter(|entry| !entry.is_null()).map(|e| CStr::from_ptr(e)) }
    })
}

/// Whether a list that the program has given can be passed to [`strings`]. It makes system calls for each entry.
///
/// # Safety
/// The list and its strings must not be changed or unmapped meanwhile.
pub unsafe fn strings_are_readable(list: *const *const libc::c_char) -> bool {
    if list.is_null() {
        return true;
    }
    let mut place = list;
    while readable_bytes(place as usize, size_of::<usize>()) == size_of::<usize>() {
        // SAFETY: the kernel has just found the word readable.
        let entry = unsafe { place.read_unaligned() };
        if entry.is_null() {
            return true;
        }
        // SAFETY: the caller vouches that the string stays as it is.
        if unsafe { checked_string(entry as usize) }.is_none() {
            return false;
        }
        place = place.wrapping_add(1);
    }
    false
}

/// The value of `entry`, if it sets the variable `name`.
pub fn value_of<'a>(entry: &'a CStr, name: &str) -> Option<&'a [u8]> {
    entry.to_bytes().strip_prefix(name.as_bytes())?.strip_prefix(b"=")
}
