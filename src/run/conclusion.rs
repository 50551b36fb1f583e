//! The end of a run: the recording is written, then judged, and the report and the status follow.

use super::observer::Outputs;
use crate::cli::{Check, Format};
use crate::output::Destination;
use crate::{excerpts, failure, report};
use anyhow::Result;
use leakline_recording::{Exit, Recording, Run, Stop};
use leakline_report::{Report, printable};
use leakline_verdict::{Judgement, Names};
use std::panic::{AssertUnwindSafe, catch_unwind};

pub struct Conclusion {
    /// Nothing if a bug kept the run from being judged.
    pub judgement: Option<Judgement>,
    /// What to show.
    pub text: Vec<u8>,
    /// Whether the recording could be kept. The report is worth having even if not.
    pub written: Result<()>,
}

/// Gives nothing if the work panics.
pub fn despite_bugs<T>(work: impl FnOnce() -> T) -> Option<T> {
    catch_unwind(AssertUnwindSafe(work)).ok()
}

fn write(recording: &Recording, destination: &mut Option<Destination>) -> Result<()> {
    destination.iter_mut().try_for_each(|to| to.write(|file| leakline_recording::write(recording, file)))
}

pub fn conclude(
    recording: &mut Recording,
    outputs: &mut Outputs,
    judge: fn(&Recording, &Names) -> Judgement,
) -> Conclusion {
    let Outputs { gate, destination, .. } = outputs;
    // A pipe can be written only once, and so has to wait for the excerpts.
    let is_file = destination.as_ref().is_some_and(Destination::can_be_replaced);
    let mut written = if is_file { write(recording, destination) } else { Ok(()) };
    let judgement = despite_bugs(|| {
        let mut judgement = judge(recording, gate.names());
        gate.apply(recording, &mut judgement);
        excerpts::add(recording, &judgement);
        judgement
    });
    if !is_file || written.is_ok() && !recording.run.excerpts.is_empty() {
        written = write(recording, destination);
    }

    let file = destination.as_ref().and_then(Destination::written).unwrap_or_default();
    let render =
        |judgement| report::render(Report { recording, judgement, file: &file, all: false }, Format::Text).ok();
    let report = despite_bugs(|| judgement.as_ref().and_then(render)).flatten().unwrap_or_else(|| {
        let kept = if file.is_empty() { String::new() } else { format!(" with the recording {}", printable(&file)) };
        format!("leakline: the run could not be judged. This is a bug, so please report it{kept}.\n").into_bytes()
    });
    let mut text = [b"\n".to_vec(), report].concat();
    if let Some(remark) = destination.as_ref().and_then(Destination::remark) {
        text.extend(format!("{}\n", printable(&remark)).bytes());
    }
    Conclusion { judgement, text, written }
}

pub fn status(run: &Run, judgement: Option<&Judgement>, check: Option<Check>) -> u8 {
    const TERMINATED: i32 = 128 + libc::SIGTERM;
    let status = match (run.exit, run.stop) {
        (Exit::Signal(libc::SIGTERM | libc::SIGKILL) | Exit::Status(TERMINATED), Some(Stop::TimeUp)) => 0,
        // A program that was cut off has not succeeded, however well it took that.
        (Exit::Status(0), Some(Stop::HostLimit(_))) => TERMINATED,
        (Exit::Status(status), _) => status,
        (Exit::Signal(signal), _) => 128 + signal,
        (Exit::Running, _) => 0,
    };
    match (status, check, judgement) {
        (0, Some(_), None) => failure::INCONCLUSIVE,
        (0, Some(Check::All), Some(judgement)) if judgement.has_faults() => failure::FAULT,
        (0, Some(_), Some(judgement)) if judgement.has_serious_faults() => failure::FAULT,
        (0, Some(_), Some(judgement)) if judgement.is_unsure() => failure::INCONCLUSIVE,
        _ => status as u8,
    }
}

/// Keeps an error of leakline's own from hiding the status of a program that failed.
pub fn with_programs_status(error: anyhow::Error, run: &Run) -> anyhow::Error {
    match status(run, None, None) {
        0 => error,
        programs_status => failure::BothFailed { error, programs_status }.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_in_the_verdict_costs_neither_the_file_nor_the_status() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("run.leakline");
        let mut outputs = Outputs { destination: Destination::new(Some(&path), "").ok(), ..Outputs::default() };
        let run = |status| Run { exit: Exit::Status(status), ..Run::default() };
        let mut recording = Recording { run: run(3), ..Recording::default() };

        let conclusion = conclude(&mut recording, &mut outputs, |_, _| panic!("a bug"));
        assert!(conclusion.written.is_ok() && conclusion.judgement.is_none());
        assert_eq!(report::open(&path).unwrap(), recording);
        let text = String::from_utf8(conclusion.text).unwrap();
        assert!(text.contains("could not be judged") && text.contains("run.leakline"), "{text}");
        let statuses = [(3, false), (3, true), (0, false), (0, true)]
            .map(|(own, check)| status(&run(own), None, check.then_some(Check::All)));
        assert_eq!(statuses, [3, 3, 0, failure::INCONCLUSIVE]);
    }
}
