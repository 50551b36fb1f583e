//! The way to the calling thread's state.
//!
//! Each thread has one word of its own. It is the address of the thread's [`Entry`], plus [`BUSY`] while a guard is
//! held.

use super::list::Entry;
use super::state::Thread;
use crate::arch::tls;
use crate::record::{ONE_ORDER, session, shield};
use leakline_wire::{Event, Gap};

const BUSY: usize = 1;

/// Proof that this thread is watched and is not recording already. While it is held, hooks pass calls straight on.
pub struct Guard(&'static Entry);

impl Guard {
    #[inline(always)]
    pub fn take() -> Option<Guard> {
        let word = tls::get();
        if word & BUSY != 0 {
            return None;
        }
        // SAFETY: the word is zero or the address of an entry, and entries are never freed.
        match unsafe { (word as *const Entry).as_ref() } {
            Some(entry) if entry.is_in_use() => {
                tls::set(word | BUSY);
                Some(Guard(entry))
            }
            stale => Guard::take_first(stale),
        }
    }

    /// Serves the first hook of a thread, or the first after a fork. Then `stale` is the entry that it had in the
    /// parent.
    #[cold]
    fn take_first(stale: Option<&Entry>) -> Option<Guard> {
        // SAFETY: no other thread uses this thread's entry, and this one holds no guard.
        let of_driver = stale.is_some_and(|entry| unsafe { &*entry.thread.get() }.calls.in_driver());
        tls::set(BUSY);
        let Some(session) = shield::own(session::watching).flatten() else {
            tls::set(0);
            return None;
        };
        let Some(entry) = shield::own(|| Entry::claim(session)).flatten() else {
            // The word stays busy, so this thread does not try again.
            session::report(Gap::LostEvents);
            return None;
        };
        tls::set(&raw const *entry as usize | BUSY);
        let mut guard = Guard(entry);
        guard.with(|thread| {
            thread.move_to_this_thread();
            thread.begin(of_driver);
            if entry.is_first() {
                thread.describe_program(session.image());
            }
        });
        Some(guard)
    }

    /// Runs `work` on the thread's state. A panic in it ends the watching, and not the program.
    #[inline(always)]
    pub fn with<T>(&mut self, work: impl FnOnce(&mut Thread) -> T) -> Option<T> {
        // SAFETY: only the entry's thread makes a guard for it, and only one at a time.
        let thread = unsafe { &mut *self.0.thread.get() };
        shield::own(|| work(thread))
    }
}

impl Drop for Guard {
    #[inline(always)]
    fn drop(&mut self) {
        tls::set(&raw const *self.0 as usize);
    }
}

/// Runs `work` on this thread's state, if it is watched and is not recording already.
#[inline(always)]
pub fn with<T>(work: impl FnOnce(&mut Thread) -> T) -> Option<T> {
    Guard::take()?.with(work)
}

/// Sends an event that has no stack, if this thread is watched and is not recording already.
#[inline(always)]
pub fn send(event: Event) {
    with(|thread| thread.channel.send(ONE_ORDER, 0, event));
}
