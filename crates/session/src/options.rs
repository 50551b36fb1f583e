//! What the user can choose about a run.

use leakline_gate::Gate;
use leakline_recording::{HeapMode, Limits};
use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

/// How to watch, for how long, and where the results go.
#[derive(Default)]
pub struct Options {
    /// How host memory is watched.
    pub heap: HeapMode,
    /// Whatever is kept has its own whole stack, however much room that takes.
    pub exact_stacks: bool,
    /// What the program may use.
    pub limits: Limits,
    /// When to give the verdict if the program has not ended.
    pub deadline: Option<Deadline>,
    /// The recording's file, in which `%r` is the rank, `%h` the host and `%p` leakline's process id. By default it is
    /// named after the subject.
    pub output: Option<PathBuf>,
    /// Where to serve Prometheus metrics.
    pub metrics: Option<SocketAddr>,
    /// The thresholds, suppressions and names of `leakline.toml`.
    pub gate: Gate,
}

/// The time that a run has.
#[derive(Clone, Copy)]
pub struct Deadline {
    /// It counts from when the watching begins.
    pub after: Duration,
    /// What becomes of the program when the time is up.
    pub then: Then,
}

/// What becomes of a program whose time is up.
#[derive(Clone, Copy)]
pub enum Then {
    /// It is asked to end, and killed if it does not.
    Stop,
    /// It goes on, unwatched.
    Detach,
}
