//! The thread that judges the run while it lasts. The main thread does none of that, since the program waits for it.
//!
//! Every few seconds the observer makes an *update*: it takes a draft from the collector, judges it, searches for what
//! holds each leak, replaces the recording on disk, and warns of a leak. In between, it does the main thread's
//! [`Job`]s.

use crate::conclusion::despite_bugs;
use crate::destination::Destination;
use crate::link::{Job, Message, ToMainThread};
use crate::outputs::Outputs;
use crate::progress;
use crate::searches::{Moment, Searches};
use crate::warning::Warning;
use leakline_collector::{Assembler, Collector, Draft, Remains, Snapshot};
use leakline_files::excerpts;
use leakline_platform::threads::own_cpu_time;
use leakline_recording::{HeapMode, Recording};
use leakline_report::{Report, printable};
use leakline_verdict::Judgement;
use std::io::{Write, stderr};
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

/// The first updates come this soon, to find the holders of leaks that the program frees before it ends. The pause then
/// doubles up to the usual one.
const FIRST_PAUSE: Duration = Duration::from_millis(500);
const USUAL_PAUSE: Duration = Duration::from_secs(2);
/// A pause is at least this many times as long as an update takes, which bounds their cost.
const REST: u32 = 15;

/// When the next update is due.
struct Pace {
    due: Instant,
    pause: Duration,
    last_cost: Duration,
}

impl Pace {
    fn new() -> Pace {
        Pace { due: Instant::now() + FIRST_PAUSE, pause: FIRST_PAUSE, last_cost: Duration::ZERO }
    }

    fn after_update(&mut self, cost: Duration) {
        // One slow update, such as the one that reads the symbols, says nothing about the next.
        let usual_cost = cost.min(self.last_cost);
        self.last_cost = cost;
        self.due = Instant::now() + self.pause.max(usual_cost * REST);
        self.pause = USUAL_PAUSE.min(self.pause * 2);
    }
}

struct Observer {
    main_thread: ToMainThread,
    outputs: Outputs,
    assembler: Assembler,
    searches: Searches,
    warning: Warning,
    has_failed_to_write: bool,
}

/// Runs the observer on this thread, until it has made the final recording or the main thread has let go of the link.
pub fn observe(jobs: Receiver<Job>, main_thread: ToMainThread, outputs: Outputs) {
    let mut observer = Observer {
        main_thread,
        outputs,
        assembler: Assembler::default(),
        searches: Searches::default(),
        warning: Warning::default(),
        has_failed_to_write: false,
    };
    let mut pace = Pace::new();
    loop {
        // An update that is due comes first, so that a stream of jobs can't keep it from being made.
        let job = match pace.due.checked_duration_since(Instant::now()) {
            Some(time_left) => jobs.recv_timeout(time_left),
            None => Err(RecvTimeoutError::Timeout),
        };
        match job {
            Ok(Job::Search(moment)) => {
                despite_bugs(|| observer.search_all(moment));
                observer.main_thread.tell(Message::Searched);
            }
            Ok(Job::SearchRemains(remains)) => {
                despite_bugs(|| observer.search_remains(*remains));
            }
            Ok(Job::Finish(draft)) => return observer.finish(*draft),
            Err(RecvTimeoutError::Timeout) => {
                let spent_before = observer.time_spent();
                despite_bugs(|| observer.update());
                pace.after_update(observer.time_spent().saturating_sub(spent_before));
            }
            Err(RecvTimeoutError::Disconnected) => return,
        }
    }
}

impl Observer {
    /// How long this thread has computed, without the searches. They have an allowance of their own, and must not put
    /// off the update that would find the real leak.
    fn time_spent(&self) -> Duration {
        own_cpu_time().saturating_sub(self.searches.cpu_time())
    }

    fn finish(mut self, draft: Draft) {
        let recording = self.snapshot(draft).recording;
        self.main_thread.tell(Message::Finished(Box::new((recording, self.outputs))));
        // Freeing the symbols would only keep the user waiting.
        std::mem::forget(self.assembler);
    }

    fn judge(&self, snapshot: &Snapshot) -> Judgement {
        leakline_verdict::judge_with(&snapshot.recording, self.outputs.gate.names())
    }

    /// Resolves the symbols of a draft, and adds what the searches have found so far.
    fn snapshot(&mut self, draft: Draft) -> Snapshot {
        let mut snapshot = self.assembler.snapshot(draft, progress::reading_symbols);
        self.searches.apply(&mut snapshot);
        snapshot
    }

    fn run_so_far(&mut self) -> Option<Snapshot> {
        let draft = self.main_thread.ask(Collector::draft)?;
        Some(self.snapshot(draft))
    }

    /// Judges the run so far, and adds the holders of its leaks.
    fn judge_and_search(&mut self, snapshot: &mut Snapshot, moment: Moment) -> Judgement {
        let judgement = self.judge(snapshot);
        let census = |image| {
            progress::searching();
            self.main_thread.ask(move |collector, _| collector.census(image))?
        };
        self.searches.search(snapshot, &judgement, moment, census, &|| self.main_thread.is_ending());
        self.searches.apply(snapshot);
        judgement
    }

    fn search_all(&mut self, moment: Moment) {
        if let Some(mut snapshot) = self.run_so_far() {
            self.judge_and_search(&mut snapshot, moment);
        }
    }

    /// Searches the copy that an ending process has left. The copy ends as this returns.
    fn search_remains(&mut self, Remains { draft, census, copy, is_before_collection, is_consistent, .. }: Remains) {
        let mut snapshot = self.snapshot(draft);
        let mut judgement = self.judge(&snapshot);
        if is_before_collection {
            let census = self.main_thread.ask(|collector, _| collector.with_inherited(census));
            return self.searches.search_garbage(&snapshot, &judgement, copy.pid().zip(census));
        }
        let has_whole_heap = snapshot.recording.run.heap == HeapMode::Exact && !census.is_thinned;
        if let Some(pid) = copy.pid().filter(|_| is_consistent && has_whole_heap)
            && self.searches.count_dropped(&snapshot, &judgement, pid, &census)
        {
            // A suspect may be a leak now, and want a holder.
            self.searches.apply(&mut snapshot);
            judgement = self.judge(&snapshot);
        }
        let census = || {
            progress::searching();
            self.main_thread.ask(|collector, _| collector.with_inherited(census))
        };
        self.searches.search_copy(&snapshot, &judgement, (copy.pid(), is_consistent), census);
    }

    fn update(&mut self) {
        if self.main_thread.is_ending() {
            return;
        }
        let Some(mut snapshot) = self.run_so_far() else { return };
        // Reading the symbols can take long enough for the run to end meanwhile.
        if self.main_thread.is_ending() {
            return;
        }
        // The recording is worth writing even without a verdict.
        let mut judgement = despite_bugs(|| self.judge_and_search(&mut snapshot, Moment::Running));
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
