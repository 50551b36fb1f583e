//! A lock that `fork` takes too, once [`keep_out`] has been called.
//!
//! A thread of the agent's may be using the loader's list while the program forks. The child would then find the lock
//! of that list taken for good. Nobody waits long for this lock, since its holder may be waiting for the program.

use super::process::{now_ns, sleep_ns};
use super::threads::thread_pointer;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};

/// It is held for one module at a time, and the largest take some tens of milliseconds.
const LONGEST_WAIT_NS: u64 = 1_000_000_000;
const NAP_NS: u32 = 100_000;

/// The thread that has the lock, by its descriptor, or zero.
static HOLDER: AtomicUsize = AtomicUsize::new(0);
/// How many threads are waiting to fork. They go first.
static FORKING: AtomicUsize = AtomicUsize::new(0);
static KEEPS_OUT: AtomicBool = AtomicBool::new(false);

/// Proof that this thread has the lock.
pub struct Lock(());

/// Tries something until it succeeds or the wait has been too long.
pub(super) fn patiently<T>(mut attempt: impl FnMut() -> Option<T>) -> Option<T> {
    let mut started = None;
    loop {
        let result = attempt();
        if result.is_some() || started.is_some_and(|started| now_ns() - started > LONGEST_WAIT_NS) {
            return result;
        }
        started.get_or_insert_with(now_ns);
        sleep_ns(NAP_NS);
    }
}

impl Lock {
    /// Nothing if any thread has it, even this one.
    pub fn try_take() -> Option<Lock> {
        HOLDER.compare_exchange(0, thread_pointer(), SeqCst, SeqCst).is_ok().then(|| Lock(()))
    }

    /// Nothing if this thread has it already, or if another has kept it for too long.
    pub fn take() -> Option<Lock> {
        (HOLDER.load(SeqCst) != thread_pointer()).then_some(())?;
        patiently(|| (FORKING.load(SeqCst) == 0).then(Lock::try_take)?)
    }

    /// As [`Lock::take`], but nothing if the agent has never had a thread of its own.
    pub fn take_if_needed() -> Option<Lock> {
        KEEPS_OUT.load(SeqCst).then(Lock::take)?
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        HOLDER.store(0, SeqCst);
    }
}

/// Has `fork` take the lock from here on.
pub fn keep_out() {
    extern "C" fn before() {
        FORKING.fetch_add(1, SeqCst);
        std::mem::forget(patiently(Lock::try_take));
        FORKING.fetch_sub(1, SeqCst);
    }
    extern "C" fn in_parent() {
        let _ = HOLDER.compare_exchange(thread_pointer(), 0, SeqCst, SeqCst);
    }
    extern "C" fn in_child() {
        HOLDER.store(0, SeqCst);
        FORKING.store(0, SeqCst);
    }
    if !KEEPS_OUT.swap(true, SeqCst) {
        // SAFETY: the agent is never unloaded, so the handlers stay.
        unsafe { libc::pthread_atfork(Some(before), Some(in_parent), Some(in_child)) };
    }
}
