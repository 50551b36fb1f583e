//! One watched run, from the start of the program to the last write of its recording.
//!
//! A [`Subject`] says how the program is obtained; leakline starts a [`Program`], attaches to a [`Process`], or is
//! started from the [`Inside`]. All else is the same for every subject, and has three parts:
//!
//! - `watch` runs on the main thread. It has the collector read the events, enforces the limits, and decides which
//!   ending processes leave `copies`.
//! - The `observer` runs on a thread of its own. It judges the run so far, searches for holders, and keeps the file at
//!   the [`Destination`] current. The two talk through the `link`.
//! - The `conclusion` writes the final recording, judges it, and words the report.

#![forbid(unsafe_code)]

mod agent;
mod attach;
mod conclusion;
mod copies;
mod destination;
mod entrance;
mod facts;
mod host_limit;
mod inside;
mod link;
mod metrics;
mod notes;
mod observer;
mod options;
mod outputs;
mod program;
mod progress;
mod room;
mod searches;
mod status;
mod subject;
mod warning;
mod watch;

pub use agent::Agent;
pub use attach::Process;
pub use destination::Destination;
pub use inside::Inside;
pub use options::{Deadline, Options, Then};
pub use program::{NotStarted, Program};
pub use room::host_room;
pub use status::{BothFailed, programs_status};
pub use subject::{Running, Subject};

use anyhow::Result;
use leakline_recording::{Recording, Run};
use leakline_verdict::Judgement;
use outputs::Outputs;

/// What came of a run.
pub struct Outcome {
    /// What was seen.
    pub recording: Recording,
    /// What it means. There is none if a bug kept the run from being judged.
    pub judgement: Option<Judgement>,
}

/// Watches a subject until it ends or is stopped, writes the recording, and shows the report on standard error.
///
/// Call it on the main thread, before any other thread has been started. If the program fails and then leakline does
/// too, the error is a [`BothFailed`].
pub fn run(subject: &dyn Subject, agent: Agent, options: Options) -> Result<Outcome> {
    let Options { heap, exact_stacks, limits, deadline, output, metrics, gate } = options;
    let run = Run { heap, exact_stacks, limits, ..subject.facts() };
    let name = match run.rank {
        Some(rank) => format!("{}-{rank}", subject.name()),
        None => subject.name(),
    };
    let chosen_path = output.as_deref().map(|pattern| facts::expand(pattern, run.rank)).transpose()?;
    let destination = Destination::new(chosen_path.as_deref(), &name)?;
    let mut outputs = Outputs { gate, destination: Some(destination), ..Outputs::default() };
    if let Some(address) = metrics {
        metrics::serve(address, &run, &mut outputs)?;
    }

    let watch::Recorded { mut recording, mut outputs, copies } = watch::record(subject, agent, run, deadline, outputs)?;
    subject.annotate(&mut recording);
    let conclusion = conclusion::conclude(&mut recording, &mut outputs, leakline_verdict::judge_with);
    // With nowhere to say so, a closed stderr must not change the status.
    let _ = leakline_files::show(std::io::stderr(), &conclusion.text);
    // This waits for the last copies to end, which the report need not.
    drop(copies);
    conclusion.written.map_err(|error| status::with_programs_status(error, &recording.run))?;
    Ok(Outcome { recording, judgement: conclusion.judgement })
}

/// Watches a subject to its end with no limits, and returns the recording. It writes no file and shows no report.
pub fn record(subject: &dyn Subject, agent: Agent) -> Result<Recording> {
    let recorded = watch::record(subject, agent, subject.facts(), None, Outputs::default())?;
    Ok(recorded.recording)
}
