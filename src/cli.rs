//! The command line.

use clap::{Args, Parser, Subcommand, ValueEnum};
use leakline_recording::HeapMode;
use std::ffi::OsString;
use std::path::PathBuf;

/// Finds, measures and blames memory leaks in unmodified GPU programs
#[derive(Parser)]
#[command(version, after_help = "Start with: leakline run -- ./app")]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run a program, record it, and say whether it leaks
    Run(Run),
    /// Show the report of a recording
    Report(Report),
    /// Run a small built-in program that leaks, and show its report
    Demo,
    /// List this machine's loaders, drivers and devices, and check that the agent loads
    Doctor,
    /// The programs that `demo` and `doctor` run
    #[command(subcommand, hide = true)]
    Internal(Internal),
}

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

#[derive(Args)]
pub struct Report {
    /// A recording made by `leakline run`
    pub file: PathBuf,
    /// The form of the report
    #[arg(long, value_enum, ignore_case = true, default_value_t = Format::Text)]
    pub format: Format,
    /// Write the report here, not to standard output
    #[arg(short, long, value_name = "OUT")]
    pub output: Option<PathBuf>,
    /// Show every finding and every frame
    #[arg(long)]
    pub all: bool,
    #[command(flatten)]
    pub config: Config,
}

#[derive(Args)]
pub struct Config {
    /// Read thresholds and suppressions from here [default: leakline.toml in this folder or the nearest parent]
    #[arg(long = "config", id = "config", value_name = "FILE")]
    pub path: Option<PathBuf>,
    /// Use no thresholds and no suppressions
    #[arg(long, conflicts_with = "config")]
    pub no_config: bool,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    /// For people
    Text,
    /// For programs
    Json,
}

#[derive(Clone, Copy, Subcommand)]
pub enum Internal {
    Leak,
    Nothing,
    ListDevices,
}

/// Exits after `--help`, and with leakline's own status after a mistake: 2 could be the program's.
pub fn parse() -> Command {
    Cli::try_parse().map(|cli| cli.command).unwrap_or_else(|error| {
        let _ = error.print();
        std::process::exit(if error.use_stderr() { crate::failure::OWN.into() } else { 0 })
    })
}
