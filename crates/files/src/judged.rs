//! Gets from the path of a recording to all that a report needs.

use crate::recording::read_recording;
use crate::{excerpts, ranks};
use anyhow::{Context, Result};
use leakline_gate::Gate;
use leakline_recording::{Frame, Recording};
use leakline_report::{Report, printable};
use leakline_verdict::Judgement;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

/// A recording with its judgement.
pub struct Judged {
    /// What was seen.
    pub recording: Recording,
    /// What it means.
    pub judgement: Judgement,
    /// The recording's file, as the user would type it. It is empty for a job, which has several.
    pub file: String,
}

impl Judged {
    /// What to report. With `all`, every finding and every frame is shown.
    pub fn report(&self, all: bool) -> Report<'_> {
        Report { recording: &self.recording, judgement: &self.judgement, file: &self.file, all }
    }
}

/// Reads recordings, resolves their symbols, judges them and redacts them, as the user has asked.
pub struct Reader<'a> {
    /// The thresholds, suppressions and names of `leakline.toml`.
    pub gate: Gate,
    /// Folders with debug files for the modules that were stripped when they were recorded.
    pub symbol_folders: &'a [PathBuf],
    /// Whether to leave out user names, paths and source text.
    pub redacts: bool,
}

impl Reader<'_> {
    /// Reads the recording of one run.
    pub fn read_run(&self, path: &Path) -> Result<Judged> {
        Ok(self.redacted(self.read_unredacted(path, true)?))
    }

    /// Reads the recordings of a job's ranks, and merges them. A file that can't be read becomes a doubt, unless none
    /// can.
    pub fn read_job(&self, paths: &[&Path]) -> Result<Judged> {
        Ok(self.redacted(ranks::merge(paths, self)?))
    }

    /// With `warns`, a folder of symbols that is of no use is pointed out.
    pub(crate) fn read_unredacted(&self, path: &Path, warns: bool) -> Result<Judged> {
        let mut recording = read_recording(path)?;
        let file = path.to_string_lossy().into_owned();
        let mut resolved_modules = Vec::new();
        for folder in self.symbol_folders {
            let found = leakline_collector::resolve_later(&mut recording, folder);
            let found = found.with_context(|| format!("can't read the folder of symbols {}", folder.display()))?;
            if found.is_empty() && warns {
                let warning =
                    format!("no file under {} has the build id of a stripped module in {file}", folder.display());
                let _ = writeln!(io::stderr(), "leakline: {}", printable(&warning));
            }
            resolved_modules.extend(found);
        }
        let judgement = self.gate.judge(&recording);
        // A recording may come from anybody, so the files that it names itself are never read.
        let was_resolved_here = |frame: &Frame| frame.module.is_some_and(|module| resolved_modules.contains(&module));
        excerpts::add_where(&mut recording, &judgement, was_resolved_here);
        Ok(Judged { recording, judgement, file })
    }

    /// This comes last, since the verdict and the suppressions go by paths.
    fn redacted(&self, mut judged: Judged) -> Judged {
        if self.redacts {
            leakline_report::redact(&mut judged.recording, &mut judged.judgement, &mut judged.file);
        }
        judged
    }
}
