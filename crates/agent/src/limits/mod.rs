//! The limits that the user can set: a [`budget`] for device memory, and a cap on the commands in flight on each of
//! the [`lanes`]. Neither knows a device API.
//!
//! These take locks, which no hook outside a device call may. They run only when a limit is set, only inside device
//! calls, and never call a driver while a lock is held.

pub mod budget;
pub mod lanes;

use leakline_wire::session::Header;
use std::hash::{BuildHasherDefault, DefaultHasher};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// The usual hasher would need a thread-local.
pub type Map<K, V> = std::collections::HashMap<K, V, BuildHasherDefault<DefaultHasher>>;

static MAX_IN_FLIGHT: AtomicU32 = AtomicU32::new(0);
static DEVICE_BUDGET: AtomicU64 = AtomicU64::new(0);

/// Copies the limits, since the program can write over the shared memory.
pub fn read(header: &Header) {
    MAX_IN_FLIGHT.store(header.max_in_flight.load(Relaxed), Relaxed);
    DEVICE_BUDGET.store(header.device_budget.load(Relaxed), Relaxed);
}

pub const fn empty<K, V>() -> Map<K, V> {
    Map::with_hasher(BuildHasherDefault::new())
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    crate::os::keeping_errno(|| mutex.lock().unwrap_or_else(PoisonError::into_inner))
}
