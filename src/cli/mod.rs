//! The command line. clap shows the documentation of each argument as its help, so those are not whole sentences.

pub mod manual;
mod report;
mod run;
mod values;

pub use report::*;
pub use run::*;

use clap::{Args, Parser, Subcommand, ValueEnum};
use leakline_gate::Gate;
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
    /// Watch a program that is running already, say whether it leaks, and leave it running
    Attach(Attach),
    /// Show the report of a recording, or one report of the recordings of a job's ranks
    Report(Report),
    /// Compare two recordings: which leaks are fixed, new, better or worse
    Diff(Diff),
    /// Watch a recording while its program runs: memory, passes, queues and findings
    Top(Top),
    /// Run a small built-in program that leaks, and show its report
    Demo,
    /// List this machine's loaders, drivers and devices, and check that the agent loads
    Doctor,
    /// The programs that `run`, `demo` and `doctor` start
    #[command(subcommand, hide = true)]
    Internal(Internal),
    /// Write the man pages and the completions for bash, zsh and fish under a folder
    #[command(hide = true)]
    Manual { share: PathBuf },
}

#[derive(Args)]
pub struct Config {
    /// Read thresholds, suppressions and names from here [default: leakline.toml in this folder or the nearest parent]
    #[arg(long = "config", id = "config", value_name = "FILE")]
    pub path: Option<PathBuf>,
    /// Use no leakline.toml
    #[arg(long, conflicts_with = "config")]
    pub no_config: bool,
}

impl Config {
    /// The gate that these arguments ask for. Without a file, it excuses nothing.
    pub fn load(&self) -> anyhow::Result<Gate> {
        if self.no_config {
            return Ok(Gate::default());
        }
        match self.path.clone().or_else(leakline_files::nearest_config) {
            Some(path) => leakline_files::load_gate(&path),
            None => Ok(Gate::default()),
        }
    }
}

/// What `--check` fails for.
#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Check {
    /// Any leak or misuse, as plain --check does
    All,
    /// The same, but a minor leak passes: host memory only, under 1 KiB a pass and under 1 MiB in all
    Serious,
}

#[derive(Clone, Copy, Subcommand)]
pub enum Internal {
    Leak,
    Nothing,
    ListDevices,
    Witness,
}

/// Exits after `--help`, and with leakline's own status after a mistake: 2 could be the program's.
pub fn parse() -> Command {
    Cli::try_parse().map(|cli| cli.command).unwrap_or_else(|error| {
        let _ = error.print();
        std::process::exit(if error.use_stderr() { crate::failure::OWN } else { 0 })
    })
}
