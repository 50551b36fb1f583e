//! The words of modules that have been pointed at hooks. They are changed under the lock of [`forks`].

use crate::os::forks::{self, Lock};
use crate::os::{Module, Rewriter};
use std::cell::UnsafeCell;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;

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
/// How many threads are in `dlclose`.
static UNLOADING: AtomicU32 = AtomicU32::new(0);

/// The right to change words. Its fields are dropped in their order.
pub struct Changes {
    rewriter: Rewriter,
    _lock: Lock,
}

impl Changes {
    pub fn begin() -> Option<Changes> {
        Lock::take().map(Changes::under)
    }

    fn under(lock: Lock) -> Changes {
        Changes { rewriter: Rewriter::default(), _lock: lock }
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
        let is_made = unsafe { self.rewriter.exchange(module, place, [old, new]) };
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
        self.rewriter = Rewriter::default();
    }
}

/// Puts all words back that still lead to their hooks. It takes no lock of the loader's, so it may run inside `malloc`.
/// Returns whether it could be done now.
pub fn undo_all() -> bool {
    let Some(mut changes) = Lock::try_take().map(Changes::under) else { return false };
    if UNLOADING.load(SeqCst) != 0 {
        return false;
    }
    let mut list = std::mem::take(changes.list());
    list.sort_unstable_by_key(|change| (change.guards_unloads, change.place));
    for Change { place, hidden_old, new, .. } in list {
        if let Some(module) = Module::at(place) {
            // SAFETY: `dlclose` waits for the lock, so the module stays. The old word is what the program had.
            unsafe { changes.rewriter.exchange(&module, place, [new, !hidden_old]) };
        }
    }
    true
}

/// Runs a call that may unload modules.
pub fn while_unloading<T>(unload: impl FnOnce() -> T) -> T {
    UNLOADING.fetch_add(1, SeqCst);
    drop(forks::Lock::take_if_needed());
    let result = unload();
    UNLOADING.fetch_sub(1, SeqCst);
    result
}
