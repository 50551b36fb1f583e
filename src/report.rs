//! `leakline report`.

use crate::cli::{self, Format};
use crate::deliver::Delivery;
use crate::{config, excerpts, ranks, redact};
use anyhow::{Context, Result};
use leakline_gate::Gate;
use leakline_recording::{ReadError, Recording};
use leakline_report::{Report, printable};
use leakline_verdict::Judgement;
use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

pub fn open(path: &Path) -> Result<Recording> {
    let read = File::open(path).map_err(ReadError::from).and_then(leakline_recording::read);
    read.with_context(|| format!("can't read {}", path.display()))
}

/// A recording that has been read, resolved, judged and redacted, as the options ask.
pub struct Judged {
    pub recording: Recording,
    pub judgement: Judgement,
    pub file: String,
    pub all: bool,
}

impl Judged {
    pub fn load(path: &Path, options: &cli::ReportOptions, gate: &Gate) -> Result<Judged> {
        Ok(Judged::read(path, options, gate, true)?.redacted(options))
    }

    /// All but the redaction. With `warns`, a folder of symbols that is of no use is pointed out.
    pub fn read(path: &Path, options: &cli::ReportOptions, gate: &Gate, warns: bool) -> Result<Judged> {
        let (mut recording, file) = (open(path)?, path.to_string_lossy().into_owned());
        let mut resolved = Vec::new();
        for folder in &options.symbols {
            let found = leakline_collector::resolve_later(&mut recording, folder);
            let found = found.with_context(|| format!("can't read the folder of symbols {}", folder.display()))?;
            if found.is_empty() && warns {
                let warning =
                    format!("no file under {} has the build id of a stripped module in {file}", folder.display());
                let _ = writeln!(io::stderr(), "leakline: {}", printable(&warning));
            }
            resolved.extend(found);
        }
        let judgement = gate.judge(&recording);
        // A recording may come from anybody, so the files that it names itself are never read.
        excerpts::add_where(&mut recording, &judgement, |frame| frame.module.is_some_and(|at| resolved.contains(&at)));
        Ok(Judged { recording, judgement, file, all: options.all })
    }

    /// This comes last, since the verdict and the suppressions go by paths.
    fn redacted(mut self, options: &cli::ReportOptions) -> Judged {
        if options.redact {
            redact::redact(&mut self.recording, &mut self.judgement, &mut self.file);
        }
        self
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
    let (options, mut known) = (&arguments.options, HashSet::new());
    let (delivery, gate) = (Delivery::new(options)?, config::load(&options.config)?);
    // Patterns that overlap name a file twice.
    let is_new = |&file: &&Path| known.insert(file.canonicalize().unwrap_or_else(|_| file.to_owned()));
    let files: Vec<&Path> = arguments.files.iter().map(AsRef::as_ref).filter(is_new).collect();
    let (judged, suffix) = match files[..] {
        [file] => (Judged::load(file, options, &gate)?, ".html"),
        _ => (ranks::merge(&files, options, &gate)?.redacted(options), ".job.html"),
    };
    delivery.send(&render(judged.report(), delivery.format)?, files[0], suffix)?;
    Ok(0)
}
