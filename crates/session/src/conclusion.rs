//! The end of a run. The recording is written before it is judged, so a bug in the verdict or in a report costs neither
//! the file nor the program's status.

use crate::destination::Destination;
use crate::outputs::Outputs;
use anyhow::Result;
use leakline_files::excerpts;
use leakline_recording::Recording;
use leakline_report::{Format, Report, printable};
use leakline_verdict::{Judgement, Names};
use std::panic::{AssertUnwindSafe, catch_unwind};

/// What is left to say when a run is over.
pub struct Conclusion {
    /// There is none if a bug kept the run from being judged.
    pub judgement: Option<Judgement>,
    /// The report, and any remark about the recording's name.
    pub text: Vec<u8>,
    /// Whether the recording could be kept. The report is worth having even if not.
    pub written: Result<()>,
}

/// Does some work, and gives nothing if it panics.
pub fn despite_bugs<T>(work: impl FnOnce() -> T) -> Option<T> {
    catch_unwind(AssertUnwindSafe(work)).ok()
}

/// Writes the final recording, has `judge` judge it, and words the report.
pub fn conclude(
    recording: &mut Recording,
    outputs: &mut Outputs,
    judge: fn(&Recording, &Names) -> Judgement,
) -> Conclusion {
    let Outputs { gate, destination, .. } = outputs;
    // A file is written at once, and again if there are excerpts to add. A pipe takes only one write, and has to wait.
    let is_file = destination.as_ref().is_some_and(Destination::can_be_replaced);
    let mut written = if is_file { write(recording, destination) } else { Ok(()) };
    let judgement = despite_bugs(|| {
        let mut judgement = judge(recording, gate.names());
        gate.apply(recording, &mut judgement);
        excerpts::add(recording, &judgement);
        judgement
    });
    let lacks_excerpts = written.is_ok() && !recording.run.excerpts.is_empty();
    if !is_file || lacks_excerpts {
        written = write(recording, destination);
    }

    let file = destination.as_ref().and_then(Destination::written).unwrap_or_default();
    // The empty line sets the report off from the program's own output.
    let mut text = b"\n".to_vec();
    text.extend(render(recording, judgement.as_ref(), &file).unwrap_or_else(|| apology(&file).into_bytes()));
    if let Some(remark) = destination.as_ref().and_then(Destination::remark) {
        text.extend(format!("{}\n", printable(&remark)).bytes());
    }
    Conclusion { judgement, text, written }
}

fn write(recording: &Recording, destination: &mut Option<Destination>) -> Result<()> {
    destination.as_mut().map_or(Ok(()), |destination| destination.write(recording))
}

/// The report as text, unless a bug has kept it from being made.
fn render(recording: &Recording, judgement: Option<&Judgement>, file: &str) -> Option<Vec<u8>> {
    let report = Report { recording, judgement: judgement?, file, all: false };
    despite_bugs(|| Format::Text.render(report))?.ok()
}

/// What stands in the place of such a report.
fn apology(file: &str) -> String {
    let kept = if file.is_empty() { String::new() } else { format!(" with the recording {}", printable(file)) };
    format!("leakline: the run could not be judged. This is a bug, so please report it{kept}.\n")
}

#[cfg(test)]
mod tests {
    use super::*;
    use leakline_recording::{Exit, Run};

    #[test]
    fn a_panic_in_the_verdict_costs_neither_the_file_nor_the_status() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("run.leakline");
        let mut outputs = Outputs { destination: Destination::new(Some(&path), "").ok(), ..Outputs::default() };
        let run = Run { exit: Exit::Status(3), ..Run::default() };
        let mut recording = Recording { run, ..Recording::default() };

        let conclusion = conclude(&mut recording, &mut outputs, |_, _| panic!("a bug"));
        assert!(conclusion.written.is_ok() && conclusion.judgement.is_none());
        assert_eq!(leakline_files::read_recording(&path).unwrap(), recording);
        let text = String::from_utf8(conclusion.text).unwrap();
        assert!(text.contains("could not be judged") && text.contains("run.leakline"), "{text}");
        assert_eq!(crate::programs_status(&recording.run), 3);
    }
}
