//! The `leakline` command: reads the arguments, and hands over to one module for each subcommand.

mod agent;
mod allocator;
mod claim;
mod cli;
mod config;
mod deliver;
mod demo;
mod diff;
mod doctor;
mod excerpts;
mod failure;
mod machine;
mod opencl;
mod output;
mod overwrite;
mod ranks;
mod redact;
mod report;
mod run;
mod staged;
mod top;

use cli::Command;
use std::io::Write;
use std::process::ExitCode;

fn main() -> ExitCode {
    allocator::give_back_promptly();
    let result = match cli::parse() {
        Command::Run(arguments) => run::run(&arguments),
        Command::Report(arguments) => report::report(&arguments),
        Command::Diff(arguments) => diff::diff(&arguments),
        Command::Top(arguments) => top::top(&arguments),
        Command::Manual { share } => cli::manual::write(&share),
        Command::Demo => demo::demo(),
        Command::Doctor => doctor::doctor(),
        Command::Internal(program) => demo::play(program),
    };
    ExitCode::from(result.unwrap_or_else(|error| {
        let _ = writeln!(std::io::stderr(), "leakline: {}", leakline_report::printable(&format!("{error:#}")));
        failure::status_of(&error)
    }))
}
