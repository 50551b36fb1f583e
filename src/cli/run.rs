//! The arguments of `run` and `attach`.

use super::{Check, Config, values};
use clap::{Args, ValueEnum};
use leakline_recording::HeapMode;
use std::ffi::OsString;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

#[derive(Args)]
#[command(
    after_help = "The exit status is the program's own, or 128+N after signal N. 125 is leakline's own failure, \
    126 a program that can't be run, and 127 one that isn't found."
)]
pub struct Run {
    #[command(flatten)]
    pub watch: Watch,
    /// What becomes of the program when that time is up
    #[arg(long, value_enum, ignore_case = true, default_value_t = Then::Stop, requires = "time")]
    pub then: Then,
    /// Watch nothing until `leakline attach` is used on the program; that then needs no ptrace
    #[arg(long, conflicts_with_all = ["output", "check", "heap", "time", "metrics", "max_in_flight", "device_budget", "host_limit"])]
    pub dormant: bool,
    /// Make an enqueue wait until its queue or stream has fewer than K unfinished commands
    #[arg(long, value_name = "K", value_parser = values::count, help_heading = "Limits")]
    pub max_in_flight: Option<u32>,
    /// Fail a process's device allocations past this size, such as 2G, with the API's own error
    #[arg(long, value_name = "SIZE", value_parser = values::size, help_heading = "Limits")]
    pub device_budget: Option<u64>,
    /// Stop the program when its resident memory passes this size: SIGTERM, then SIGKILL
    #[arg(long, value_name = "SIZE", value_parser = values::size, help_heading = "Limits")]
    pub host_limit: Option<u64>,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    pub command: Vec<OsString>,
}

#[derive(Args)]
#[command(
    after_help = "The program goes on when the time is up, and after Ctrl-C. The exit status is 0 unless --check \
    finds fault, and 125 if leakline fails."
)]
pub struct Attach {
    /// The process; those that descend from it are watched too
    #[arg(value_name = "PID")]
    pub pid: u32,
    #[command(flatten)]
    pub watch: Watch,
    /// The process has started leakline, and loads the agent itself
    #[arg(long, hide = true)]
    pub from_inside: bool,
}

/// The arguments that `run` and `attach` share.
#[derive(Args)]
pub struct Watch {
    /// Write the recording here; %r is the rank, %h the host, %p a process id [default: NAME.leakline, numbered if that exists]
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// If the program succeeds, exit with 23 for a leak or misuse, and 24 for inconclusive
    #[arg(long, value_enum, ignore_case = true, value_name = "LEAKS")]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "all")]
    pub check: Option<Check>,
    /// How to watch host memory
    #[arg(long, value_enum, ignore_case = true, default_value_t = Heap::Auto)]
    pub heap: Heap,
    /// Give the verdict after this long, such as 90s or 10m, if the program has not ended
    #[arg(long = "for", value_name = "TIME", value_parser = values::duration)]
    pub time: Option<Duration>,
    /// Serve Prometheus metrics here: PORT on loopback, or HOST:PORT; 0 is any free port
    #[arg(long, value_name = "ADDR", value_parser = values::address)]
    pub metrics: Option<SocketAddr>,
    #[command(flatten)]
    pub config: Config,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Heap {
    /// Every block and anonymous mapping; where there are very many stacks, they are folded into their common caller
    Auto,
    /// The same, and whatever is kept has its own whole stack, however much room that takes
    Exact,
    /// A random sample of the small blocks, and all else: cheap enough to leave on
    Sampled,
    /// Not at all: device objects only
    Off,
}

impl From<Heap> for HeapMode {
    fn from(heap: Heap) -> HeapMode {
        match heap {
            Heap::Auto | Heap::Exact => HeapMode::Exact,
            Heap::Sampled => HeapMode::Sampled,
            Heap::Off => HeapMode::Off,
        }
    }
}

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
pub enum Then {
    /// SIGTERM, and SIGKILL if it is still there 10 s later
    #[default]
    Stop,
    /// It goes on, unwatched
    Detach,
}

impl From<Then> for leakline_session::Then {
    fn from(then: Then) -> Self {
        match then {
            Then::Stop => Self::Stop,
            Then::Detach => Self::Detach,
        }
    }
}
