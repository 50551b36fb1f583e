//! Finds memory for a block: on its stream's shelf, in the arena, on the other shelves, and last in a new chunk.

use super::classes::class_of;
use super::lane::{Lane, Span};
use super::store::{Growth, Store};
use super::{Config, Stats, Wait};
use crate::backend::{Backend, Queue};
use crate::sync::{Backoff, Deadline, Mutex, lock};
use crate::{Error, Result};
use std::sync::Arc;
use std::time::Duration;

/// How often [`Wait::ForStreams`] sees other threads allocate while it finds no room, before it gives up. Without a
/// bound, busy streams could keep a request that can never fit waiting for ever.
const LOST_RACES: u32 = 1000;

#[derive(Default)]
struct Lanes {
    all: Vec<Arc<Lane>>,
    /// The warm allocations of the lanes that are gone.
    warm: u64,
}

/// What a sweep of several lanes came to.
#[derive(Default)]
struct Swept {
    more_will_follow: bool,
    error: Option<Error>,
}

pub struct Engine {
    store: Store,
    lanes: Mutex<Lanes>,
    alignment_bits: u32,
    budget_bytes: usize,
    largest_block_bytes: usize,
    pub backend: Box<dyn Backend>,
}

impl Engine {
    pub fn new(backend: Box<dyn Backend>, config: Config) -> Self {
        let alignment = backend.alignment();
        let align_down = |bytes: usize| bytes / alignment * alignment;
        let largest_block_bytes =
            align_down(backend.largest_chunk_bytes().min(config.budget_bytes).min(usize::MAX / 4));
        let chunk_bytes = align_down(config.chunk_bytes.min(largest_block_bytes));
        Self {
            store: Store::new(Config { budget_bytes: align_down(config.budget_bytes), chunk_bytes }),
            lanes: Mutex::default(),
            alignment_bits: alignment.ilog2(),
            budget_bytes: config.budget_bytes,
            largest_block_bytes,
            backend,
        }
    }

    /// Also tidies up after dropped streams, which would pile up in a pool that never runs short.
    pub fn open_lane(&self, queue: Arc<dyn Queue>) -> Arc<Lane> {
        self.sweep(Lane::is_closed);
        let lane = Arc::new(Lane::new(queue));
        lock(&self.lanes).all.push(lane.clone());
        lane
    }

    #[inline]
    pub fn allocate(&self, lane: &Lane, bytes: usize, wait: Wait) -> Result<Span> {
        if bytes.max(1) > self.largest_block_bytes {
            let is_over_budget = bytes.max(1) > self.budget_bytes >> self.alignment_bits << self.alignment_bits;
            return Err(if is_over_budget { self.over_budget(bytes) } else { Error::OutOfMemory { bytes } });
        }
        let (class, units) = class_of((bytes + (1 << self.alignment_bits) - 1) >> self.alignment_bits);
        match lane.take(class) {
            Some(span) => Ok(span),
            None => {
                let span_bytes = (units << self.alignment_bits).min(self.largest_block_bytes);
                self.allocate_cold(lane, class, span_bytes, bytes, wait)
            }
        }
    }

    #[cold]
    fn allocate_cold(&self, lane: &Lane, class: usize, span_bytes: usize, bytes: usize, wait: Wait) -> Result<Span> {
        let deadline = Deadline::after(if let Wait::AtMost(timeout) = wait { timeout } else { Duration::ZERO });
        let (mut backoff, mut lost_races) = (Backoff::default(), 0);
        let piece = loop {
            if let Some(piece) = self.store.take(span_bytes) {
                break piece;
            }
            let allocations = self.stats().allocations;
            let swept = self.sweep(|_| true);
            let failure = match self.store.grow(&*self.backend, span_bytes)? {
                Growth::Grown(piece) => break piece,
                Growth::Unsettled => None,
                Growth::OverBudget => Some(self.over_budget(bytes)),
                Growth::OutOfMemory => Some(Error::OutOfMemory { bytes }),
            };
            if let Some(failure) = failure {
                let goes_on = match wait {
                    Wait::Never => false,
                    Wait::ForStreams => {
                        // Others may have taken what the sweep freed, and returned it since.
                        let stats = self.stats();
                        let lost_race = stats.allocations != allocations;
                        lost_races += u32::from(lost_race);
                        (swept.more_will_follow || lost_race)
                            && lost_races < LOST_RACES
                            && stats.in_use_bytes + span_bytes <= self.budget_bytes
                    }
                    Wait::AtMost(_) => !deadline.left().is_zero() && (swept.error.is_none() || swept.more_will_follow),
                };
                if !goes_on {
                    return Err(swept.error.unwrap_or(failure));
                }
            }
            backoff.pause();
            if let Some(span) = lane.take(class) {
                return Ok(span);
            }
        };
        // A view goes with its block, so under leakline a leaked block is one finding and not two.
        let _ignored = leakline_marks::ignore();
        let span = self.store.carve(piece, class)?;
        lane.count_out(span_bytes);
        Ok(span)
    }

    pub fn trim(&self, keep_bytes: usize) -> Result<usize> {
        let swept = self.sweep(|_| true);
        let released_bytes = self.store.trim(keep_bytes);
        swept.error.map_or(Ok(released_bytes), Err)
    }

    pub fn stats(&self) -> Stats {
        let mut stats = self.store.stats();
        let lanes = lock(&self.lanes);
        stats.warm_allocations = lanes.warm;
        for counts in lanes.all.iter().map(|lane| lane.counts()) {
            stats.blocks += counts.blocks;
            stats.in_use_bytes += counts.bytes;
            stats.warm_allocations += counts.warm;
        }
        stats.allocations += stats.warm_allocations;
        stats.cached_bytes = stats.reserved_bytes.saturating_sub(stats.in_use_bytes + stats.free_bytes);
        stats
    }

    fn over_budget(&self, bytes: usize) -> Error {
        Error::OverBudget { bytes, in_use_bytes: self.stats().in_use_bytes, budget_bytes: self.budget_bytes }
    }

    /// Moves what is idle from the chosen lanes to the arena. One broken stream does not stop the others.
    fn sweep(&self, is_chosen: impl Fn(&Lane) -> bool) -> Swept {
        let mut swept = Swept::default();
        let lanes = lock(&self.lanes).all.clone();
        for lane in lanes.iter().filter(|lane| is_chosen(lane)) {
            match lane.sweep(|spans| self.store.recycle(spans)) {
                Ok(more_will_follow) => swept.more_will_follow |= more_will_follow,
                Err(error) => swept.error = Some(error),
            }
            if lane.is_closed() && lane.is_empty() {
                let mut lanes = lock(&self.lanes);
                if let Some(index) = lanes.all.iter().position(|other| Arc::ptr_eq(other, lane)) {
                    lanes.warm += lanes.all.swap_remove(index).counts().warm;
                }
            }
        }
        swept
    }
}

/// Every stream and block is gone by now, but their work may not be done, and the chunks must outlast it.
impl Drop for Engine {
    fn drop(&mut self) {
        self.sweep(|_| true);
        let lanes = std::mem::take(&mut lock(&self.lanes).all);
        for lane in lanes {
            match lane.last_fence() {
                Some(fence) => fence.0.keep_until_done(self.store.keepsake()),
                None => std::mem::forget(self.store.keepsake()),
            }
        }
    }
}
