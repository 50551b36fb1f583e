//! The way to the calling thread's state.
//!
//! Each thread has one word of its own. It is the address of the thread's [`Entry`], plus [`BUSY`] while a guard is
//! held.

use super::list::{self, Entry};
use super::parts::{Agent, Composition};
use super::state::Thread;
use crate::arch::tls;
use crate::os;
use crate::record::session::{self, Session};
use crate::record::{ONE_ORDER, shield};
use leakline_wire::{Event, Gap};
use std::sync::atomic::Ordering::Relaxed;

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

    /// Serves the first hook of a thread, the first after a fork or in a new session, and all while none is joined.
    /// `stale` is the entry that the thread had before.
    #[cold]
    fn take_first(stale: Option<&'static Entry>) -> Option<Guard> {
        let word = tls::get();
        tls::set(BUSY);
        let Some(session) = shield::own(session_to_record_for).flatten() else {
            tls::set(word);
            return None;
        };
        let of_driver = stale.is_some_and(|entry| {
            // SAFETY: no other thread uses this thread's entry, and this one holds no guard.
            let calls = unsafe { &(*entry.thread.get()).calls };
            // A fork inside a call works for the driver. But the end of a call that outlasted its session was not seen.
            if entry.is_of(session) { calls.in_driver() } else { calls.is_of_driver() }
        });
        let claim = || session.image().and_then(|image| Some((image, Entry::claim(session, image, stale)?)));
        let Some((image, entry)) = shield::own(claim).flatten() else {
            session::report(Gap::LostEvents);
            // Otherwise the word stays busy, so that this thread does not try again. That would hold for later sessions.
            if session.is_late || session.collector_is_gone() {
                session.leave();
                tls::set(word);
            }
            return None;
        };
        tls::set(&raw const *entry as usize | BUSY);
        let mut guard = Guard(entry);
        guard.with(|thread| {
            thread.move_to_this_thread();
            thread.begin(of_driver);
            if !session.current.is_described.swap(true, Relaxed) {
                thread.describe_program(image, session.is_late);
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

/// The session, after doing what is due between two of them.
fn session_to_record_for() -> Option<&'static Session> {
    let session = session::watching();
    if session.is_some() || !session::needs_attention() || is_vfork_child() {
        return session;
    }
    os::keeping_errno(|| {
        session::take_untidy().into_iter().for_each(Agent::tidy_up);
        session::answer_switch()
    })
}

/// Readies the thread for a child that will run on its memory. That must neither be the first to need the thread's
/// state, which would be filed under the child's ids, nor join a session.
pub fn prepare_for_vfork() {
    drop(Guard::take());
    if let Some(all) = list::process_wide() {
        all.vfork_parent.store(os::process_id(), Relaxed);
    }
}

fn is_vfork_child() -> bool {
    list::process_wide().is_some_and(|all| ![0, os::process_id()].contains(&all.vfork_parent.load(Relaxed)))
}

/// Runs `allocate` under the guard if its block is not to be in the sample, as nearly none is.
#[inline(always)]
pub fn outside_sample<T>(bytes: usize, allocate: impl FnOnce() -> T) -> Option<T> {
    let mut guard = Guard::take()?;
    guard.with(|thread| thread.sampler.passes_over(bytes as u64))?.then(allocate)
}

/// Runs `work` while hooks pass this thread's calls straight on, whether or not the process is watched.
pub fn unwatched<T>(work: impl FnOnce() -> T) -> Option<T> {
    let word = tls::get();
    tls::set(word | BUSY);
    let result = shield::own(work);
    tls::set(word);
    result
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
