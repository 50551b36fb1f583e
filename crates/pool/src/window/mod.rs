//! The submission window. Callers add to the `backlog`, and the `feeder` thread moves jobs from there to the driver.

mod backlog;
mod feeder;

use crate::sync::{Condvar, Deadline, Mutex, lock, thread, wait_at_most};
use crate::{Error, Fence, JobError, Result, Stream};
use backlog::Backlog;
use std::sync::Arc;
use std::time::Duration;

/// How far a window has come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Progress {
    /// The jobs handed over.
    pub submitted: u64,
    /// Those of them that were given to the driver.
    pub launched: u64,
    /// Those of them that are known to be done.
    pub completed: u64,
}

struct State<J> {
    backlog: Backlog<J>,
    progress: Progress,
    /// The first failure, which stops the window for good.
    failure: Option<Error>,
    is_closing: bool,
    /// Whether the feeder needs to be woken. That is a system call, which most submissions can spare.
    feeder_sleeps: bool,
    /// The lowest count of completed jobs that a caller waits for.
    awaited: u64,
}

struct Shared<J> {
    state: Mutex<State<J>>,
    wakes_feeder: Condvar,
    /// The jobs up to `State::awaited` are done, or one failed.
    settled: Condvar,
}

/// Holds any number of jobs for a stream, and keeps at most a given number of them in the driver.
///
/// A job is any value. The window's own thread passes each to the launcher, in order, which enqueues its work on the
/// stream. A gated job, and all after it, stay out of the driver until the gate is open. Submitting never blocks, so
/// the thread that submits may also be the one that opens the gates.
///
/// Dropping the window discards the jobs that are not launched, and waits for those that are.
///
/// ```
/// use leakline_pool::{Config, Gate, Pool, Window, backend::Host};
///
/// let stream = Pool::new(Host, Config::default()).stream()?;
/// let (results, received) = std::sync::mpsc::channel();
/// let window = Window::new(&stream, 8, move |stream, number: u32| {
///     let results = results.clone();
///     Ok(Host::enqueue(stream, move || results.send(number * 2).unwrap())?)
/// })?;
/// let gate = Gate::new();
/// for number in 0..1000 {
///     window.submit_after(&gate.fence(), number)?;
/// }
/// assert_eq!(window.progress().launched, 0);
/// gate.open();
/// window.finish()?;
/// assert_eq!(received.try_iter().sum::<u32>(), 999_000);
/// # Ok::<(), leakline_pool::Error>(())
/// ```
#[must_use = "dropping a window discards its jobs: call `finish` first"]
pub struct Window<J> {
    shared: Arc<Shared<J>>,
    feeder: Option<thread::JoinHandle<()>>,
}

impl<J: Send + 'static> Window<J> {
    /// Starts a window of `max_in_flight` jobs. On CUDA, the pool's context is current when `launcher` is called.
    ///
    /// The launcher may submit jobs, but must not wait for its own window.
    pub fn new(
        stream: &Stream,
        max_in_flight: usize,
        launcher: impl FnMut(&Stream, J) -> Result<(), JobError> + Send + 'static,
    ) -> Result<Self> {
        if max_in_flight == 0 {
            return Err(Error::Invalid("a window must let at least one job into the driver"));
        }
        let state = Mutex::new(State {
            backlog: Backlog::new(),
            progress: Progress::default(),
            failure: None,
            is_closing: false,
            feeder_sleeps: false,
            awaited: u64::MAX,
        });
        let shared = Arc::new(Shared { state, wakes_feeder: Condvar::new(), settled: Condvar::new() });
        let feeder = feeder::Feeder::new(shared.clone(), stream.clone(), max_in_flight);
        let feeder = thread::Builder::new().name("pool window".into()).spawn(move || feeder.run(launcher));
        Ok(Self { shared, feeder: Some(feeder.map_err(Error::no_thread)?) })
    }

    /// Hands over a job. If the window has failed, this drops the job and gives that failure.
    pub fn submit(&self, job: J) -> Result<()> {
        self.push(None, job)
    }

    /// Hands over a job that is launched only once `gate` is done.
    pub fn submit_after(&self, gate: &Fence, job: J) -> Result<()> {
        self.push(Some(gate), job)
    }

    /// Blocks until the jobs submitted so far are done, or gives the window's failure. More jobs may follow a success.
    pub fn finish(&self) -> Result<()> {
        self.finish_within(Duration::MAX)
    }

    /// The same, but gives [`Error::TimedOut`] after `timeout`. The jobs go on.
    pub fn finish_within(&self, timeout: Duration) -> Result<()> {
        let deadline = Deadline::after(timeout);
        let mut state = lock(&self.shared.state);
        let target = state.progress.submitted;
        loop {
            state.failure.clone().map_or(Ok(()), Err)?;
            if state.progress.completed >= target {
                return Ok(());
            }
            state.awaited = state.awaited.min(target);
            match deadline.left() {
                Duration::ZERO => return Err(Error::TimedOut),
                left => state = wait_at_most(&self.shared.settled, state, left),
            }
        }
    }

    /// The counts as they are now.
    pub fn progress(&self) -> Progress {
        lock(&self.shared.state).progress
    }

    fn push(&self, gate: Option<&Fence>, job: J) -> Result<()> {
        let mut state = lock(&self.shared.state);
        state.failure.clone().map_or(Ok(()), Err)?;
        state.backlog.push(gate, job);
        state.progress.submitted += 1;
        if std::mem::take(&mut state.feeder_sleeps) {
            self.shared.wakes_feeder.notify_one();
        }
        Ok(())
    }
}

impl<J> Drop for Window<J> {
    fn drop(&mut self) {
        lock(&self.shared.state).is_closing = true;
        self.shared.wakes_feeder.notify_one();
        // A launcher that held the last reference can't wait for its own thread.
        if let Some(feeder) = self.feeder.take().filter(|feeder| feeder.thread().id() != thread::current().id()) {
            feeder.join().ok();
        }
    }
}
