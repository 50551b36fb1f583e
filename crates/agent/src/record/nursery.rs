//! The process's *nursery*: a table in shared memory, in which small blocks wait during a storm of new stacks.

use leakline_wire::nursery::Nursery;
use leakline_wire::ring::Ring;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr};

/// All zeros is a process without a nursery.
pub struct SharedNursery {
    is_claimed: AtomicBool,
    ring: AtomicPtr<Ring>,
}

impl SharedNursery {
    #[inline(always)]
    pub fn get(&self) -> Option<Nursery<'static>> {
        // SAFETY: it is null or a ring, which is never unmapped.
        unsafe { self.ring.load(Acquire).as_ref() }.map(Ring::as_nursery)
    }

    /// Turns a new ring into the nursery. Only the first thread to come here tries.
    pub fn claim(&self, new_ring: impl FnOnce() -> Option<&'static Ring>) {
        if !self.is_claimed.swap(true, Relaxed)
            && let Some(ring) = new_ring()
        {
            ring.become_nursery();
            self.ring.store((&raw const *ring).cast_mut(), Release);
        }
    }

    /// A forked child must not write to its parent's nursery.
    pub fn forget(&self) {
        self.is_claimed.store(false, Relaxed);
        self.ring.store(std::ptr::null_mut(), Release);
    }
}
