//! `leakline report`.

use crate::cli::{self, Format};
use crate::deliver::Delivery;
use crate::{config, excerpts, redact};
use anyhow::{Context, Result};
use leakline_gate::Gate;
use leakline_recording::{ReadError, Recording};
use leakline_report::{Report, printable};
use leakline_verdict::Judgement;
use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

pub fn open(path: &Path) -> Result<Recording> {
    let read = File::open(path).map_err(ReadError::from).and_then(leakline_recording::read);
    read.with_context(|| format!("can't read {}", path.display()))
}

/// A recording that has been read, resolved, judged and redacted, as the options ask.
pub struct Judged {
    recording: Recording,
    judgement: Judgement,
    file: String,
    all: bool,
}

impl Judged {
    pub fn load(path: &Path, options: &cli::ReportOptions, gate: &Gate) -> Result<Judged> {
        let (mut recording, mut file) = (open(path)?, path.to_string_lossy().into_owned());
        let mut resolved = Vec::new();
        for folder in &options.symbols {
            let found = leakline_collector::resolve_later(&mut recording, folder);
            let found = found.with_context(|| format!("can't read the folder of symbols {}", folder.display()))?;
            if found.is_empty() {
                let warning =
                    format!("no file under {} has the build id of a stripped module in {file}", folder.display());
                let _ = writeln!(io::stderr(), "leakline: {}", printable(&warning));
            }
            resolved.extend(found);
        }
        let mut judgement = leakline_verdict::judge(&recording);
        gate.apply(&recording, &mut judgement);
        // A recording may come from anybody, so the files that it names itself are never read.
        excerpts::add_where(&mut recording, &judgement, |frame| frame.module.is_some_and(|at| resolved.contains(&at)));
        // This comes last, since the verdict and the suppressions go by paths.
        if options.redact {
            redact::redact(&mut recording, &mut judgement, &mut file);
        }
        Ok(Judged { recording, judgement, file, all: options.all })
    }

    pub fn report(&self) -> Report<'_> {
        Report { recording: &self.recording, judgement: &self.judgement, file: &self.file, all: self.all }
    }
}

pub fn render(report: Report, format: Format) -> io::Result<Vec<u8>> {
    let write = match format {
        Format::Text => leakline_report::text,
        Format::Json => leakline_report::json,
        Format::Html => leakline_report::html,
        Format::Markdown => leakline_report::markdown,
        Format::Pprof => leakline_report::pprof,
        Format::Sarif => leakline_report::sarif,
    };
    let mut out = Vec::new();
    write(report, &mut out).map(|()| out)
}

pub fn report(arguments: &cli::Report) -> Result<u8> {
    let delivery = Delivery::new(&arguments.options)?;
    let judged = Judged::load(&arguments.file, &arguments.options, &config::load(&arguments.options.config)?)?;
    delivery.send(&render(judged.report(), delivery.format)?, &arguments.file, ".html")?;
    Ok(0)
}
