//! What the main thread and the observer say to each other.
//!
//! The main thread owns the collector. So whenever the observer needs something from the collector, it sends that work
//! over, and waits for the result.

use crate::outputs::Outputs;
use crate::searches::Moment;
use leakline_collector::{Collector, Draft, Remains};
use leakline_recording::{Recording, Run};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};

/// What the main thread asks of the observer.
pub enum Job {
    /// Look for holders now, in all processes. [`Message::Searched`] follows.
    Search(Moment),
    /// Look for holders in what a process has left as it began to end.
    SearchRemains(Box<Remains>),
    /// Make the final recording from this draft. [`Message::Finished`] follows.
    Finish(Box<Draft>),
}

/// Work for the main thread to do with the collector. It also gets the facts of the run so far.
pub type CollectorWork = Box<dyn FnOnce(&mut Collector, Run) + Send>;

/// What the observer tells the main thread.
pub enum Message {
    /// The observer waits until this has been done.
    Work(CollectorWork),
    /// A [`Job::Search`] is over.
    Searched,
    /// The final recording, and the outputs that the observer was given.
    Finished(Box<(Recording, Outputs)>),
}

/// The main thread's end of the link.
pub struct ToObserver {
    jobs: Sender<Job>,
    pub messages: Receiver<Message>,
    is_ending: Arc<AtomicBool>,
}

/// The observer's end of the link. The threads of a search share it.
pub struct ToMainThread {
    messages: Sender<Message>,
    wake: Box<dyn Fn() + Send + Sync>,
    is_ending: Arc<AtomicBool>,
}

/// Makes both ends, and the observer's queue of jobs. `wake` ends a nap of the main thread.
pub fn new(wake: impl Fn() + Send + Sync + 'static) -> (ToObserver, ToMainThread, Receiver<Job>) {
    let (job_sender, jobs) = mpsc::channel();
    let (message_sender, messages) = mpsc::channel();
    let is_ending = Arc::<AtomicBool>::default();
    let to_observer = ToObserver { jobs: job_sender, messages, is_ending: Arc::clone(&is_ending) };
    (to_observer, ToMainThread { messages: message_sender, wake: Box::new(wake), is_ending }, jobs)
}

impl ToObserver {
    /// Queues a job. Returns whether the observer is still there to do it.
    pub fn give(&self, job: Job) -> bool {
        self.jobs.send(job).is_ok()
    }

    /// Says whether the final recording is on its way. While it is, no update is worth finishing.
    pub fn set_ending(&self, is_ending: bool) {
        self.is_ending.store(is_ending, Ordering::Relaxed);
    }
}

impl ToMainThread {
    /// Sends a message, and wakes the main thread for it.
    pub fn tell(&self, message: Message) {
        let _ = self.messages.send(message);
        (self.wake)();
    }

    /// Has the main thread do some work with the collector, and returns the result. Gives nothing if the watch is over.
    pub fn ask<T: Send + 'static>(&self, work: impl FnOnce(&mut Collector, Run) -> T + Send + 'static) -> Option<T> {
        let (reply, answer) = mpsc::channel();
        self.tell(Message::Work(Box::new(move |collector, run| {
            let _ = reply.send(work(collector, run));
        })));
        answer.recv().ok()
    }

    /// Whether the final recording is on its way.
    pub fn is_ending(&self) -> bool {
        self.is_ending.load(Ordering::Relaxed)
    }
}
