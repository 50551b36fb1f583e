//! Starts the program with the agent in it, and collects until it ends or is stopped.

use super::observer::{self, Job, Message, Outputs};
use super::program::{self, Program};
use super::progress::Wait;
use super::signals;
use super::stopper::{self, Gauge};
use crate::agent;
use crate::cli::Then;
use anyhow::{Context, Result, bail};
use leakline_collector::Collector;
use leakline_holders::Moment;
use leakline_recording::{Exit, Recording, Run, Stop};
use std::collections::BTreeSet;
use std::ffi::OsString;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

/// From SIGTERM to SIGKILL: when the time is up, and past the limit.
const GRACE: Duration = Duration::from_secs(10);
const SHORT_GRACE: Duration = Duration::from_secs(2);
/// How long the collector waits for the observer at a time, while the program waits for both.
const TURN: Duration = Duration::from_millis(1);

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
    /// How many searches the program is waiting for.
    searches: usize,
}

/// Returns the recording, and gives the outputs back.
pub fn record(
    program: &Program,
    run: Run,
    deadline: Option<(Duration, Then)>,
    outputs: Outputs,
) -> Result<(Recording, Outputs)> {
    let mut preload = OsString::from(agent::install()?);
    if let Some(others) = std::env::var_os("LD_PRELOAD").filter(|others| !others.is_empty()) {
        preload.extend([":".into(), others]);
    }
    let collector = Collector::new(&run).context("can't make the shared memory")?;
    let mut command = Command::new(&program.path);
    command
        .arg0(&program.command[0])
        .args(&program.command[1..])
        .env("LD_PRELOAD", preload)
        .envs([collector.variable()]);

    let started = Instant::now();
    let (child, relay) = signals::spawn(&mut command).map_err(|error| program.not_started(&error))?;
    allow_many_files();
    // Only now, since glibc takes two signals for itself with the first thread, and the program would inherit that.
    let ((jobs, to_do), (to_tell, messages), heap) = (mpsc::channel(), mpsc::channel(), run.heap);
    let observing = signals::in_background(move || observer::observe(to_do, to_tell, outputs, heap));
    observing.context("can't start a thread, so the program goes on unwatched")?;
    let (stage, gauge) = (Stage::Running, Gauge::new());
    let mut watch = Watch { collector, child, run, started, deadline, stage, gauge, jobs, messages, searches: 0 };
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
            self.collector.take_ending().into_iter().for_each(|image| self.search(Some(image)));
            self.enforce();
            while let Ok(message) = self.messages.recv_timeout(if self.searches > 0 { TURN } else { Duration::ZERO }) {
                self.take(message);
            }
            if self.searches > 0 {
                wait.get_or_insert_with(Wait::begin).tick();
            } else {
                wait = None;
                self.collector.nap();
            }
        }
    }

    fn search(&mut self, image: Option<u32>) {
        self.searches += 1;
        let waits = image.is_some() || matches!(self.run.stop, Some(Stop::HostLimit(_)));
        if self.jobs.send(Job::Search(image, if waits { Moment::Last } else { Moment::Running })).is_err() {
            self.take(Message::Done(image));
        }
    }

    fn take(&mut self, message: Message) {
        match message {
            Message::Errand(errand) => errand(&self.collector, self.so_far(), self.child.id()),
            Message::Done(image) => {
                self.searches -= 1;
                match (image, self.run.stop) {
                    (Some(image), _) => self.collector.resume(image),
                    (None, Some(Stop::Detached(_))) => self.stage = Stage::Over,
                    (None, stop) => {
                        [libc::SIGTERM, libc::SIGCONT].into_iter().for_each(|signal| self.signal(signal));
                        self.stage = Stage::Terminated(
                            Instant::now() + if stop == Some(Stop::TimeUp) { GRACE } else { SHORT_GRACE },
                        );
                    }
                }
            }
            Message::Finished(_) => {}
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
                if matches!(self.run.stop, Some(Stop::HostLimit(_))) {
                    self.signal(libc::SIGSTOP);
                }
                self.stage = Stage::Searching;
                self.search(None);
            }
            Stage::Terminated(end) if Instant::now() >= end || past(9).is_some() => {
                self.signal(libc::SIGKILL);
                self.stage = Stage::Over;
            }
            _ => {}
        }
    }

    fn finish(mut self) -> Result<(Recording, Outputs)> {
        let run = self.so_far();
        let unwatched =
            self.collector.close().into_iter().filter_map(|path| program::unwatchable_child(&path)).collect();
        let _ = self.jobs.send(Job::Finish(Box::new(self.collector.finish(Run { unwatched, ..run }, self.child.id()))));
        let mut wait = Wait::begin();
        loop {
            match self.messages.recv_timeout(Duration::from_millis(100)) {
                Ok(Message::Finished(finished)) => return Ok(*finished),
                Ok(_) => {}
                Err(RecvTimeoutError::Timeout) => wait.tick(),
                Err(RecvTimeoutError::Disconnected) => {
                    bail!("the recording could not be made; this is a bug, so please report it")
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
