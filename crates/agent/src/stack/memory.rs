//! Reads stack memory without ever faulting, whatever the unwind tables say.

use crate::arch::MIN_PAGE_BYTES;
use crate::os;
use std::ops::Range;

/// A stack pointer further below the top than this is on some other stack.
const MAX_STACK_BYTES: usize = 1 << 30;

#[derive(Default)]
pub struct Memory {
    /// The part of the thread's own stack that is known to be readable.
    low: usize,
    top: usize,
    /// Whether the stack's lower end has been met.
    at_guard: bool,
    /// The last page elsewhere that this walk found readable.
    foreign_page: usize,
}

impl Memory {
    pub fn below(top: usize) -> Memory {
        Memory { low: top & !(MIN_PAGE_BYTES - 1), top, ..Memory::default() }
    }

    /// Whether the word at `address` is known to lie on the thread's own stack.
    #[inline(always)]
    pub fn is_own(&self, address: usize) -> bool {
        self.low <= address && address <= self.top - size_of::<usize>()
    }

    #[inline(always)]
    pub fn contains(&self, range: &Range<usize>) -> bool {
        self.low <= range.start && range.end <= self.top
    }

    /// Begins a walk, and extends the known part down to `sp` if nothing unreadable lies between.
    #[inline(always)]
    pub fn start_at(&mut self, sp: usize) {
        self.foreign_page = 0;
        let page = sp & !(MIN_PAGE_BYTES - 1);
        if page < self.low && !self.at_guard {
            self.extend_to(page);
        }
    }

    #[cold]
    fn extend_to(&mut self, page: usize) {
        if self.top - page < MAX_STACK_BYTES && os::is_mapped(page, self.low - page) {
            while self.low > page && os::is_readable(self.low - MIN_PAGE_BYTES) {
                self.low -= MIN_PAGE_BYTES;
            }
            self.at_guard = self.low > page;
        }
    }

    #[inline(always)]
    pub fn read(&mut self, address: usize) -> Option<usize> {
        let page = address & !(MIN_PAGE_BYTES - 1);
        if !address.is_multiple_of(size_of::<usize>()) || page == 0 {
            return None;
        }
        if !self.is_own(address) && page != self.foreign_page {
            self.foreign_page = os::is_readable(page).then_some(page)?;
        }
        // SAFETY: the word is aligned and its page was found readable.
        Some(unsafe { (address as *const usize).read_volatile() })
    }
}
