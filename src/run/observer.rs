//! The thread that judges the run while it lasts. It keeps the recording on disk current, looks for what holds each
//! leak, and says when there is one. The collector's thread does none of that, since the program waits for it.

use super::progress;
use crate::excerpts;
use crate::output::Destination;
use leakline_collector::{Assembler, Collector, Draft, Snapshot};
use leakline_gate::Gate;
use leakline_holders::{Holders, Moment};
use leakline_recording::{HeapMode, Recording, Run};
use leakline_report::{Report, printable};
use leakline_verdict::Judgement;
use std::io::{Write, stderr};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

/// Looks come after this long, and then twice as late each time, up to `EVERY`.
const FIRST_LOOK: Duration = Duration::from_millis(500);
const EVERY: Duration = Duration::from_secs(2);
/// After a look comes a rest this many times as long, which bounds their cost.
const REST: u32 = 15;
/// A leak is announced once it has been in every look for this long.
const CONFIRMED_AFTER: Duration = Duration::from_secs(3);

pub enum Job {
    /// Look for holders now, in one image that waits for it or in all. [`Message::Done`] follows.
    Search(Option<u32>, Moment),
    /// The run is over.
    Finish(Box<Draft>),
}

/// Work for the collector's thread, which gets the run so far and the id of the process that was started.
pub type Errand = Box<dyn FnOnce(&Collector, Run, u32) + Send>;

pub enum Message {
    Errand(Errand),
    Done(Option<u32>),
    Finished(Box<(Recording, Outputs)>),
}

/// Is told of each look.
pub type Listener = Box<dyn FnMut(Report) + Send>;

/// Where the looks go.
#[derive(Default)]
pub struct Outputs {
    pub gate: Gate,
    pub destination: Option<Destination>,
    pub listeners: Vec<Listener>,
}

struct Observer {
    messages: Sender<Message>,
    outputs: Outputs,
    assembler: Assembler,
    holders: Holders,
    /// The worst leak of the latest looks, and since when. Nothing once one has been announced.
    suspect: Option<(String, Instant)>,
    has_failed_to_write: bool,
}

pub fn observe(jobs: Receiver<Job>, messages: Sender<Message>, outputs: Outputs, heap: HeapMode) {
    let (assembler, holders, suspect) =
        (Assembler::default(), Holders::default(), Some((String::new(), Instant::now())));
    let mut observer = Observer { messages, outputs, assembler, holders, suspect, has_failed_to_write: false };
    // Early looks are for the holders of leaks that the program frees before it ends.
    let (mut pause, mut last_cost) = (if heap == HeapMode::Exact { FIRST_LOOK } else { EVERY }, Duration::ZERO);
    let mut due = Instant::now() + pause;
    loop {
        match jobs.recv_timeout(due.saturating_duration_since(Instant::now())) {
            Ok(Job::Search(image, moment)) => {
                observer.despite_bugs(|observer| _ = observer.look(image, moment));
                let _ = observer.messages.send(Message::Done(image));
            }
            Ok(Job::Finish(draft)) => {
                let recording = observer.snapshot(*draft).recording;
                let _ = observer.messages.send(Message::Finished(Box::new((recording, observer.outputs))));
                // Freeing the symbols would only keep the user waiting.
                return std::mem::forget(observer.assembler);
            }
            Err(RecvTimeoutError::Timeout) => {
                let started = Instant::now();
                observer.despite_bugs(Observer::update);
                // One slow look, such as the one that reads the symbols, says nothing about the next.
                let cost = std::mem::replace(&mut last_cost, started.elapsed()).min(last_cost);
                due = Instant::now() + pause.max(cost * REST);
                pause = EVERY.min(pause * 2);
            }
            Err(RecvTimeoutError::Disconnected) => return,
        }
    }
}

/// Has the collector's thread do something. Gives nothing if the run is over.
fn ask<T: Send + 'static>(
    messages: &Sender<Message>,
    work: impl FnOnce(&Collector, Run, u32) -> T + Send + 'static,
) -> Option<T> {
    let (reply, answer) = mpsc::channel();
    messages
        .send(Message::Errand(Box::new(move |collector, run, root| _ = reply.send(work(collector, run, root)))))
        .ok()?;
    answer.recv().ok()
}

impl Observer {
    /// A look that panics must not leave the program waiting, nor cost the recording.
    fn despite_bugs(&mut self, work: impl FnOnce(&mut Observer)) {
        let _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| work(self)));
    }

    fn snapshot(&mut self, draft: Draft) -> Snapshot {
        let mut snapshot = self.assembler.snapshot(draft, progress::reading_symbols);
        self.holders.apply(&mut snapshot);
        snapshot
    }

    fn look(&mut self, only: Option<u32>, moment: Moment) -> Option<(Snapshot, Judgement)> {
        let draft = ask(&self.messages, move |collector, run, root| collector.draft(run, root, only))?;
        let mut snapshot = self.snapshot(draft);
        let mut judgement = leakline_verdict::judge(&snapshot.recording);
        if snapshot.recording.run.heap == HeapMode::Exact {
            let census = |image, most| {
                progress::searching();
                ask(&self.messages, move |collector, _, _| collector.census(image, most))?
            };
            self.holders.search(&snapshot, &judgement, moment, census);
            self.holders.apply(&mut snapshot);
        }
        self.outputs.gate.apply(&snapshot.recording, &mut judgement);
        Some((snapshot, judgement))
    }

    fn update(&mut self) {
        let Some((Snapshot { mut recording, .. }, judgement)) = self.look(None, Moment::Running) else { return };
        excerpts::add(&mut recording, &judgement);
        let destination = self.outputs.destination.as_mut().filter(|destination| destination.can_be_replaced());
        let written =
            destination.map(|destination| destination.write(|file| leakline_recording::write(&recording, file)));
        if let Some(Err(error)) = written.filter(|_| !self.has_failed_to_write) {
            self.has_failed_to_write = true;
            let _ = writeln!(stderr(), "leakline: {}; the program goes on", printable(&format!("{error:#}")));
        }
        let file = self.outputs.destination.as_ref().and_then(Destination::written).unwrap_or_default();
        let report = Report { recording: &recording, judgement: &judgement, file: &file, all: false };
        self.outputs.listeners.iter_mut().for_each(|listener| listener(report));
        self.announce(report);
    }

    fn announce(&mut self, report: Report) {
        let Some((id, since)) = &mut self.suspect else { return };
        match report.judgement.leaks().find(|leak| leak.id == *id) {
            Some(leak) if since.elapsed() >= CONFIRMED_AFTER => {
                let _ = writeln!(stderr(), "leakline: {}", leakline_report::alert(report, leak));
                self.suspect = None;
            }
            Some(_) => {}
            None => {
                (*id, *since) =
                    (report.judgement.leaks().next().map(|leak| leak.id.clone()).unwrap_or_default(), Instant::now())
            }
        }
    }
}
