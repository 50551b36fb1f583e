//! Maps the agent's own memory.

use crate::arch::linux::syscall;
use std::ops::Range;
use std::ptr::NonNull;

const READ_AND_WRITE: usize = (libc::PROT_READ | libc::PROT_WRITE) as usize;
const ZEROS: libc::c_int = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;

pub(super) fn map(bytes: usize, flags: libc::c_int, descriptor: usize, offset: usize) -> Option<NonNull<u8>> {
    // SAFETY: a new mapping at an address of the kernel's choice disturbs nothing.
    let address = unsafe { syscall(libc::SYS_mmap, [0, bytes, READ_AND_WRITE, flags as usize, descriptor, offset]) };
    NonNull::new(usize::try_from(address).ok()? as *mut u8)
}

pub fn map_zeros(bytes: usize) -> Option<NonNull<u8>> {
    let start = map(bytes, ZEROS, !0, 0)?;
    mark_as_own(start.addr().get(), bytes);
    Some(start)
}

/// # Safety
/// It must be a whole mapping from [`map_zeros`], which nobody will use again.
pub unsafe fn unmap(start: usize, bytes: usize) {
    // SAFETY: the caller vouches for it.
    unsafe { syscall(libc::SYS_munmap, [start, bytes]) };
}

/// The collector tells the agent's memory from the program's by its being neither reserved nor dumped.
fn mark_as_own(start: usize, bytes: usize) {
    // SAFETY: the advice changes only what a core dump has.
    unsafe { syscall(libc::SYS_madvise, [start, bytes, libc::MADV_DONTDUMP as usize]) };
}

/// # Safety
/// The addresses must be a mapping of the agent's, for which all zeros is a valid state.
pub(super) unsafe fn replace_with_zeros(addresses: Range<usize>) {
    let flags = (ZEROS | libc::MAP_FIXED) as usize;
    // SAFETY: the caller vouches for it.
    unsafe { syscall(libc::SYS_mmap, [addresses.start, addresses.len(), READ_AND_WRITE, flags, !0, 0]) };
    mark_as_own(addresses.start, addresses.len());
}

/// A value of all zeros that lasts for good, and that is zeros again in every forked child, however the fork was made.
/// A kernel before 4.14 can't do that, and there `reset` is called in the children of libc's `fork`.
///
/// # Safety
/// All zeros must be a valid `T`, and `reset` must do only what is allowed in a signal handler.
pub unsafe fn zeroed_in_forks<T>(reset: extern "C" fn()) -> Option<&'static T> {
    let place = map_zeros(size_of::<T>())?;
    // SAFETY: the mapping is new, holds nothing else, and is never unmapped. The caller vouches for the rest.
    unsafe {
        let takes = |advice: usize| syscall(libc::SYS_madvise, [place.addr().get(), size_of::<T>(), advice]) == 0;
        // An emulator may take any advice, even one that does not exist, and follow none.
        if takes(usize::MAX) || !takes(libc::MADV_WIPEONFORK as usize) {
            libc::pthread_atfork(None, None, Some(reset));
        }
        Some(place.cast().as_ref())
    }
}
