//! Stands aside for the sanitizers that replace malloc.
//!
//! They take the stack of each allocation by its frame pointers, and match suppressions against it. So the heap
//! hooks must leave no frame, as is the case when the heap is not watched.

use crate::arch::{Jump, before};
use crate::os::{Module, allocators, next};
use libc::{c_int, c_void, dl_phdr_info};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

type Visitor = unsafe extern "C" fn(*mut dl_phdr_info, usize, *mut c_void) -> c_int;

static WAS_LISTED: AtomicBool = AtomicBool::new(false);
static VISITOR: AtomicUsize = AtomicUsize::new(0);

// AddressSanitizer begins by listing the modules, and ends the program unless it is the first library in that list.
// The agent is left out of that one listing.
before!(dl_iterate_phdr, before_listing);
extern "C" fn before_listing(visitor: usize) -> Jump {
    let hides = !WAS_LISTED.load(Relaxed) && !WAS_LISTED.swap(true, Relaxed) && allocators::is_sanitizers();
    if hides {
        VISITOR.store(visitor, Relaxed);
    }
    Jump { to: next!(dl_iterate_phdr), first_argument: if hides { visit_others as Visitor as usize } else { visitor } }
}

unsafe extern "C" fn visit_others(info: *mut dl_phdr_info, size: usize, data: *mut c_void) -> c_int {
    // SAFETY: `info` is the loader's, and `before_listing` has stored the visitor that these arguments were meant for.
    unsafe {
        let visitor = std::mem::transmute::<usize, Visitor>(VISITOR.load(Relaxed));
        if Module::listed(&*info).exports().is_agent() { 0 } else { visitor(info, size, data) }
    }
}
