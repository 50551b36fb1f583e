//! `leakline run`: starts the program with the agent in it, collects until it ends, and reports.

mod program;
mod signals;

use crate::cli::{self, Format};
use crate::output::{self, Destination};
use crate::{agent, config, excerpts, failure, report};
use anyhow::{Context, Result};
use leakline_collector::Collector;
use leakline_recording::{Exit, HeapMode, Recording, Run};
use leakline_report::{Report, printable};
use leakline_verdict::Verdict;
use program::Program;
use std::ffi::OsString;
use std::io::{self, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::Command;
use std::time::Instant;

pub fn run(arguments: &cli::Run) -> Result<u8> {
    let gate = config::load(&arguments.config)?;
    let program = Program::find(&arguments.command)?;
    let destination = Destination::new(arguments.output.as_deref(), &program.name())?;
    let mut recording = record(&program, arguments.heap.into())?;
    let mut judgement = leakline_verdict::judge(&recording);
    gate.apply(&recording, &mut judgement);
    excerpts::add(&mut recording, &judgement);
    let written = destination.write(|file| leakline_recording::write(&recording, file));

    // The report is worth having even if the recording could not be kept.
    let file = written.as_ref().map(|(path, _)| path.to_string_lossy()).unwrap_or_default();
    let mut text = b"\n".to_vec();
    text.extend(report::render(
        Report { recording: &recording, judgement: &judgement, file: &file, all: false },
        Format::Text,
    )?);
    if let Ok((_, true)) = written {
        writeln!(text, "Replaced the earlier recording in {}.", printable(&file))?;
    }
    // With nowhere to say so, a closed stderr must not change the status.
    let _ = output::show(io::stderr(), &text);
    written?;

    Ok(match recording.run.exit {
        Exit::Status(0) if arguments.check && judgement.has_faults() => failure::FAULT,
        Exit::Status(0) if arguments.check && judgement.verdict == Verdict::Inconclusive => failure::INCONCLUSIVE,
        Exit::Status(status) => status as u8,
        Exit::Signal(signal) => 128 + signal as u8,
        Exit::Running => failure::OWN,
    })
}

/// Runs one of leakline's own hidden subcommands under the agent.
pub fn record_internal(name: &str) -> Result<Recording> {
    let command = [std::env::current_exe()?.into(), "internal".into(), name.into()];
    record(&Program::find(&command)?, HeapMode::Exact)
}

fn record(program: &Program, heap: HeapMode) -> Result<Recording> {
    let mut preload = OsString::from(agent::install()?);
    if let Some(others) = std::env::var_os("LD_PRELOAD").filter(|others| !others.is_empty()) {
        preload.extend([":".into(), others]);
    }
    let mut collector = Collector::new(heap).context("can't make the shared memory")?;
    let mut command = Command::new(&program.path);
    command
        .arg0(&program.command[0])
        .args(&program.command[1..])
        .env("LD_PRELOAD", preload)
        .envs([collector.variable()]);

    let started = Instant::now();
    let (mut child, relay) = signals::spawn(&mut command).map_err(|error| program.not_started(&error))?;
    allow_many_files();
    let status = loop {
        collector.read();
        if let Some(status) = child.try_wait()? {
            break status;
        }
        collector.nap();
    };
    relay.stop();
    let seconds = started.elapsed().as_secs_f64();

    let unwatched = collector.close().into_iter().filter_map(|path| program::unwatchable_child(&path));
    let run = Run {
        version: env!("CARGO_PKG_VERSION").into(),
        command: program.command.iter().map(|word| word.to_string_lossy().into_owned()).collect(),
        exit: status.code().map(Exit::Status).or(status.signal().map(Exit::Signal)).unwrap_or_default(),
        seconds,
        heap,
        unwatched: unwatched.collect(),
        ..Run::default()
    };
    Ok(collector.finish(run, child.id()))
}

/// The collector keeps every module open. This comes after the start, so that the program's limit stays as it was.
fn allow_many_files() {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: both calls get a valid rlimit.
    unsafe {
        if libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit) == 0 {
            libc::setrlimit(libc::RLIMIT_NOFILE, &libc::rlimit { rlim_cur: limit.rlim_max, ..limit });
        }
    }
}
