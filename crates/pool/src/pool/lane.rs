//! What the pool keeps for one stream: the blocks returned to it, and the fences that will set them free.
//!
//! Returns are numbered. A fence covers the returns that came before it was enqueued, so returning a block needs no
//! call to the driver, and one fence serves any number of blocks. A block stays on the shelf, for its own stream to
//! take, until its fence is done and someone else needs the memory.

use super::arena::Extent;
use crate::backend::{Queue, View};
use crate::sync::{Mutex, lock};
use crate::{Fence, Result};
use std::collections::VecDeque;
use std::sync::Arc;

/// The memory of a block.
pub struct Span {
    pub extent: Extent,
    pub class: usize,
    pub view: View,
}

/// What a lane has handed out.
#[derive(Clone, Copy, Default)]
pub struct Counts {
    pub blocks: usize,
    pub bytes: usize,
    /// Allocations that the shelf served.
    pub warm: u64,
}

/// Spans with the numbers of their returns, the oldest first.
type Returned<T> = Vec<(u64, T)>;

#[derive(Default)]
struct Shelf {
    by_class: Vec<Returned<Span>>,
    /// Spans that several streams used. Each of their lanes holds one reference, and the last to let go frees it.
    shared: Returned<Arc<Span>>,
    spans: usize,
    /// The number of the last return.
    returned: u64,
    /// The work that came before the returns up to this one is done.
    done: u64,
    counts: Counts,
}

struct Fences {
    /// Gone once the stream is dropped.
    queue: Option<Arc<dyn Queue>>,
    /// Each with the last return that it covers.
    pending: VecDeque<(u64, Fence)>,
}

pub struct Lane {
    /// All that the warm path touches. It is never held across a call to the driver.
    shelf: Mutex<Shelf>,
    /// Held for the whole of a sweep, so that no other sweep misses the spans that are on their way to the arena.
    fences: Mutex<Fences>,
}

impl Lane {
    pub fn new(queue: Arc<dyn Queue>) -> Self {
        Self { shelf: Mutex::default(), fences: Mutex::new(Fences { queue: Some(queue), pending: VecDeque::new() }) }
    }

    pub fn counts(&self) -> Counts {
        lock(&self.shelf).counts
    }

    #[inline]
    pub fn take(&self, class: usize) -> Option<Span> {
        let mut shelf = lock(&self.shelf);
        let (_, span) = shelf.by_class.get_mut(class)?.pop()?;
        shelf.spans -= 1;
        shelf.counts.warm += 1;
        shelf.count_out(span.extent.bytes);
        Some(span)
    }

    /// Counts a block that came from the arena.
    pub fn count_out(&self, bytes: usize) {
        lock(&self.shelf).count_out(bytes);
    }

    /// Takes back a span that only this stream used.
    #[inline]
    pub fn put(&self, span: Span) {
        let mut shelf = lock(&self.shelf);
        shelf.count_in(span.extent.bytes);
        let number = shelf.next_return();
        if shelf.by_class.len() <= span.class {
            shelf.by_class.resize_with(span.class + 1, Vec::new);
        }
        shelf.by_class[span.class].push((number, span));
    }

    /// Takes back a span that other streams used too.
    pub fn put_shared<'a>(&self, span: Span, others: impl Iterator<Item = &'a Lane>) {
        let bytes = span.extent.bytes;
        let span = Arc::new(span);
        for other in others {
            lock(&other.shelf).share(span.clone());
        }
        let mut shelf = lock(&self.shelf);
        shelf.count_in(bytes);
        shelf.share(span);
    }

    /// Waits for all the stream's work, and remembers that it is done.
    pub fn synchronize(&self, queue: &dyn Queue) -> Result<()> {
        let returned = lock(&self.shelf).returned;
        queue.fence()?.wait()?;
        lock(&self.shelf).note_done(returned);
        Ok(())
    }

    /// Passes the spans whose work is done to `free`, and says whether others will follow. It never waits for work.
    pub fn sweep(&self, free: impl FnOnce(Vec<Span>)) -> Result<bool> {
        let mut fences = lock(&self.fences);
        let outcome = self.cover(&mut fences).and_then(|()| self.poll(&mut fences));
        let mut shelf = lock(&self.shelf);
        let spans = shelf.take_done();
        let more_will_follow = shelf.spans > 0 && (fences.queue.is_some() || !fences.pending.is_empty());
        drop(shelf);
        free(spans);
        outcome.map(|()| more_will_follow)
    }

    /// Enqueues the last fence. If that fails, what is on the shelf is never known to be idle, and stays there.
    pub fn close(&self) {
        let mut fences = lock(&self.fences);
        self.cover(&mut fences).ok();
        fences.queue = None;
    }

    pub fn is_closed(&self) -> bool {
        lock(&self.fences).queue.is_none()
    }

    pub fn is_empty(&self) -> bool {
        lock(&self.shelf).spans == 0
    }

    /// The fence that covers every return, if there is one.
    pub fn last_fence(&self) -> Option<Fence> {
        let fences = lock(&self.fences);
        let returned = lock(&self.shelf).returned;
        fences.pending.back().filter(|(covered, _)| *covered == returned).map(|(_, fence)| fence.clone())
    }

    /// Makes sure that a fence covers all that is on the shelf.
    fn cover(&self, fences: &mut Fences) -> Result<()> {
        let shelf = lock(&self.shelf);
        let covered = fences.pending.back().map_or(0, |(covered, _)| *covered).max(shelf.done);
        let (returned, is_needed) = (shelf.returned, shelf.spans > 0 && shelf.returned > covered);
        drop(shelf);
        if let Some(queue) = fences.queue.as_ref().filter(|_| is_needed) {
            let fence = queue.fence()?;
            fences.pending.push_back((returned, fence));
        }
        Ok(())
    }

    /// A fence that failed proves nothing. It is dropped, and the next sweep enqueues another.
    fn poll(&self, fences: &mut Fences) -> Result<()> {
        while let Some((covered, fence)) = fences.pending.pop_front() {
            if !fence.is_done()? {
                fences.pending.push_front((covered, fence));
                break;
            }
            lock(&self.shelf).note_done(covered);
        }
        Ok(())
    }
}

impl Shelf {
    fn count_out(&mut self, bytes: usize) {
        self.counts.blocks += 1;
        self.counts.bytes += bytes;
    }

    fn count_in(&mut self, bytes: usize) {
        self.counts.blocks -= 1;
        self.counts.bytes -= bytes;
    }

    fn next_return(&mut self) -> u64 {
        self.spans += 1;
        self.returned += 1;
        self.returned
    }

    fn share(&mut self, span: Arc<Span>) {
        let number = self.next_return();
        self.shared.push((number, span));
    }

    fn note_done(&mut self, number: u64) {
        self.done = self.done.max(number);
    }

    fn take_done(&mut self) -> Vec<Span> {
        fn drain<T>(returned: &mut Returned<T>, done: u64) -> impl ExactSizeIterator<Item = T> {
            let count = returned.partition_point(|(number, _)| *number <= done);
            returned.drain(..count).map(|(_, span)| span)
        }
        let mut spans: Vec<Span> = self.by_class.iter_mut().flat_map(|bin| drain(bin, self.done)).collect();
        let shared = drain(&mut self.shared, self.done);
        self.spans -= spans.len() + shared.len();
        spans.extend(shared.filter_map(Arc::into_inner));
        spans
    }
}
