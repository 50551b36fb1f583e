//! Tells leakline what it can't see for itself: where a pass ends, what to ignore, and what a pool hands out.
//!
//! Outside `leakline run` every mark does nothing, so they can stay in a release build.
//!
//! ```
//! leakline_marks::phase(c"inference");
//! for size in 1..=5 {
//!     assert_eq!(vec![0u8; size].len(), size);
//!     leakline_marks::end_pass();
//! }
//! ```

mod agent;

use agent::{Kind, mark};
use std::ffi::CStr;
use std::marker::PhantomData;
use std::ptr::null;

/// Whether the program runs under leakline.
pub fn is_watching() -> bool {
    agent::entry().is_some()
}

/// Ends a pass. Five are enough for a verdict.
pub fn end_pass() {
    mark(Kind::Pass, null(), null(), 0);
}

/// Begins a phase. The passes of each phase are counted and judged separately.
pub fn phase(name: &CStr) {
    mark(Kind::Phase, name.as_ptr().cast(), null(), 0);
}

/// Ignores what this thread allocates or creates until the guard is dropped. Guards nest.
pub fn ignore() -> Ignore {
    mark(Kind::IgnoreBegin, null(), null(), 0);
    Ignore(PhantomData)
}

/// The guard of [`ignore`]. It can't leave its thread.
#[derive(Debug)]
#[must_use = "ignoring ends when the guard is dropped"]
pub struct Ignore(PhantomData<*const ()>);

impl Drop for Ignore {
    fn drop(&mut self) {
        mark(Kind::IgnoreEnd, null(), null(), 0);
    }
}

/// Says that a pool handed out a block. Both addresses are only names, and are never read.
pub fn pool_alloc<P: ?Sized, B: ?Sized>(pool: *const P, block: *const B, bytes: usize) {
    mark(Kind::PoolAlloc, pool.cast(), block.cast(), bytes);
}

/// Says that a pool got a block back. Call it before the block can be handed out again.
pub fn pool_free<P: ?Sized, B: ?Sized>(pool: *const P, block: *const B) {
    mark(Kind::PoolFree, pool.cast(), block.cast(), 0);
}
