//! The [`Switch`] of a dormant process.

use super::address::Address;
use crate::os;
use leakline_wire::attach::Switch;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU32};

static SWITCH: AtomicPtr<Switch> = AtomicPtr::new(std::ptr::null_mut());
/// How many of its rings have been answered.
static ANSWERED: AtomicU32 = AtomicU32::new(0);

#[inline(always)]
fn get() -> Option<&'static Switch> {
    // SAFETY: it is null or a mapping that is never unmapped.
    unsafe { SWITCH.load(Acquire).as_ref() }
}

/// Forks share the switch with their parent. The collector's door lets in only those that it was rung for.
pub fn make() {
    // SAFETY: a switch is all atomics.
    if let Some(switch) = unsafe { os::sharing::shared_with_own_user::<Switch>() } {
        switch.put_label();
        SWITCH.store((&raw const *switch).cast_mut(), Release);
    }
}

pub fn exists() -> bool {
    get().is_some()
}

#[inline(always)]
pub fn is_ringing() -> bool {
    get().is_some_and(|switch| switch.rings.load(Relaxed) != ANSWERED.load(Relaxed))
}

/// The address that it was rung with. Only one thread gets that.
pub fn answer() -> Option<Address> {
    let switch = get()?;
    let rings = switch.rings.load(Acquire);
    (ANSWERED.swap(rings, Relaxed) != rings).then(|| Address::new(&switch.address()))?
}
