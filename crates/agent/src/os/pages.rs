//! The agent's memory comes straight from the kernel, so it never touches the program's heap and needs no lock.

use super::native::mapping::{map_zeros, unmap};
use std::alloc::{GlobalAlloc, Layout};
use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;

/// Serves the little that the standard library allocates, such as a panic's message.
pub struct PageAllocator;

// SAFETY: each block is a mapping of its own, which is aligned for any type in this crate.
unsafe impl GlobalAlloc for PageAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        map_zeros(layout.size()).map_or(std::ptr::null_mut(), NonNull::as_ptr)
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the block is a whole mapping from `alloc`.
        unsafe { unmap(block as usize, layout.size()) };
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
        unsafe { unmap(self.0.addr().get(), self.0.len() * size_of::<T>()) };
    }
}
