//! The arguments of `run`.

use super::Config;
use clap::{Args, ValueEnum};
use leakline_recording::HeapMode;
use std::ffi::OsString;
use std::path::PathBuf;

#[derive(Args)]
#[command(
    after_help = "The exit status is the program's own, or 128+N after signal N. 125 is leakline's own failure, \
    126 a program that can't be run, and 127 one that isn't found."
)]
pub struct Run {
    /// Write the recording here [default: NAME.leakline, numbered if that exists]
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// If the program succeeds, exit with 23 for a leak or misuse, and 24 for inconclusive
    #[arg(long)]
    pub check: bool,
    /// How to watch host memory
    #[arg(long, value_enum, ignore_case = true, default_value_t = Heap::Exact)]
    pub heap: Heap,
    #[command(flatten)]
    pub config: Config,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    pub command: Vec<OsString>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Heap {
    /// Every block and anonymous mapping
    Exact,
    /// Not at all: device objects only
    Off,
}

impl From<Heap> for HeapMode {
    fn from(heap: Heap) -> HeapMode {
        match heap {
            Heap::Exact => HeapMode::Exact,
            Heap::Off => HeapMode::Off,
        }
    }
}
