//! The arguments of the commands that read recordings.

use super::{Check, Config};
use anyhow::Result;
use clap::{Args, ValueEnum};
use leakline_files::{Delivery, Reader};
use std::path::PathBuf;

#[derive(Args)]
pub struct Report {
    /// A recording made by `leakline run`; several are merged as the ranks of one job
    #[arg(required = true, value_name = "FILE")]
    pub files: Vec<PathBuf>,
    #[command(flatten)]
    pub options: ReportOptions,
}

#[derive(Args)]
#[command(after_help = "q or Ctrl-C quits. If standard output is no terminal, one snapshot is printed.")]
pub struct Top {
    /// The recording that `leakline run` is writing, or is about to write
    pub file: PathBuf,
    #[command(flatten)]
    pub config: Config,
}

#[derive(Args)]
pub struct Diff {
    /// The recording to compare with
    pub before: PathBuf,
    /// The newer recording
    pub after: PathBuf,
    /// Exit with 23 if a leak or misuse is new or worse, and with 24 if AFTER can't tell
    #[arg(long, value_enum, ignore_case = true, value_name = "LEAKS")]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "all")]
    pub check: Option<Check>,
    #[command(flatten)]
    pub options: ReportOptions,
}

#[derive(Args)]
pub struct ReportOptions {
    /// The form of the report [default: html with --open, or what OUT's extension says, or text]
    #[arg(long, value_enum, ignore_case = true)]
    pub format: Option<Format>,
    /// Write the report here, not to standard output
    #[arg(short, long, value_name = "OUT")]
    pub output: Option<PathBuf>,
    /// Show every finding and every frame
    #[arg(long)]
    pub all: bool,
    /// Write an HTML page, beside the recording or to OUT, and show it in a browser
    #[arg(long)]
    pub open: bool,
    /// Leave out user names, paths and source text
    #[arg(long)]
    pub redact: bool,
    /// Resolve stripped modules with the debug files under this folder, by build id; may be repeated
    #[arg(long, value_name = "DIR")]
    pub symbols: Vec<PathBuf>,
    #[command(flatten)]
    pub config: Config,
}

impl ReportOptions {
    /// Where the report goes. Fails if the options do not go together.
    pub fn delivery(&self) -> Result<Delivery<'_>> {
        Delivery::new(self.format.map(Into::into), self.output.as_deref(), self.open)
    }

    /// How the recordings are read. Fails if the configuration can't be.
    pub fn reader(&self) -> Result<Reader<'_>> {
        Ok(Reader { gate: self.config.load()?, symbol_folders: &self.symbols, redacts: self.redact })
    }
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Format {
    /// For a terminal
    Text,
    /// For programs
    Json,
    /// One page with charts, which works offline
    Html,
    /// A bug report to paste
    #[value(alias = "md")]
    Markdown,
    /// A profile for pprof
    Pprof,
    /// For code scanning and editors
    Sarif,
}

impl From<Format> for leakline_report::Format {
    fn from(format: Format) -> Self {
        match format {
            Format::Text => Self::Text,
            Format::Json => Self::Json,
            Format::Html => Self::Html,
            Format::Markdown => Self::Markdown,
            Format::Pprof => Self::Pprof,
            Format::Sarif => Self::Sarif,
        }
    }
}
