//! The window's thread. It launches jobs in batches of half the window, with a fence after each, so that the device
//! has one batch to run while the next is enqueued. It calls neither the driver nor the launcher under the lock.

use super::Shared;
use super::backlog::Backlog;
use crate::sync::{Backoff, lock, wait};
use crate::{Error, Fence, JobError, Result, Stream};
use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

pub struct Feeder<J> {
    shared: Arc<Shared<J>>,
    stream: Stream,
    max_in_flight: usize,
    /// A fence for each batch in the driver, with the count of jobs that are done when it is.
    batches: VecDeque<(u64, Fence)>,
    launched: u64,
    completed: u64,
}

impl<J> Feeder<J> {
    pub fn new(shared: Arc<Shared<J>>, stream: Stream, max_in_flight: usize) -> Self {
        Self { shared, stream, max_in_flight, batches: VecDeque::new(), launched: 0, completed: 0 }
    }

    pub fn run(mut self, mut launcher: impl FnMut(&Stream, J) -> Result<(), JobError>) {
        let outcome = catch_unwind(AssertUnwindSafe(|| self.feed(&mut launcher))).unwrap_or(Err(Error::Panicked));
        let mut state = lock(&self.shared.state);
        state.progress.launched = self.launched;
        state.failure = outcome.err();
        let discarded = std::mem::replace(&mut state.backlog, Backlog::new());
        drop(state);
        self.shared.settled.notify_all();
        drop(discarded);
        // What the launcher owns must outlast the work that it enqueued.
        if self.launched > self.completed {
            self.stream.synchronize().ok();
        }
    }

    /// Returns when the window closes or fails.
    fn feed(&mut self, launcher: &mut impl FnMut(&Stream, J) -> Result<(), JobError>) -> Result<()> {
        self.stream.0.queue.bind_thread()?;
        let (shared, mut batch, mut backoff) = (self.shared.clone(), Vec::new(), Backoff::default());
        loop {
            let room = self.max_in_flight - (self.launched - self.completed) as usize;
            let mut state = lock(&shared.state);
            while state.backlog.len() == 0 && self.batches.is_empty() && !state.is_closing {
                state.feeder_sleeps = true;
                state = wait(&shared.wakes_feeder, state);
            }
            if state.is_closing {
                return Ok(());
            }
            state.backlog.take(room.min(self.max_in_flight.div_ceil(2)), &mut batch);
            let gate = state.backlog.gate();
            drop(state);

            if !batch.is_empty() {
                self.launch(&mut batch, launcher)?;
            } else if room == 0 {
                self.batches.front().map_or(Ok(()), |(_, fence)| fence.wait())?;
                self.retire();
            } else if gate.map_or(Ok(false), |gate| gate.is_done()).map_err(|error| self.blame_next(error.into()))? {
                lock(&shared.state).backlog.pass_gate();
            } else if self.batches.front().map_or(Ok(false), |(_, fence)| fence.is_done())? {
                self.retire();
            } else {
                // Any of a new job, an open gate, a finished batch and a drop could come first.
                backoff.pause();
                continue;
            }
            backoff = Backoff::default();
        }
    }

    fn launch(
        &mut self,
        batch: &mut Vec<J>,
        launcher: &mut impl FnMut(&Stream, J) -> Result<(), JobError>,
    ) -> Result<()> {
        for job in batch.drain(..) {
            launcher(&self.stream, job).map_err(|cause| self.blame_next(cause))?;
            self.launched += 1;
        }
        self.batches.push_back((self.launched, self.stream.fence()?));
        lock(&self.shared.state).progress.launched = self.launched;
        Ok(())
    }

    /// Counts the oldest batch as done.
    fn retire(&mut self) {
        self.completed = self.batches.pop_front().map_or(self.completed, |(count, _)| count);
        let mut state = lock(&self.shared.state);
        state.progress.completed = self.completed;
        if state.awaited <= self.completed {
            state.awaited = u64::MAX;
            self.shared.settled.notify_all();
        }
    }

    fn blame_next(&self, cause: JobError) -> Error {
        Error::Job { index: self.launched, cause: cause.into() }
    }
}
