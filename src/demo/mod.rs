//! `leakline demo`: watches a small [`program`] that is built into the binary.

mod program;

use crate::cli::{Format, Internal};
use crate::output::{self, Destination};
use crate::{doctor, excerpts, report, run};
use anyhow::{Result, ensure};
use leakline_recording::Exit;
use leakline_report::Report;

pub fn demo() -> Result<u8> {
    let mut recording = run::record_internal("leak")?;
    ensure!(recording.run.exit == Exit::Status(0), "the demo program failed; `leakline doctor` may say why");
    let judgement = leakline_verdict::judge(&recording);
    excerpts::add(&mut recording, &judgement);
    // In a folder that can't be written, the report alone will do.
    let write =
        |mut to: Destination| to.write(|file| leakline_recording::write(&recording, file)).ok().and(to.written());
    let file = Destination::new(None, "demo").ok().and_then(write).unwrap_or_default();
    let report = Report { recording: &recording, judgement: &judgement, file: &file, all: false };
    output::show(std::io::stdout(), &report::render(report, Format::Text)?)?;
    Ok(0)
}

/// Runs one of the built-in programs, in this process.
pub fn play(program: Internal) -> Result<u8> {
    match program {
        Internal::Leak => program::leak()?,
        Internal::ListDevices => doctor::list_devices()?,
        Internal::Witness => run::witness::answer()?,
        Internal::Nothing => {}
    }
    Ok(0)
}
