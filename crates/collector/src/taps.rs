//! Takes words out of the rings, also while the collector is busy with something else.
//!
//! A busy thread fills its ring in a millisecond, and a pass over a large table takes longer than that. So a ring
//! that is nearly full wakes the rescuer, a thread that only moves words to an inbox. The program waits only once the
//! inboxes are full too.

use crate::shared::{Mapped, SharedHeader};
use leakline_platform::threads;
use leakline_wire::nursery::Nursery;
use leakline_wire::ring::{self, Damaged, Storm};
use std::collections::VecDeque;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

/// The most words in all inboxes together: 32 MiB, which is about a tenth of a second of a busy program.
const MAX_RESCUED_WORDS: usize = 4 << 20;
/// How often the rescuer looks whether the collector is still there.
const NAP_NS: u32 = 500_000_000;

/// Words from one ring, oldest first. Each chunk has whole records, and none is empty.
pub type Chunks = VecDeque<Vec<u64>>;

/// What the collector and the rescuer share for one ring.
#[derive(Default)]
struct Inbox {
    /// How many words have been read from the ring.
    position: u64,
    /// What the rescuer has read, and the collector has not taken yet.
    rescued: Chunks,
    is_damaged: bool,
    /// The ring must not be read any more, since it may be another thread's.
    is_closed: bool,
}

/// The reading end of one ring.
pub struct Tap {
    mapped: Mapped,
    inbox: Mutex<Inbox>,
    all: Arc<AllTaps>,
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Tap {
    /// Moves all that has been written to the end of `out`.
    pub fn drain(&self, out: &mut Chunks) -> Result<(), Damaged> {
        let inbox = &mut *locked(&self.inbox);
        out.extend(self.take_rescued(inbox));
        out.extend(self.take_written(inbox));
        if inbox.is_damaged { Err(Damaged) } else { Ok(()) }
    }

    fn take_written(&self, inbox: &mut Inbox) -> Option<Vec<u64>> {
        let mut chunk = Vec::new();
        inbox.is_damaged |= self.mapped.ring().drain(&mut inbox.position, &mut chunk).is_err();
        (!chunk.is_empty()).then_some(chunk)
    }

    fn take_rescued(&self, inbox: &mut Inbox) -> Chunks {
        for chunk in &inbox.rescued {
            self.all.rescued_words.fetch_sub(chunk.len(), Relaxed);
        }
        std::mem::take(&mut inbox.rescued)
    }

    pub fn set_storm(&self, storm: Storm) {
        self.mapped.ring().set_storm(storm);
    }

    /// The ring as a nursery, if its process has made it one.
    pub fn nursery(&self) -> Option<Nursery<'_>> {
        self.mapped.ring().is_nursery().then(|| self.mapped.ring().as_nursery())
    }

    /// Moves the words of a ring that is at least half full to its inbox.
    fn rescue(&self) {
        let inbox = &mut *locked(&self.inbox);
        if !inbox.is_closed
            && self.mapped.ring().waiting() >= ring::WORDS as u64 / 2
            && let Some(chunk) = self.take_written(inbox)
        {
            self.all.rescued_words.fetch_add(chunk.len(), Relaxed);
            inbox.rescued.push_back(chunk);
        }
    }

    /// Drops what was rescued, and has the rescuer leave the ring alone.
    pub fn close(&self) {
        let mut inbox = locked(&self.inbox);
        self.take_rescued(&mut inbox);
        inbox.is_closed = true;
    }
}

/// What the rescuer shares with all taps.
#[derive(Default)]
struct AllTaps {
    /// The taps that have been busy. The rescuer looks at no others.
    busy: Mutex<Vec<Weak<Tap>>>,
    rescued_words: AtomicUsize,
}

/// Opens taps, and starts the rescuer for the first busy one.
#[derive(Default)]
pub struct Taps {
    all: Arc<AllTaps>,
    has_rescuer: bool,
}

impl Taps {
    pub fn open(&self, mapped: Mapped) -> Arc<Tap> {
        Arc::new(Tap { mapped, inbox: Mutex::default(), all: self.all.clone() })
    }

    /// Has the rescuer look after a ring from now on. If that thread can't be started, the program waits a little more.
    pub fn look_after(&mut self, tap: &Arc<Tap>, header: &SharedHeader) {
        locked(&self.all.busy).push(Arc::downgrade(tap));
        if !std::mem::replace(&mut self.has_rescuer, true) {
            let (all, header) = (Arc::downgrade(&self.all), header.clone());
            _ = threads::spawn(move || rescue(&all, &header));
        }
    }
}

/// The rescuer's thread. It ends once the [`Taps`] and every tap have been dropped.
fn rescue(all: &Weak<AllTaps>, header: &SharedHeader) {
    loop {
        let has_rung = header.alarm.listen(NAP_NS);
        let Some(all) = all.upgrade() else { return };
        if has_rung && all.rescued_words.load(Relaxed) < MAX_RESCUED_WORDS {
            locked(&all.busy).retain(|tap| {
                let Some(tap) = tap.upgrade() else { return false };
                tap.rescue();
                true
            });
        }
    }
}
