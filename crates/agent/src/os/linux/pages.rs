//! The agent's memory comes straight from the kernel, so it never touches the program's heap and needs no lock.

use crate::arch::linux::syscall;
use std::alloc::{GlobalAlloc, Layout};
use std::ops::{Deref, DerefMut, Range};
use std::ptr::NonNull;

const READ_AND_WRITE: usize = (libc::PROT_READ | libc::PROT_WRITE) as usize;
const ZEROS: libc::c_int = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;

pub(super) fn map(bytes: usize, flags: libc::c_int, descriptor: usize, offset: usize) -> Option<NonNull<u8>> {
    // SAFETY: a new mapping at an address of the kernel's choice disturbs nothing.
    let address = unsafe { syscall(libc::SYS_mmap, [0, bytes, READ_AND_WRITE, flags as usize, descriptor, offset]) };
    NonNull::new(usize::try_from(address).ok()? as *mut u8)
}

pub(super) fn map_zeros(bytes: usize) -> Option<NonNull<u8>> {
    let start = map(bytes, ZEROS, !0, 0)?;
    mark_as_own(start.addr().get(), bytes);
    Some(start)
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

/// Serves the little that the standard library allocates, such as a panic's message.
pub struct PageAllocator;

// SAFETY: each block is a mapping of its own, which is aligned for any type in this crate.
unsafe impl GlobalAlloc for PageAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        map_zeros(layout.size()).map_or(std::ptr::null_mut(), NonNull::as_ptr)
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the block is a whole mapping from `alloc`.
        unsafe { syscall(libc::SYS_munmap, [block as usize, layout.size()]) };
    }
}

/// An array that starts as zeros and takes up memory only where it is used. Making one can fail without an abort.
pub struct Pages<T>(NonNull<[T]>);

impl<T: Copy> Pages<T> {
    /// # Safety
    /// All zeros must be a valid `T`.
    pub unsafe fn zeroed(length: usize) -> Option<Pages<T>> {
        let start = map_zeros(length.checked_mul(size_of::<T>())?)?;
        Some(Pages(NonNull::slice_from_raw_parts(start.cast(), length)))
    }

    /// Gives the pages up, for `from_raw` to take back.
    pub fn into_raw(self) -> *mut T {
        std::mem::ManuallyDrop::new(self).as_mut_ptr()
    }

    /// # Safety
    /// `start` must come from `into_raw` on pages of this length, and be taken back only once.
    pub unsafe fn from_raw(start: *mut T, length: usize) -> Pages<T> {
        // SAFETY: a mapping's address is not null.
        Pages(NonNull::slice_from_raw_parts(unsafe { NonNull::new_unchecked(start) }, length))
    }
}

impl Pages<u64> {
    pub fn words(length: usize) -> Option<Pages<u64>> {
        // SAFETY: zero is a u64.
        unsafe { Pages::zeroed(length) }
    }
}

impl Pages<u8> {
    pub fn bytes(length: usize) -> Option<Pages<u8>> {
        // SAFETY: zero is a u8.
        unsafe { Pages::zeroed(length) }
    }
}

impl<T> Deref for Pages<T> {
    type Target = [T];
    #[inline(always)]
    fn deref(&self) -> &[T] {
        // SAFETY: the mapping is ours until drop.
        unsafe { self.0.as_ref() }
    }
}

impl<T> DerefMut for Pages<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: the mapping is ours until drop.
        unsafe { self.0.as_mut() }
    }
}

impl<T> Drop for Pages<T> {
    fn drop(&mut self) {
        // SAFETY: nothing borrows the mapping any more.
        unsafe { syscall(libc::SYS_munmap, [self.0.addr().get(), self.0.len() * size_of::<T>()]) };
    }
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
