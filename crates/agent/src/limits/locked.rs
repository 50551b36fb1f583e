//! Tables behind a lock. No hook outside a device call may use one, and none may call a driver while it holds one.

use crate::os;
use std::hash::{BuildHasherDefault, DefaultHasher};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// The usual hasher would need a thread-local.
pub type Map<K, V> = std::collections::HashMap<K, V, BuildHasherDefault<DefaultHasher>>;

pub const fn empty<K, V>() -> Map<K, V> {
    Map::with_hasher(BuildHasherDefault::new())
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    os::keeping_errno(|| mutex.lock().unwrap_or_else(PoisonError::into_inner))
}
