//! Asks about the program's memory, and changes its protection.

use super::process::keeping_errno;
use std::ops::Range;
use windows_sys::Win32::System::Memory::{
    MEM_COMMIT, MEM_FREE, MEMORY_BASIC_INFORMATION, PAGE_EXECUTE, PAGE_EXECUTE_READ, PAGE_EXECUTE_READWRITE,
    PAGE_EXECUTE_WRITECOPY, PAGE_GUARD, PAGE_NOACCESS, PAGE_READWRITE, VirtualProtect, VirtualQuery,
};

const EXECUTABLE: u32 = PAGE_EXECUTE | PAGE_EXECUTE_READ | PAGE_EXECUTE_READWRITE | PAGE_EXECUTE_WRITECOPY;

/// The pages from an address on that are all alike, unless they are free.
fn pages_at(address: usize) -> Option<MEMORY_BASIC_INFORMATION> {
    let mut pages = MEMORY_BASIC_INFORMATION::default();
    // SAFETY: the call is given the size of what it fills, and takes any address.
    let is_known = keeping_errno(|| unsafe { VirtualQuery(address as _, &mut pages, size_of_val(&pages)) }) != 0;
    (is_known && pages.State != MEM_FREE).then_some(pages)
}

fn end_of(pages: &MEMORY_BASIC_INFORMATION) -> usize {
    pages.BaseAddress as usize + pages.RegionSize
}

/// Whether the word at `address` can be read.
pub fn is_readable(address: usize) -> bool {
    readable_bytes(address, size_of::<usize>()) == size_of::<usize>()
}

/// How many of the `bytes` from `start` on can be read. A guard page can't, since a read would disarm it.
pub fn readable_bytes(start: usize, bytes: usize) -> usize {
    let is_open = |pages: &MEMORY_BASIC_INFORMATION| {
        pages.State == MEM_COMMIT && pages.Protect & (PAGE_NOACCESS | PAGE_EXECUTE | PAGE_GUARD) == 0
    };
    let mut readable = 0;
    while let Some(pages) = (readable < bytes).then(|| pages_at(start + readable)).flatten().filter(is_open) {
        readable = end_of(&pages) - start;
    }
    readable.min(bytes)
}

/// No memory is known to be readable without asking.
#[inline]
pub fn is_always_readable(_range: &Range<usize>) -> bool {
    false
}

/// Whether all of a range lies in one allocation, as a stack does.
pub fn is_mapped(start: usize, bytes: usize) -> bool {
    let [first, last] = [start, start + bytes - 1].map(|address| pages_at(address).map(|pages| pages.AllocationBase));
    first.is_some() && first == last
}

/// The size of the allocation or the view that starts at an address. It is zero if none does.
pub fn allocation_bytes(start: usize) -> usize {
    let mut end = start;
    while let Some(pages) = pages_at(end).filter(|pages| pages.AllocationBase as usize == start) {
        end = end_of(&pages);
    }
    end - start
}

/// Gives the pages under a range a protection, and returns the one that they had.
pub(super) fn protect(start: usize, bytes: usize, protection: u32) -> Option<u32> {
    let mut old = 0;
    // SAFETY: no caller takes a right away that the pages had at first.
    (keeping_errno(|| unsafe { VirtualProtect(start as _, bytes, protection, &mut old) }) != 0).then_some(old)
}

/// Makes the pages under a range writable, and returns the protection that they had. Code on them can still run.
pub(super) fn open_for_writing(start: usize, bytes: usize) -> Option<u32> {
    let is_code = pages_at(start)?.Protect & EXECUTABLE != 0;
    protect(start, bytes, if is_code { PAGE_EXECUTE_READWRITE } else { PAGE_READWRITE })
}

/// Makes the pages under a range writable.
pub fn make_writable(start: usize, bytes: usize, _executable: bool) -> bool {
    open_for_writing(start, bytes).is_some()
}
