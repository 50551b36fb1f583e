//! The arguments of the commands that read recordings.

use super::Config;
use clap::{Args, ValueEnum};
use std::path::PathBuf;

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

#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    /// For people
    Text,
    /// For programs
    Json,
}
