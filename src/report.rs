//! `leakline report`.

use crate::cli::{self, Format};
use crate::{config, output};
use anyhow::{Context, Result, ensure};
use leakline_recording::{ReadError, Recording};
use leakline_report::Report;
use std::fs::File;
use std::io;
use std::path::Path;

pub fn open(path: &Path) -> Result<Recording> {
    let read = File::open(path).map_err(ReadError::from).and_then(leakline_recording::read);
    read.with_context(|| format!("can't read {}", path.display()))
}

pub fn render(report: Report, format: Format) -> io::Result<Vec<u8>> {
    let mut out = Vec::new();
    match format {
        Format::Text => leakline_report::text(report, &mut out)?,
        Format::Json => leakline_report::json(report, &mut out)?,
    }
    Ok(out)
}

pub fn report(arguments: &cli::Report) -> Result<u8> {
    let gate = config::load(&arguments.config)?;
    let recording = open(&arguments.file)?;
    let mut judgement = leakline_verdict::judge(&recording);
    gate.apply(&recording, &mut judgement);
    let report = Report {
        recording: &recording,
        judgement: &judgement,
        file: &arguments.file.to_string_lossy(),
        all: arguments.all,
    };
    let rendered = render(report, arguments.format)?;
    match &arguments.output {
        Some(path) => {
            ensure!(!output::is_recording(path), "won't write the report over the recording {}", path.display());
            let written = File::create(path).and_then(|file| output::show(file, &rendered));
            written.with_context(|| format!("can't write the report {}", path.display()))?;
        }
        None => output::show(io::stdout(), &rendered).context("can't write the report")?,
    }
    Ok(0)
}
