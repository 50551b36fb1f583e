//! Reads through a pointer that no driver has accepted yet.
//!
//! A driver may refuse a call without following its pointers, and the program must then get that answer, not a crash
//! in the agent. A pointer into the thread's stack, the program's variables or its main heap costs a few comparisons.
//! Any other costs a system call for each page.

use super::call::Call;
use crate::{os, thread};

/// # Safety
/// Any bytes must be a valid value of the type.
pub unsafe trait Plain {}

// SAFETY: any bytes are an integer.
unsafe impl Plain for i32 {}
// SAFETY: any bytes are an integer.
unsafe impl Plain for u32 {}
// SAFETY: any bytes are an integer.
unsafe impl Plain for u64 {}
// SAFETY: any bytes are an integer.
unsafe impl Plain for usize {}
// SAFETY: an array has nothing but its elements.
unsafe impl<T: Plain, const N: usize> Plain for [T; N] {}

/// How many of the `bytes` from `start` on can be read.
#[inline]
fn readable_bytes(start: usize, bytes: usize) -> usize {
    if start == 0 || bytes == 0 {
        return 0;
    }
    let range = start..start.saturating_add(bytes);
    if os::is_always_readable(&range) || thread::with(|thread| thread.native_stack.contains(&range)) == Some(true) {
        return bytes;
    }
    os::readable_bytes(start, bytes)
}

/// The value at an address, unless that is null or can't be read.
#[inline]
pub fn checked_read<T: Plain>(address: usize) -> Option<T> {
    if readable_bytes(address, size_of::<T>()) < size_of::<T>() {
        return None;
    }
    // SAFETY: the bytes have just been found readable, and any will do. Only a program that frees what it is passing
    // to a driver at this moment could take them away.
    Some(unsafe { (address as *const T).read_unaligned() })
}

impl Call<'_> {
    /// What a pointer argument points to, unless it is null or can't be read.
    #[inline]
    pub fn checked_read<T: Plain>(&self, index: usize) -> Option<T> {
        checked_read(self.arguments[index])
    }

    /// The first `count` handles of an array argument, as far as they can be read. It is for use during the call.
    #[inline]
    pub fn checked_list(&self, index: usize, count: usize) -> impl Iterator<Item = u64> + Clone + use<> {
        let bytes = readable_bytes(self.arguments[index], count.saturating_mul(size_of::<u64>()));
        // SAFETY: so many have just been found readable, and the program must keep them until the call returns.
        unsafe { self.arguments.list(index, bytes / size_of::<u64>()) }
    }
}
