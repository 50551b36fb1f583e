//! Things that can be waited for: a point in a stream, a driver's event, or a gate that the program opens.

use crate::backend::{Keepsake, Signal};
use crate::sync::{Condvar, Mutex, lock, wait};
use crate::{Error, Result};
use std::sync::Arc;

/// Something that is not done at first, and then is done, or has failed, for good. Clones share it.
#[derive(Clone)]
pub struct Fence(pub(crate) Arc<dyn Signal>);

impl Fence {
    /// Wraps a backend's signal.
    pub fn new(signal: impl Signal) -> Self {
        Self(Arc::new(signal))
    }

    /// Whether it is done. This never blocks.
    pub fn is_done(&self) -> Result<bool> {
        self.0.is_done()
    }

    /// Blocks until it is done.
    pub fn wait(&self) -> Result<()> {
        self.0.wait()
    }

    pub(crate) fn is(&self, other: &Fence) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

/// A fence that the program opens itself. If it is dropped unopened, its fence fails, so nothing waits for ever.
#[derive(Default)]
pub struct Gate(Arc<Latch>);

impl Gate {
    /// Makes a closed gate.
    pub fn new() -> Self {
        Self::default()
    }

    /// The fence that is done once the gate is open.
    pub fn fence(&self) -> Fence {
        Fence(self.0.clone())
    }

    /// Opens the gate.
    pub fn open(self) {
        self.settle(Ok(()));
    }

    /// Only the first outcome counts.
    pub(crate) fn settle(&self, outcome: Result<()>) {
        let mut state = lock(&self.0.state);
        state.outcome.get_or_insert(outcome);
        let keepsakes = std::mem::take(&mut state.keepsakes);
        drop(state);
        drop(keepsakes);
        self.0.decided.notify_all();
    }
}

impl Drop for Gate {
    fn drop(&mut self) {
        self.settle(Err(Error::Abandoned));
    }
}

#[derive(Default)]
struct Latch {
    state: Mutex<LatchState>,
    decided: Condvar,
}

#[derive(Default)]
struct LatchState {
    outcome: Option<Result<()>>,
    keepsakes: Vec<Keepsake>,
}

impl Signal for Latch {
    fn is_done(&self) -> Result<bool> {
        lock(&self.state).outcome.clone().transpose().map(|outcome| outcome.is_some())
    }

    fn wait(&self) -> Result<()> {
        let mut state = lock(&self.state);
        loop {
            match &state.outcome {
                Some(outcome) => return outcome.clone(),
                None => state = wait(&self.decided, state),
            }
        }
    }

    // Waiting here would never end if the caller is the very work that the fence follows.
    fn keep_until_done(&self, keepsake: Keepsake) {
        let mut state = lock(&self.state);
        if state.outcome.is_none() {
            state.keepsakes.push(keepsake);
        }
    }
}
