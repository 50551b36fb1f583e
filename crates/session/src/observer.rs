//! The thread that judges the run while it lasts. It keeps the recording on disk current, looks for what holds each
//! leak, and says when there is one. The collector's thread does none of that, since the program waits for it.

use crate::destination::Destination;
use crate::searches::{Moment, Searches};
use crate::warning::Warning;
use crate::{conclusion, progress};
use leakline_collector::{Assembler, Collector, Draft, Remains, Snapshot};
use leakline_files::excerpts;
use leakline_gate::Gate;
use leakline_platform::threads::own_cpu_time;
use leakline_recording::{HeapMode, Recording, Run};
use leakline_report::{Report, printable};
use leakline_verdict::Judgement;
use std::io::{Write, stderr};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

/// Looks come after this long, and then twice as late each time, up to `EVERY`.
const FIRST_LOOK: Duration = Duration::from_millis(500);
const EVERY: Duration = Duration::from_secs(2);
/// After a look comes a rest this many times as long, which bounds their cost.
const REST: u32 = 15;

pub enum Job {
    /// Look for holders now, in all processes. [`Message::Searched`] follows.
    Search(Moment),
    /// Look for holders in what a process has left as it began to end.
    SearchRemains(Box<Remains>),
    /// The run is over.
    Finish(Box<Draft>),
}

/// Work for the collector's thread, which gets the run so far.
pub type Errand = Box<dyn FnOnce(&mut Collector, Run) + Send>;

pub enum Message {
    Errand(Errand),
    Searched,
    Finished(Box<(Recording, Outputs)>),
}

/// The way to the collector's thread.
pub struct Line {
    pub messages: Sender<Message>,
    pub wake: Box<dyn Fn() + Send + Sync>,
    /// The last look is on its way.
    pub is_ending: Arc<AtomicBool>,
}

impl Line {
    fn tell(&self, message: Message) {
        let _ = self.messages.send(message);
        (self.wake)();
    }

    /// Has the collector's thread do something. Gives nothing if that is gone.
    fn ask<T: Send + 'static>(&self, work: impl FnOnce(&mut Collector, Run) -> T + Send + 'static) -> Option<T> {
        let (reply, answer) = mpsc::channel();
        self.tell(Message::Errand(Box::new(move |collector, run| _ = reply.send(work(collector, run)))));
        answer.recv().ok()
    }

    fn is_ending(&self) -> bool {
        self.is_ending.load(Ordering::Relaxed)
    }
}

/// Is told of each look.
pub type Listener = Box<dyn FnMut(Report) + Send>;

/// Where the looks go.
#[derive(Default)]
pub struct Outputs {
    pub gate: Gate,
    pub destination: Option<Destination>,
    pub listeners: Vec<Listener>,
    /// Each gets a thread, once the program has started.
    pub servers: Vec<Box<dyn FnOnce() + Send>>,
}

struct Observer {
    line: Line,
    outputs: Outputs,
    assembler: Assembler,
    searches: Searches,
    warning: Warning,
    has_failed_to_write: bool,
}

pub fn observe(jobs: Receiver<Job>, line: Line, outputs: Outputs) {
    let mut observer = Observer {
        line,
        outputs,
        assembler: Assembler::default(),
        searches: Searches::default(),
        warning: Warning::default(),
        has_failed_to_write: false,
    };
    // Early looks are for the holders of leaks that the program frees before it ends.
    let (mut pause, mut last_cost) = (FIRST_LOOK, Duration::ZERO);
    let mut due = Instant::now() + pause;
    loop {
        // A stream of jobs must not keep the looks from being made.
        let rest = due.checked_duration_since(Instant::now());
        match rest.map_or(Err(RecvTimeoutError::Timeout), |rest| jobs.recv_timeout(rest)) {
            Ok(Job::Search(moment)) => {
                conclusion::despite_bugs(|| observer.search_all(moment));
                observer.line.tell(Message::Searched);
            }
            Ok(Job::SearchRemains(remains)) => _ = conclusion::despite_bugs(|| observer.search_remains(*remains)),
            Ok(Job::Finish(draft)) => {
                let recording = observer.snapshot(*draft).recording;
                observer.line.tell(Message::Finished(Box::new((recording, observer.outputs))));
                // Freeing the symbols would only keep the user waiting.
                return std::mem::forget(observer.assembler);
            }
            Err(RecvTimeoutError::Timeout) => {
                // The searches have an allowance of their own, and must not put off the look that would find the real leak.
                let spent = |observer: &Observer| own_cpu_time().saturating_sub(observer.searches.cpu_time());
                let started = spent(&observer);
                conclusion::despite_bugs(|| observer.update());
                // One slow look, such as the one that reads the symbols, says nothing about the next.
                let cost = std::mem::replace(&mut last_cost, spent(&observer).saturating_sub(started)).min(last_cost);
                due = Instant::now() + pause.max(cost * REST);
                pause = EVERY.min(pause * 2);
            }
            Err(RecvTimeoutError::Disconnected) => return,
        }
    }
}

impl Observer {
    fn snapshot(&mut self, draft: Draft) -> Snapshot {
        let mut snapshot = self.assembler.snapshot(draft, progress::reading_symbols);
        self.searches.apply(&mut snapshot);
        snapshot
    }

    fn run_so_far(&mut self) -> Option<Snapshot> {
        let draft = self.line.ask(Collector::draft)?;
        Some(self.snapshot(draft))
    }

    /// Judges the run so far, and adds the holders of its leaks.
    fn judge_and_search(&mut self, snapshot: &mut Snapshot, moment: Moment) -> Judgement {
        let judgement = leakline_verdict::judge_with(&snapshot.recording, self.outputs.gate.names());
        let census = |image| {
            progress::searching();
            self.line.ask(move |collector, _| collector.census(image))?
        };
        self.searches.search(snapshot, &judgement, moment, census, &|| self.line.is_ending());
        self.searches.apply(snapshot);
        judgement
    }

    fn search_all(&mut self, moment: Moment) -> Option<Judgement> {
        let mut snapshot = self.run_so_far()?;
        Some(self.judge_and_search(&mut snapshot, moment))
    }

    /// The copy ends as this returns.
    fn search_remains(&mut self, Remains { draft, census, copy, is_before_collection, is_consistent, .. }: Remains) {
        let mut snapshot = self.snapshot(draft);
        let mut judgement = leakline_verdict::judge_with(&snapshot.recording, self.outputs.gate.names());
        if is_before_collection {
            let census = self.line.ask(|collector, _| collector.with_inherited(census));
            return self.searches.search_garbage(&snapshot, &judgement, copy.pid().zip(census));
        }
        let has_whole_heap = snapshot.recording.run.heap == HeapMode::Exact && !census.is_thinned;
        if let Some(pid) = copy.pid().filter(|_| is_consistent && has_whole_heap)
            && self.searches.count_dropped(&snapshot, &judgement, pid, &census)
        {
            // A suspect may be a leak now, and want a holder.
            self.searches.apply(&mut snapshot);
            judgement = leakline_verdict::judge_with(&snapshot.recording, self.outputs.gate.names());
        }
        let census = || {
            progress::searching();
            self.line.ask(|collector, _| collector.with_inherited(census))
        };
        self.searches.search_copy(&snapshot, &judgement, (copy.pid(), is_consistent), census);
    }

    fn update(&mut self) {
        let Some(mut snapshot) = (!self.line.is_ending()).then(|| self.run_so_far()).flatten() else { return };
        if self.line.is_ending() {
            return;
        }
        // The recording is worth writing even without a verdict.
        let mut judgement = conclusion::despite_bugs(|| self.judge_and_search(&mut snapshot, Moment::Running));
        let mut recording = snapshot.recording;
        if let Some(judgement) = &mut judgement {
            self.outputs.gate.apply(&recording, judgement);
            excerpts::add(&mut recording, judgement);
        }
        self.write(&recording);
        let Some(judgement) = judgement else { return };
        let file = self.outputs.destination.as_ref().and_then(Destination::written).unwrap_or_default();
        let report = Report { recording: &recording, judgement: &judgement, file: &file, all: false };
        for listener in &mut self.outputs.listeners {
            listener(report);
        }
        if let Some(leak) = self.warning.update(&judgement) {
            let _ = writeln!(stderr(), "leakline: {}", leakline_report::alert(report, leak));
        }
    }

    /// Replaces the recording, unless it goes to a pipe. Only the first failure is told of.
    fn write(&mut self, recording: &Recording) {
        let Some(destination) = self.outputs.destination.as_mut().filter(|to| to.can_be_replaced()) else { return };
        if let Err(error) = destination.write(recording)
            && !self.has_failed_to_write
        {
            self.has_failed_to_write = true;
            let _ = writeln!(stderr(), "leakline: {}; the program goes on", printable(&format!("{error:#}")));
        }
    }
}
