//! The list of the threads' states, which only grows.
//!
//! Hooks still fire after a thread's destructors have run, so a thread never gives its state back. A new thread takes
//! over that of one which the kernel says has ended.

use super::state::Thread;
use crate::os::{self, lasting};
use crate::record::session::{Current, Session};
use leakline_wire::session::Image;
use std::cell::UnsafeCell;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU32};

/// How many entries a new thread asks the kernel about before it makes its own.
const ENTRIES_TRIED: usize = 8;

/// One thread's entry in the list. It is never freed.
pub struct Entry {
    /// The image that made it.
    image: u32,
    current: &'static Current,
    /// The thread that has it, or had it last.
    thread_id: AtomicU32,
    next: AtomicPtr<()>,
    /// The first entry notes here where the last search for a free one stopped.
    cursor: AtomicPtr<()>,
    pub thread: UnsafeCell<Thread>,
}

fn follow(link: &AtomicPtr<()>) -> Option<&'static Entry> {
    // SAFETY: only this module stores addresses in the links, and only those of entries, which are never freed.
    unsafe { link.load(Acquire).cast::<Entry>().as_ref() }
}

impl Entry {
    /// Finds or makes an entry for the calling thread.
    pub fn claim(session: &'static Session) -> Option<&'static Entry> {
        let (image, thread_id) = (session.image(), os::thread_id());
        Entry::take_over(session, image, thread_id).or_else(|| Entry::add(session, image, thread_id))
    }

    /// Whether its image is the one being watched. A forked child has copies of its parent's entries, which are not.
    #[inline(always)]
    pub fn is_in_use(&self) -> bool {
        self.current.image.load(Relaxed) == self.image
    }

    pub fn is_first(&self) -> bool {
        self.current.threads.load(Acquire) == self.address()
    }

    fn address(&self) -> *mut () {
        (&raw const *self).cast_mut().cast()
    }

    fn take_over(session: &Session, image: Image, thread_id: u32) -> Option<&'static Entry> {
        let first = follow(&session.current.threads)?;
        let mut entry = follow(&first.cursor).unwrap_or(first);
        for _ in 0..ENTRIES_TRIED {
            let owner = entry.thread_id.load(Acquire);
            if os::thread_has_ended(image.pid, owner)
                && entry.thread_id.compare_exchange(owner, thread_id, AcqRel, Relaxed).is_ok()
            {
                return Some(entry);
            }
            entry = follow(&entry.next).unwrap_or(first);
            first.cursor.store(entry.address(), Release);
        }
        None
    }

    fn add(session: &'static Session, image: Image, thread_id: u32) -> Option<&'static Entry> {
        let entry: &Entry = lasting::keep(Entry {
            image: image.number,
            current: session.current,
            thread_id: thread_id.into(),
            next: AtomicPtr::default(),
            cursor: AtomicPtr::default(),
            thread: Thread::new(session, image)?.into(),
        })?;
        // The first entry stays first, and later ones go right behind it.
        let head = &session.current.threads;
        if head.compare_exchange(std::ptr::null_mut(), entry.address(), AcqRel, Acquire).is_err() {
            let _ = follow(head)?.next.fetch_update(AcqRel, Acquire, |second| {
                entry.next.store(second, Release);
                Some(entry.address())
            });
        }
        Some(entry)
    }
}
