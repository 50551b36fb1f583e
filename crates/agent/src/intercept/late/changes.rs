//! The words of modules that have been pointed at hooks, and the lock under which they are changed.
//!
//! The program's threads wait for that lock only briefly, since its holder may be waiting for one of them.

use crate::os::{self, Module, Rewriter};
use std::cell::UnsafeCell;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU32, AtomicUsize};

/// The lock is held for one module at a time, and the largest take some tens of milliseconds.
const LONGEST_WAIT_NS: u64 = 1_000_000_000;
const NAP_NS: u32 = 200_000;

struct Change {
    place: usize,
    /// All its bits are flipped, so that the search for pointers does not find it here.
    hidden_old: usize,
    new: usize,
    /// It leads to the hook that calls [`while_unloading`], and so must be the last to be put back.
    guards_unloads: bool,
}

struct List(UnsafeCell<Vec<Change>>);
// SAFETY: only the holder of the lock touches it.
unsafe impl Sync for List {}

static LIST: List = List(UnsafeCell::new(Vec::new()));
/// The thread that has the lock, by its descriptor, or zero.
static HOLDER: AtomicUsize = AtomicUsize::new(0);
/// How many threads are in `dlclose`.
static UNLOADING: AtomicU32 = AtomicU32::new(0);

/// Proof that this thread has the lock.
pub struct Changes(Rewriter);

fn try_lock() -> bool {
    HOLDER.compare_exchange(0, os::thread_pointer(), SeqCst, SeqCst).is_ok()
}

/// Tries something until it succeeds or the wait has been too long. Returns whether it has succeeded.
fn patiently(mut attempt: impl FnMut() -> bool) -> bool {
    let started = os::now_ns();
    while !attempt() {
        if os::now_ns() - started > LONGEST_WAIT_NS {
            return false;
        }
        os::sleep_ns(NAP_NS);
    }
    true
}

impl Changes {
    pub fn begin() -> Option<Changes> {
        patiently(try_lock).then(|| Changes(Rewriter::default()))
    }

    fn list(&mut self) -> &mut Vec<Change> {
        // SAFETY: this thread has the lock, and has only one `Changes`.
        unsafe { &mut *LIST.0.get() }
    }

    /// As [`Rewriter::exchange`], and notes the change.
    ///
    /// # Safety
    /// As for that function. The loader's lock must be held, and [`Changes::end_module`] called before it is given up.
    pub unsafe fn make(&mut self, module: &Module, place: usize, [old, new]: [usize; 2], guards_unloads: bool) -> bool {
        // SAFETY: the caller vouches for it.
        let is_made = unsafe { self.0.exchange(module, place, [old, new]) };
        if is_made {
            let list = self.list();
            // A plugin that is loaded again and again would leave its entries each time.
            if list.len() == list.capacity() {
                list.retain(|change| change.place != place && Module::at(change.place).is_some());
                list.sort_unstable_by_key(|change| change.place);
                list.dedup_by_key(|change| (change.place, change.hidden_old, change.new));
                list.reserve(list.len().max(1));
            }
            list.push(Change { place, hidden_old: !old, new, guards_unloads });
        }
        is_made
    }

    /// Gives the module its protection back.
    pub fn end_module(&mut self) {
        self.0 = Rewriter::default();
    }
}

impl Drop for Changes {
    fn drop(&mut self) {
        self.end_module();
        HOLDER.store(0, SeqCst);
    }
}

/// Puts all words back that still lead to their hooks. It takes no lock of the loader's, so it may run inside `malloc`.
/// Returns whether it could be done now.
pub fn undo_all() -> bool {
    if !try_lock() {
        return false;
    }
    let mut changes = Changes(Rewriter::default());
    if UNLOADING.load(SeqCst) != 0 {
        return false;
    }
    let mut list = std::mem::take(changes.list());
    list.sort_unstable_by_key(|change| (change.guards_unloads, change.place));
    for Change { place, hidden_old, new, .. } in list {
        if let Some(module) = Module::at(place) {
            // SAFETY: `dlclose` waits for the lock, so the module stays. The old word is what the program had.
            unsafe { changes.0.exchange(&module, place, [new, !hidden_old]) };
        }
    }
    true
}

/// Runs a call that may unload modules.
pub fn while_unloading<T>(unload: impl FnOnce() -> T) -> T {
    UNLOADING.fetch_add(1, SeqCst);
    patiently(|| HOLDER.load(SeqCst) == 0);
    let result = unload();
    UNLOADING.fetch_sub(1, SeqCst);
    result
}

/// A child that was forked in the middle of a change would find the loader's lock taken for good.
pub fn keep_forks_out() {
    extern "C" fn before() {
        patiently(try_lock);
    }
    extern "C" fn after() {
        let _ = HOLDER.compare_exchange(os::thread_pointer(), 0, SeqCst, SeqCst);
    }
    os::late::around_forks(before, after);
}
