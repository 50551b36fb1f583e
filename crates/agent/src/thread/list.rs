//! The list of the threads' states, which only grows.
//!
//! Hooks still fire after a thread's destructors have run, so a thread never gives its state back. A new thread takes
//! over that of one which the kernel says has ended.

use super::state::Thread;
use crate::os::{self, lasting};
use crate::record::session::{Current, Session};
use leakline_wire::session::Image;
use std::cell::{Cell, UnsafeCell};
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU32};

/// How many entries a new thread asks the kernel about before it makes its own.
const ENTRIES_TRIED: usize = 8;

/// What lasts from one session to the next, and is zeros again in a forked child.
pub struct ProcessWide {
    /// The first entry.
    head: AtomicPtr<()>,
    /// The id of the process, once it has called `vfork`.
    pub vfork_parent: AtomicU32,
}

/// It is set as the process starts, or as the agent is loaded.
static PROCESS_WIDE: OnceLock<Option<&ProcessWide>> = OnceLock::new();

pub fn process_wide() -> Option<&'static ProcessWide> {
    extern "C" fn forget_parent() {
        if let Some(Some(all)) = PROCESS_WIDE.get() {
            all.head.store(std::ptr::null_mut(), Relaxed);
            all.vfork_parent.store(0, Relaxed);
        }
    }
    // SAFETY: all its fields are atomics, and the handler only stores to them.
    *PROCESS_WIDE.get_or_init(|| unsafe { os::zeroed_in_forks(forget_parent) })
}

/// One thread's entry in the list. It is never freed, and only the thread that has it touches its cells.
pub struct Entry {
    /// The image that it records for, and that image's session.
    image: Cell<u32>,
    current: Cell<&'static Current>,
    /// The process that made it.
    pid: u32,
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
    /// Finds or makes an entry for the calling thread. `stale` is the one that it had in an earlier session, or in the
    /// process that it was forked from.
    pub fn claim(session: &'static Session, image: Image, stale: Option<&'static Entry>) -> Option<&'static Entry> {
        let (pid, thread_id) = (os::process_id(), os::thread_id());
        let own = stale.filter(|entry| entry.pid == pid && !entry.is_of(session));
        let Some(entry) = own.or_else(|| Entry::take_over(pid, thread_id)) else {
            return Entry::add(session, image, pid, thread_id);
        };
        if !entry.is_of(session) {
            // SAFETY: the entry is this thread's now, and the thread holds no guard for it.
            unsafe { &mut *entry.thread.get() }.move_to_session(session, image)?;
            entry.current.set(session.current);
            entry.image.set(image.number);
        }
        Some(entry)
    }

    /// Whether it was last used in this session, by this process or by the one that it was forked from.
    pub fn is_of(&self, session: &Session) -> bool {
        std::ptr::eq(self.current.get(), session.current)
    }

    /// Whether its image is the one being watched. A forked child has copies of its parent's entries, which are not.
    #[inline(always)]
    pub fn is_in_use(&self) -> bool {
        self.current.get().image.load(Relaxed) == self.image.get()
    }

    fn address(&self) -> *mut () {
        (&raw const *self).cast_mut().cast()
    }

    fn take_over(pid: u32, thread_id: u32) -> Option<&'static Entry> {
        let first = follow(&process_wide()?.head)?;
        let mut entry = follow(&first.cursor).unwrap_or(first);
        for _ in 0..ENTRIES_TRIED {
            let owner = entry.thread_id.load(Acquire);
            if os::thread_has_ended(pid, owner)
                && entry.thread_id.compare_exchange(owner, thread_id, AcqRel, Relaxed).is_ok()
            {
                return Some(entry);
            }
            entry = follow(&entry.next).unwrap_or(first);
            first.cursor.store(entry.address(), Release);
        }
        None
    }

    fn add(session: &'static Session, image: Image, pid: u32, thread_id: u32) -> Option<&'static Entry> {
        let head = &process_wide()?.head;
        let entry: &Entry = lasting::keep(Entry {
            image: image.number.into(),
            current: session.current.into(),
            pid,
            thread_id: thread_id.into(),
            next: AtomicPtr::default(),
            cursor: AtomicPtr::default(),
            thread: Thread::new(session, image)?.into(),
        })?;
        // The first entry stays first, and later ones go right behind it.
        if head.compare_exchange(std::ptr::null_mut(), entry.address(), AcqRel, Acquire).is_err() {
            let _ = follow(head)?.next.fetch_update(AcqRel, Acquire, |second| {
                entry.next.store(second, Release);
                Some(entry.address())
            });
        }
        Some(entry)
    }
}
