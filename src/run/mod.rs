//! `leakline run`. One thread keeps [`watch`] over the program, the [`observer`] judges it as it goes, and the report
//! follows.

mod facts;
mod observer;
mod program;
mod progress;
mod signals;
mod stopper;
mod watch;

use crate::cli::{self, Format};
use crate::output::{self, Destination};
use crate::{config, excerpts, failure, metrics, report};
use anyhow::Result;
use leakline_recording::{Exit, Limits, Recording, Run, Stop};
use leakline_report::{Report, printable};
use leakline_verdict::{Judgement, Verdict};
use observer::Outputs;
use program::Program;
use std::io::{self, Write};

pub fn run(arguments: &cli::Run) -> Result<u8> {
    let gate = config::load(&arguments.config)?;
    let program = Program::find(&arguments.command)?;
    let cli::Run { max_in_flight, device_budget, host_limit, .. } = *arguments;
    let limits = Limits { max_in_flight, device_budget, host_limit };
    let run = Run { heap: arguments.heap.into(), limits, ..facts::of(program.command) };
    let name = run.rank.map_or(program.name(), |rank| format!("{}-{rank}", program.name()));
    let destination = Destination::new(arguments.output.as_deref().map(facts::expand).transpose()?.as_deref(), &name)?;
    let mut outputs = Outputs { gate, destination: Some(destination), ..Outputs::default() };
    if let Some((listener, server)) = arguments.metrics.map(|address| metrics::bind(address, &run)).transpose()? {
        outputs.listeners.push(Box::new(listener));
        outputs.servers.push(Box::new(server));
    }

    let (mut recording, mut outputs) =
        watch::record(&program, run, arguments.time.map(|time| (time, arguments.then)), outputs)?;
    let mut judgement = leakline_verdict::judge(&recording);
    outputs.gate.apply(&recording, &mut judgement);
    excerpts::add(&mut recording, &judgement);
    let written = outputs.destination.as_mut().map(|to| to.write(|file| leakline_recording::write(&recording, file)));

    // The report is worth having even if the recording could not be kept.
    let file = outputs.destination.as_ref().and_then(Destination::written).unwrap_or_default();
    let report = Report { recording: &recording, judgement: &judgement, file: &file, all: false };
    let mut text = [b"\n".to_vec(), report::render(report, Format::Text)?].concat();
    if outputs.destination.as_ref().is_some_and(|destination| destination.has_replaced) {
        writeln!(text, "Replaced the earlier recording in {}.", printable(&file))?;
    }
    // With nowhere to say so, a closed stderr must not change the status.
    let _ = output::show(io::stderr(), &text);
    written.transpose()?;
    let status = status(&recording.run, &judgement, arguments.check);
    // The process is about to end, and freeing a large recording takes a while.
    std::mem::forget((recording, judgement));
    Ok(status)
}

fn status(run: &Run, judgement: &Judgement, check: bool) -> u8 {
    const TERMINATED: i32 = 128 + libc::SIGTERM;
    let status = match (run.exit, run.stop) {
        (Exit::Signal(libc::SIGTERM | libc::SIGKILL) | Exit::Status(TERMINATED), Some(Stop::TimeUp)) => 0,
        // A program that was cut off has not succeeded, however well it took that.
        (Exit::Status(0), Some(Stop::HostLimit(_))) => TERMINATED,
        (Exit::Status(status), _) => status,
        (Exit::Signal(signal), _) => 128 + signal,
        (Exit::Running, _) => 0,
    };
    match status {
        0 if check && judgement.has_faults() => failure::FAULT,
        0 if check && judgement.verdict == Verdict::Inconclusive => failure::INCONCLUSIVE,
        _ => status as u8,
    }
}

/// Runs one of leakline's own hidden subcommands under the agent.
pub fn record_internal(name: &str) -> Result<Recording> {
    let command = [std::env::current_exe()?.into(), "internal".into(), name.into()];
    Ok(watch::record(&Program::find(&command)?, facts::of(&command), None, Outputs::default())?.0)
}
