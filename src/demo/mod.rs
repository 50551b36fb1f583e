//! `leakline demo`: watches a small [`program`] that is built into the binary.

pub mod program;

use crate::internal;
use anyhow::{Result, ensure};
use leakline_recording::{Exit, Recording};
use leakline_report::{Format, Report};
use leakline_session::Destination;

pub fn demo() -> Result<i32> {
    let mut recording = internal::record("leak")?;
    ensure!(recording.run.exit == Exit::Status(0), "the demo program failed; `leakline doctor` may say why");
    let judgement = leakline_verdict::judge(&recording);
    leakline_files::excerpts::add(&mut recording, &judgement);
    // In a folder that can't be written, the report alone will do.
    let file = keep(&recording).unwrap_or_default();
    let report = Report { recording: &recording, judgement: &judgement, file: &file, all: false };
    leakline_files::show(std::io::stdout(), &Format::Text.render(report)?)?;
    Ok(0)
}

/// Writes the recording into the current folder, and returns its name.
fn keep(recording: &Recording) -> Option<String> {
    let mut destination = Destination::new(None, "demo").ok()?;
    destination.write(recording).ok()?;
    destination.written()
}
