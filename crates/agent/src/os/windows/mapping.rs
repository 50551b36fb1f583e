//! Maps the agent's own memory.

use super::process::keeping_errno;
use std::ptr::{NonNull, null};
use windows_sys::Win32::System::Memory::{
    MEM_COMMIT, MEM_RELEASE, MEM_RESERVE, PAGE_READONLY, PAGE_READWRITE, VirtualAlloc, VirtualFree,
};

/// The collector tells the agent's memory from the program's by its being reserved as read-only.
pub fn map_zeros(bytes: usize) -> Option<NonNull<u8>> {
    // SAFETY: new memory at an address of the system's choice disturbs nothing, and is freed only if it is of no use.
    keeping_errno(|| unsafe {
        let start = NonNull::new(VirtualAlloc(null(), bytes, MEM_RESERVE, PAGE_READONLY))?;
        if VirtualAlloc(start.as_ptr(), bytes, MEM_COMMIT, PAGE_READWRITE).is_null() {
            unmap(start.addr().get(), bytes);
            return None;
        }
        Some(start.cast())
    })
}

/// # Safety
/// It must be a whole mapping from [`map_zeros`], which nobody will use again.
pub unsafe fn unmap(start: usize, _bytes: usize) {
    // SAFETY: the caller vouches for it.
    unsafe { VirtualFree(start as _, 0, MEM_RELEASE) };
}

/// A value of all zeros that lasts for good. There are no forks here.
///
/// # Safety
/// All zeros must be a valid `T`.
pub unsafe fn zeroed_in_forks<T>(_reset: extern "C" fn()) -> Option<&'static T> {
    // SAFETY: the mapping is new and is never unmapped. The caller vouches for the rest.
    map_zeros(size_of::<T>()).map(|place| unsafe { place.cast().as_ref() })
}
