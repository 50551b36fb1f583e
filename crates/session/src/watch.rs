//! The main thread's part of a run: it collects events until the program ends, and stops a program that has passed a
//! limit. The program waits whenever a ring is full, so all slow work goes to the [`observer`].

use crate::agent::Agent;
use crate::copies::Copies;
use crate::host_limit::MemoryMeter;
use crate::link::{self, Job, Message, ToObserver};
use crate::observer;
use crate::options::{Deadline, Then};
use crate::outputs::Outputs;
use crate::program::unwatchable_child;
use crate::progress::Wait;
use crate::searches::Moment;
use crate::status::with_programs_status;
use crate::subject::{Running, Subject};
use anyhow::{Context, Result, anyhow};
use leakline_collector::Collector;
use leakline_platform::control::{self, Request};
use leakline_platform::{own, threads};
use leakline_recording::{Exit, Recording, Run, Stop};
use std::collections::BTreeSet;
use std::sync::mpsc::RecvTimeoutError;
use std::time::{Duration, Instant};

/// A program whose time is up is killed this long after it was asked to end.
const GRACE: Duration = Duration::from_secs(10);
/// One that has passed its limit on memory has only this long, since it may still be growing.
const SHORT_GRACE: Duration = Duration::from_secs(2);
/// It is killed sooner if it passes the limit by one part in this many.
const OVERSHOOT_PART: u64 = 8;
/// A program that takes longer than this to exit is still at work, as Python is while its exit handler waits for the
/// workers. The updates then go on.
const USUAL_ENDING: Duration = Duration::from_secs(2);
/// Helpers that end when they see the program end do so within this time. Any child that takes longer has outlived it.
const CHILDRENS_GRACE: Duration = Duration::from_millis(700);
/// If an agent that comes late is not ready after this long, the time that the run has begins to count all the same.
const LONGEST_START: Duration = Duration::from_secs(10);
/// A recording names at most this many programs that could not be watched.
const MAX_UNWATCHED: usize = 256;
/// While the observer makes the final recording, the line of progress is brought up to date this often.
const PROGRESS_INTERVAL: Duration = Duration::from_millis(100);

/// How far the stopping of the program has come. A program that ends by itself never leaves the first stage.
#[derive(Clone, Copy)]
enum Stage {
    Running,
    /// Its holders are being looked for, while they still hold.
    Searching,
    /// It has been asked to end, and is killed at this time.
    AskedToEnd(Instant),
    /// leakline has no more to do with it.
    Over,
}

struct Watch {
    collector: Collector,
    program: Box<dyn Running>,
    /// The facts of the run, but for its length.
    run: Run,
    started: Instant,
    /// When the agent had all its hooks in. The time that the run has counts from then.
    ready: Option<Instant>,
    deadline: Option<Deadline>,
    stage: Stage,
    meter: MemoryMeter,
    observer: ToObserver,
    /// When the program left its copy.
    began_to_end: Option<Instant>,
    copies: Copies,
}

/// What is left when the watching is over.
pub struct Recorded {
    pub recording: Recording,
    /// The outputs that the observer was given.
    pub outputs: Outputs,
    /// Dropping these waits for them to end.
    pub copies: Copies,
}

/// Gets the agent into a subject, and watches it until it ends or is stopped.
pub fn record(
    subject: &dyn Subject,
    agent: Agent,
    run: Run,
    deadline: Option<Deadline>,
    mut outputs: Outputs,
) -> Result<Recorded> {
    let mut collector =
        Collector::new(&run, &leakline_verdict::RoughVerdict).context("can't make the shared memory")?;
    let started = Instant::now();
    let program = subject.begin(agent, collector.memory())?;
    collector.set_root(program.pid());

    // A program that is started would inherit what follows, so none of it may come earlier. The collector keeps every
    // module open, and the first thread changes how signals are handled.
    own::allow_many_open_files();
    let (to_observer, to_main_thread, jobs) = link::new(collector.waker());
    let serving = outputs.servers.drain(..).try_for_each(threads::spawn);
    let observing = threads::spawn(move || observer::observe(jobs, to_main_thread, outputs));
    observing.and(serving).context("can't start a thread, so the program goes on unwatched")?;

    let mut watch = Watch {
        collector,
        program,
        ready: run.attached.is_none().then_some(started),
        run,
        started,
        deadline,
        stage: Stage::Running,
        meter: MemoryMeter::new(),
        observer: to_observer,
        began_to_end: None,
        copies: Copies::default(),
    };
    watch.until_the_end()?;
    let unwatched = watch.program.release();
    watch.run.unwatched.extend(unwatched);
    watch.finish()
}

/// The facts of a run that `started` then, with its length so far.
fn run_so_far(run: &Run, started: Instant) -> Run {
    Run { seconds: started.elapsed().as_secs_f64(), ..run.clone() }
}

/// The ids of the program's processes. The first is among them even if its agent has said nothing.
fn process_ids(collector: &Collector, first: u32) -> BTreeSet<u32> {
    let mut pids = collector.process_ids();
    pids.insert(first);
    pids
}

impl Watch {
    fn until_the_end(&mut self) -> Result<()> {
        let mut wait = None;
        loop {
            self.collector.read();
            self.run.exit = self.program.exit()?;
            if self.is_over() {
                return Ok(());
            }
            if self.ready.is_none() && self.collector.is_ready(self.program.pid()) {
                self.ready = Some(Instant::now());
                self.program.note_ready();
            }
            self.pass_on_remains();
            if self.began_to_end.take_if(|began| began.elapsed() >= USUAL_ENDING).is_some() {
                self.observer.set_ending(false);
            }
            self.note_unwatched();
            self.enforce_limits();
            while let Ok(message) = self.observer.messages.try_recv() {
                self.handle(message);
            }
            match self.stage {
                Stage::Searching => wait.get_or_insert_with(Wait::begin).tick(),
                _ => wait = None,
            }
            self.collector.nap();
        }
    }

    fn is_over(&self) -> bool {
        let has_exited = self.run.exit != Exit::Running;
        match self.stage {
            Stage::Running => has_exited,
            Stage::Searching => false,
            // Its children may be the ones that grow, or may refuse to end.
            Stage::AskedToEnd(_) => has_exited && self.collector.process_ids().is_empty(),
            Stage::Over => has_exited || matches!(self.run.stop, Some(Stop::Detached(_))),
        }
    }

    /// Has the observer search the copies that ending processes have left.
    fn pass_on_remains(&mut self) {
        for remains in self.copies.attend(&mut self.collector, || run_so_far(&self.run, self.started)) {
            if remains.census.pid == self.program.pid() {
                self.observer.set_ending(true);
                self.began_to_end = Some(Instant::now());
            }
            self.observer.give(Job::SearchRemains(Box::new(remains)));
        }
        self.copies.reap(self.program.pid());
    }

    fn handle(&mut self, message: Message) {
        match message {
            Message::Work(work) => {
                // The program may have moved on since the last read, and its memory is about to be searched.
                self.collector.read();
                work(&mut self.collector, run_so_far(&self.run, self.started));
            }
            Message::Searched => self.stop_after_search(),
            Message::Finished(_) => {}
        }
    }

    /// Begins to stop a program that has passed a limit, and kills one that does not end when asked to.
    fn enforce_limits(&mut self) {
        match self.stage {
            Stage::Running => {
                if let Some(stop) = self.reason_to_stop() {
                    self.search_before_stopping(stop);
                }
            }
            Stage::AskedToEnd(kill_at) => {
                if Instant::now() >= kill_at || self.bytes_past_limit(1).is_some() {
                    self.request(Request::Kill);
                    self.stage = Stage::Over;
                }
            }
            Stage::Searching | Stage::Over => {}
        }
    }

    fn reason_to_stop(&mut self) -> Option<Stop> {
        if let Some(bytes) = self.bytes_past_limit(0) {
            return Some(Stop::HostLimit(bytes));
        }
        if self.program.is_let_go() {
            return Some(Stop::Detached(self.program.pid()));
        }
        let watched_for = self.ready.unwrap_or(self.started + LONGEST_START).elapsed();
        let deadline = self.deadline.filter(|deadline| watched_for >= deadline.after)?;
        Some(match deadline.then {
            Then::Stop => Stop::TimeUp,
            Then::Detach => Stop::Detached(self.program.pid()),
        })
    }

    /// The program's resident bytes, if they have passed its limit by so many parts in [`OVERSHOOT_PART`].
    fn bytes_past_limit(&mut self, parts: u64) -> Option<u64> {
        let bound = (self.run.limits.host_limit? / OVERSHOOT_PART).saturating_mul(OVERSHOOT_PART + parts);
        self.meter.bytes_past(bound, || process_ids(&self.collector, self.program.pid()))
    }

    fn search_before_stopping(&mut self, stop: Stop) {
        self.run.stop = Some(stop);
        self.stage = Stage::Searching;
        // A program that is past its limit must not grow during the search.
        let is_paused = matches!(stop, Stop::HostLimit(_));
        if is_paused {
            self.request(Request::Pause);
        }
        let moment = if is_paused { Moment::Last } else { Moment::TimeUp };
        let has_observer = self.observer.give(Job::Search(moment));
        if !has_observer {
            self.stop_after_search();
        }
    }

    fn stop_after_search(&mut self) {
        if let Some(Stop::Detached(_)) = self.run.stop {
            self.stage = Stage::Over;
            return;
        }
        self.request(Request::End);
        self.request(Request::Resume);
        let grace = if self.run.stop == Some(Stop::TimeUp) { GRACE } else { SHORT_GRACE };
        self.stage = Stage::AskedToEnd(Instant::now() + grace);
    }

    /// Makes a request of all the program's processes.
    fn request(&self, request: Request) {
        for pid in process_ids(&self.collector, self.program.pid()) {
            // The ids come from shared memory, which the program can write over.
            if self.program.has_process(pid) {
                control::send(pid, request);
            }
        }
    }

    /// Looks at the programs that have just been run, since their files may not stay.
    fn note_unwatched(&mut self) {
        let unwatched = &mut self.run.unwatched;
        for program in self.collector.take_launches().into_iter().filter_map(unwatchable_child) {
            if unwatched.len() < MAX_UNWATCHED && !unwatched.contains(&program) {
                unwatched.push(program);
            }
        }
    }

    /// Gives the children of a program that has ended by itself a moment to end too.
    fn await_children(&mut self) {
        let started = Instant::now();
        self.collector.read();
        while self.run.stop.is_none() && started.elapsed() < CHILDRENS_GRACE && self.collector.has_running_processes() {
            self.pass_on_remains();
            self.collector.nap();
            self.collector.read();
        }
        self.pass_on_remains();
    }

    /// Reads the last events, and has the observer make the final recording.
    fn finish(mut self) -> Result<Recorded> {
        // The wait for the children is no part of the run's length.
        let mut run = run_so_far(&self.run, self.started);
        self.observer.set_ending(true);
        self.await_children();
        self.collector.close();
        self.note_unwatched();
        run.unwatched = self.run.unwatched;
        self.observer.give(Job::Finish(Box::new(self.collector.draft(run.clone()))));
        let mut wait = Wait::begin();
        loop {
            match self.observer.messages.recv_timeout(PROGRESS_INTERVAL) {
                Ok(Message::Finished(finished)) => {
                    let (recording, outputs) = *finished;
                    return Ok(Recorded { recording, outputs, copies: self.copies });
                }
                Ok(Message::Work(work)) => work(&mut self.collector, run.clone()),
                Ok(Message::Searched) => {}
                Err(RecvTimeoutError::Timeout) => wait.tick(),
                Err(RecvTimeoutError::Disconnected) => {
                    let error = anyhow!("the recording could not be made; this is a bug, so please report it");
                    return Err(with_programs_status(error, &run));
                }
            }
        }
    }
}
