//! leakline's own allocator.
//!
//! The collector makes and frees millions of small values, and reads large tables at random. mimalloc is quicker at the
//! first than the C library, and its huge pages help with the second. But no hook can see it, so a leakline that is
//! itself being watched, as the demo's is, uses the C library's.

use mimalloc::MiMalloc;
use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::LazyLock;

/// The variable that leads an agent to its collector, in a form that needs no allocation.
const SESSION: &std::ffi::CStr = c"LEAKLINE_SESSION";

struct Allocator;

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

/// It is settled by the first allocation, and never changes.
static IS_WATCHED: LazyLock<bool> = LazyLock::new(|| leakline_platform::own::has_variable(SESSION));

/// Has freed memory go back to the system soon. By default that takes a second, in which a search for holders makes
/// and frees several times the memory that it needs at once.
pub fn give_back_promptly() {
    /// `mi_option_purge_delay` in mimalloc.h, which the crate has no name for.
    const PURGE_DELAY: libmimalloc_sys::mi_option_t = 15;
    const MILLISECONDS: std::ffi::c_long = 10;
    // SAFETY: it sets a number, before there is another thread.
    unsafe { libmimalloc_sys::mi_option_set(PURGE_DELAY, MILLISECONDS) }
}

/// Passes each of these functions on to the allocator that was chosen.
macro_rules! pass_on {
    ($(fn $name:ident($($argument:ident: $type:ty),*) -> $result:ty;)*) => {$(
        #[inline]
        unsafe fn $name(&self, $($argument: $type),*) -> $result {
            // SAFETY: the caller keeps the same contract, and the choice never changes.
            unsafe { if *IS_WATCHED { System.$name($($argument),*) } else { MiMalloc.$name($($argument),*) } }
        }
    )*};
}

// SAFETY: every call goes to one and the same sound allocator.
unsafe impl GlobalAlloc for Allocator {
    pass_on! {
        fn alloc(layout: Layout) -> *mut u8;
        fn alloc_zeroed(layout: Layout) -> *mut u8;
        fn realloc(block: *mut u8, layout: Layout, bytes: usize) -> *mut u8;
        fn dealloc(block: *mut u8, layout: Layout) -> ();
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_variable_is_the_sessions() {
        assert_eq!(super::SESSION.to_str(), Ok(leakline_wire::session::VARIABLE));
    }
}
