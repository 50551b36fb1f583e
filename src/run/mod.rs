//! `leakline run`. One thread keeps [`watch`] over the program, the [`observer`] judges it as it goes, and the
//! [`conclusion`] follows.

mod conclusion;
mod copies;
mod facts;
mod observer;
mod program;
mod progress;
mod signals;
mod stopper;
mod watch;
pub mod witness;

use crate::output::{self, Destination};
use crate::{cli, config, machine};
use anyhow::{Result, anyhow};
use leakline_recording::{Limits, Recording, Run};
use observer::Outputs;
use program::Program;
use std::io::{self, Write};
use std::net::SocketAddr;

pub fn run(arguments: &cli::Run) -> Result<u8> {
    let gate = config::load(&arguments.config)?;
    let program = Program::find(&arguments.command)?;
    let cli::Run { max_in_flight, device_budget, host_limit, .. } = *arguments;
    let limits = Limits { max_in_flight, device_budget, host_limit };
    let exact_stacks = arguments.heap == cli::Heap::Exact;
    let run = Run { heap: arguments.heap.into(), exact_stacks, limits, ..facts::of(program.command) };
    let name = run.rank.map_or(program.name(), |rank| format!("{}-{rank}", program.name()));
    let destination = Destination::new(arguments.output.as_deref().map(facts::expand).transpose()?.as_deref(), &name)?;
    let mut outputs = Outputs { gate, destination: Some(destination), ..Outputs::default() };
    if let Some(address) = arguments.metrics {
        serve_metrics(address, &run, &mut outputs)?;
    }

    let (mut recording, mut outputs, copies) =
        watch::record(&program, run, arguments.time.map(|time| (time, arguments.then)), outputs)?;
    let conclusion = conclusion::conclude(&mut recording, &mut outputs, leakline_verdict::judge_with);
    // With nowhere to say so, a closed stderr must not change the status.
    let _ = output::show(io::stderr(), &conclusion.text);
    drop(copies);
    conclusion.written.map_err(|error| conclusion::with_programs_status(error, &recording.run))?;
    let status = conclusion::status(&recording.run, conclusion.judgement.as_ref(), arguments.check);
    // The process is about to end, and freeing a large recording takes a while.
    std::mem::forget((recording, conclusion.judgement));
    Ok(status)
}

/// Takes the port for `--metrics`, and has each report published there.
fn serve_metrics(address: SocketAddr, run: &Run, outputs: &mut Outputs) -> Result<()> {
    let (mut publisher, server) = leakline_metrics::bind(address, run).map_err(|error| {
        let why =
            if error.kind() == io::ErrorKind::AddrInUse { "the port is in use".into() } else { error.to_string() };
        anyhow!("can't serve metrics on {address}: {why}; give --metrics another address, or 0 for any free port")
    })?;
    if address.port() == 0 {
        let _ = writeln!(io::stderr(), "leakline: metrics are at http://{}/metrics", server.address()?);
    }
    outputs.listeners.push(Box::new(move |report| publisher.publish(report, machine::room(report.recording))));
    outputs.servers.push(Box::new(move || server.serve()));
    Ok(())
}

/// Runs one of leakline's own hidden subcommands under the agent.
pub fn record_internal(name: &str) -> Result<Recording> {
    let command = [std::env::current_exe()?.into(), "internal".into(), name.into()];
    Ok(watch::record(&Program::find(&command)?, facts::of(&command), None, Outputs::default())?.0)
}
