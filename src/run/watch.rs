//! Starts the program with the agent in it, and collects until it ends or is stopped.

use super::conclusion;
use super::copies::Copies;
use super::observer::{self, Job, Line, Message, Outputs};
use super::program::{self, Program};
use super::progress::Wait;
use super::signals;
use super::stopper::{self, Gauge};
use crate::agent;
use crate::cli::Then;
use anyhow::{Context, Result, anyhow};
use leakline_collector::Collector;
use leakline_inspector::Moment;
use leakline_recording::{Exit, Recording, Run, Stop};
use std::collections::BTreeSet;
use std::ffi::OsString;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

/// From SIGTERM to SIGKILL: when the time is up, and past the limit.
const GRACE: Duration = Duration::from_secs(10);
const SHORT_GRACE: Duration = Duration::from_secs(2);
/// A program that takes longer than this to exit is still at work, as Python is while its exit handler waits for the
/// workers. The looks at the run then go on.
const USUAL_ENDING: Duration = Duration::from_secs(2);
/// Helpers that end when they see the program end do so within this time. Any child that takes longer has outlived it.
const CHILDRENS_GRACE: Duration = Duration::from_millis(700);
/// A recording names at most this many programs that could not be watched.
const MAX_UNWATCHED: usize = 256;

/// How far the stopping of the program has come.
#[derive(Clone, Copy)]
enum Stage {
    Running,
    /// Its holders are being looked for, while they still hold.
    Searching,
    /// It gets SIGKILL at this time.
    Terminated(Instant),
    /// leakline has no more to do with it.
    Over,
}

struct Watch {
    collector: Collector,
    child: Child,
    run: Run,
    started: Instant,
    deadline: Option<(Duration, Then)>,
    stage: Stage,
    gauge: Gauge,
    jobs: Sender<Job>,
    messages: Receiver<Message>,
    /// Tells the observer that the last look is on its way, so that no other is worth finishing.
    is_ending: Arc<AtomicBool>,
    /// When the program left its copy.
    began_to_end: Option<Instant>,
    copies: Copies,
}

/// Returns the recording, and gives the outputs back. Dropping the copies waits for them to end.
pub fn record(
    program: &Program,
    run: Run,
    deadline: Option<(Duration, Then)>,
    mut outputs: Outputs,
) -> Result<(Recording, Outputs, Copies)> {
    let mut preload = OsString::from(agent::install()?);
    if let Some(others) = std::env::var_os("LD_PRELOAD").filter(|others| !others.is_empty()) {
        preload.extend([":".into(), others]);
    }
    let mut collector =
        Collector::new(&run, &leakline_verdict::RoughVerdict).context("can't make the shared memory")?;
    let mut command = Command::new(&program.path);
    command
        .arg0(&program.command[0])
        .args(&program.command[1..])
        .env("LD_PRELOAD", preload)
        .envs([collector.variable()]);

    let started = Instant::now();
    let (child, relay) = signals::spawn(command).map_err(|error| program.not_started(&error))?;
    collector.set_root(child.id());
    allow_many_files();
    // Only now, since glibc takes two signals for itself with the first thread, and the program would inherit that.
    let ((jobs, to_do), (to_tell, messages)) = (mpsc::channel(), mpsc::channel());
    let serving = outputs.servers.drain(..).try_for_each(signals::in_background);
    let is_ending = Arc::<AtomicBool>::default();
    let line = Line { messages: to_tell, wake: Box::new(collector.waker()), is_ending: is_ending.clone() };
    let observing = signals::in_background(move || observer::observe(to_do, line, outputs));
    observing.and(serving).context("can't start a thread, so the program goes on unwatched")?;
    let (stage, gauge, copies) = (Stage::Running, Gauge::new(), Copies::default());
    let mut watch = Watch {
        collector,
        child,
        run,
        started,
        deadline,
        stage,
        gauge,
        jobs,
        messages,
        is_ending,
        began_to_end: None,
        copies,
    };
    watch.until_the_end()?;
    relay.stop();
    watch.finish()
}

impl Watch {
    fn so_far(&self) -> Run {
        Run { seconds: self.started.elapsed().as_secs_f64(), ..self.run.clone() }
    }

    fn pids(collector: &Collector, child: &Child) -> BTreeSet<u32> {
        collector.process_ids().into_iter().chain([child.id()]).collect()
    }

    fn signal(&self, signal: libc::c_int) {
        stopper::signal(&Watch::pids(&self.collector, &self.child), signal);
    }

    fn until_the_end(&mut self) -> Result<()> {
        let mut wait = None;
        loop {
            self.collector.read();
            if let Some(status) = self.child.try_wait()? {
                self.run.exit =
                    status.code().map(Exit::Status).or(status.signal().map(Exit::Signal)).unwrap_or_default();
            }
            match self.stage {
                Stage::Over if matches!(self.run.stop, Some(Stop::Detached(_))) => return Ok(()),
                Stage::Searching => {}
                // Its children may be the runaways, or may ignore SIGTERM.
                Stage::Terminated(_) if !self.collector.process_ids().is_empty() => {}
                _ if self.run.exit != Exit::Running => return Ok(()),
                _ => {}
            }
            self.pass_on_remains();
            if self.began_to_end.take_if(|began| began.elapsed() >= USUAL_ENDING).is_some() {
                self.is_ending.store(false, Ordering::Relaxed);
            }
            self.note_unwatched();
            self.enforce();
            while let Ok(message) = self.messages.try_recv() {
                self.take(message);
            }
            match self.stage {
                Stage::Searching => wait.get_or_insert_with(Wait::begin).tick(),
                _ => wait = None,
            }
            self.collector.nap();
        }
    }

    /// Has the observer search the copies that ending processes have left.
    fn pass_on_remains(&mut self) {
        let so_far = || Run { seconds: self.started.elapsed().as_secs_f64(), ..self.run.clone() };
        for remains in self.copies.attend(&mut self.collector, so_far) {
            if remains.census.pid == self.child.id() {
                self.is_ending.store(true, Ordering::Relaxed);
                self.began_to_end = Some(Instant::now());
            }
            let _ = self.jobs.send(Job::SearchRemains(Box::new(remains)));
        }
        self.copies.reap(self.child.id());
    }

    fn take(&mut self, message: Message) {
        match (message, self.run.stop) {
            (Message::Errand(errand), _) => {
                // The program may have moved on since the last read, and its memory is about to be searched.
                self.collector.read();
                let run = self.so_far();
                errand(&mut self.collector, run)
            }
            (Message::Searched, Some(Stop::Detached(_))) => self.stage = Stage::Over,
            (Message::Searched, stop) => {
                [libc::SIGTERM, libc::SIGCONT].into_iter().for_each(|signal| self.signal(signal));
                self.stage =
                    Stage::Terminated(Instant::now() + if stop == Some(Stop::TimeUp) { GRACE } else { SHORT_GRACE });
            }
            (Message::Finished(_), _) => {}
        }
    }

    fn enforce(&mut self) {
        let (collector, child, limit) = (&self.collector, &self.child, self.run.limits.host_limit);
        let mut past =
            |eighths: u64| self.gauge.past((limit? / 8).saturating_mul(eighths), || Watch::pids(collector, child));
        match self.stage {
            Stage::Running => {
                let is_up = |&(time, _): &(Duration, Then)| self.started.elapsed() >= time;
                self.run.stop = match (past(8), self.deadline.filter(is_up)) {
                    (Some(bytes), _) => Some(Stop::HostLimit(bytes)),
                    (_, Some((_, Then::Stop))) => Some(Stop::TimeUp),
                    (_, Some((_, Then::Detach))) => Some(Stop::Detached(child.id())),
                    (None, None) => return,
                };
                let is_paused = matches!(self.run.stop, Some(Stop::HostLimit(_)));
                if is_paused {
                    self.signal(libc::SIGSTOP);
                }
                self.stage = Stage::Searching;
                if self.jobs.send(Job::Search(if is_paused { Moment::Last } else { Moment::TimeUp })).is_err() {
                    self.take(Message::Searched);
                }
            }
            Stage::Terminated(end) if Instant::now() >= end || past(9).is_some() => {
                self.signal(libc::SIGKILL);
                self.stage = Stage::Over;
            }
            _ => {}
        }
    }

    /// Looks at the programs that have just been run, since their files may not stay.
    fn note_unwatched(&mut self) {
        let unwatched = &mut self.run.unwatched;
        for program in self.collector.take_launches().into_iter().filter_map(program::unwatchable_child) {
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

    fn finish(mut self) -> Result<(Recording, Outputs, Copies)> {
        let run = self.so_far();
        self.is_ending.store(true, Ordering::Relaxed);
        self.await_children();
        self.collector.close();
        self.note_unwatched();
        let run = Run { unwatched: self.run.unwatched.clone(), ..run };
        let _ = self.jobs.send(Job::Finish(Box::new(self.collector.draft(run.clone()))));
        let mut wait = Wait::begin();
        loop {
            match self.messages.recv_timeout(Duration::from_millis(100)) {
                Ok(Message::Finished(finished)) => return Ok((finished.0, finished.1, self.copies)),
                Ok(Message::Errand(errand)) => errand(&mut self.collector, run.clone()),
                Ok(Message::Searched) => {}
                Err(RecvTimeoutError::Timeout) => wait.tick(),
                Err(RecvTimeoutError::Disconnected) => {
                    let error = anyhow!("the recording could not be made; this is a bug, so please report it");
                    return Err(conclusion::with_programs_status(error, &run));
                }
            }
        }
    }
}

/// The collector keeps every module open. This comes after the start, so that the program's limit stays as it was.
fn allow_many_files() {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: both calls get a valid rlimit.
    unsafe {
        if libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit) == 0 {
            libc::setrlimit(libc::RLIMIT_NOFILE, &libc::rlimit { rlim_cur: limit.rlim_max, ..limit });
        }
    }
}
