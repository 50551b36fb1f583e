//! The `leakline` command: reads the arguments, and hands over to one module for each subcommand.

#[cfg(unix)]
mod allocator;
mod cli;
mod demo;
mod diff;
mod doctor;
mod failure;
mod internal;
mod opencl;
mod report;
mod run;
mod top;

use cli::Command;
use leakline_session::Agent;
use std::io::Write;

/// `build.rs` builds the agent, and the binary carries it, so that there is nothing else to install.
static AGENT: Agent = Agent(include_bytes!(env!("LEAKLINE_AGENT")));

fn main() {
    #[cfg(unix)]
    allocator::give_back_promptly();
    let result = match cli::parse() {
        Command::Run(arguments) => run::run(&arguments),
        Command::Attach(arguments) => run::attach(&arguments),
        Command::Report(arguments) => report::report(&arguments),
        Command::Diff(arguments) => diff::diff(&arguments),
        Command::Top(arguments) => top::top(&arguments),
        Command::Manual { share } => cli::manual::write(&share),
        Command::Demo => demo::demo(),
        Command::Doctor => doctor::doctor(),
        Command::Internal(program) => internal::internal(program),
    };
    // A status of Windows has 32 bits, which an `ExitCode` can't hold.
    std::process::exit(result.unwrap_or_else(|error| {
        let _ = writeln!(std::io::stderr(), "leakline: {}", leakline_report::printable(&format!("{error:#}")));
        failure::status_of(&error)
    }))
}
