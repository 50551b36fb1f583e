//! Changes words of loaded modules while other threads run.

use super::memory::{make_writable, page_bytes, page_of};
use super::module::Module;
use crate::arch::linux::syscall;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{AcqRel, Relaxed};

/// It keeps the last read-only page that it wrote to open until it is dropped, since each change of protection
/// interrupts all threads. So there must be only one at a time.
#[derive(Default)]
pub struct Rewriter {
    open_page: Option<usize>,
}

impl Rewriter {
    /// Puts `new` in the place of `old`, if that is what a variable of `module` has. Returns whether it did.
    ///
    /// # Safety
    /// The module must have been relocated, and must stay loaded until this is dropped or has gone on to another. `new`
    /// must do for the program what `old` does.
    pub unsafe fn exchange(&mut self, module: &Module, place: usize, [old, new]: [usize; 2]) -> bool {
        if !place.is_multiple_of(size_of::<usize>()) || !module.is_variable(place) {
            return false;
        }
        // SAFETY: it is an aligned word of a loaded module.
        let word = unsafe { AtomicUsize::from_ptr(place as *mut usize) };
        if word.load(Relaxed) != old {
            return false;
        }
        if module.is_protected_after_relocation(place) && self.open_page != Some(page_of(place)) {
            self.close();
            if !make_writable(place, size_of::<usize>(), false) {
                return false;
            }
            self.open_page = Some(page_of(place));
        }
        word.compare_exchange(old, new, AcqRel, Relaxed).is_ok()
    }

    fn close(&mut self) {
        if let Some(page) = self.open_page.take() {
            // SAFETY: the page gets back the protection that the loader gave it.
            unsafe { syscall(libc::SYS_mprotect, [page, page_bytes(), libc::PROT_READ as usize]) };
        }
    }
}

impl Drop for Rewriter {
    fn drop(&mut self) {
        self.close();
    }
}
