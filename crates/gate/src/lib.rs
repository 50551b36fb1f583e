//! Decides which findings count: the thresholds and suppressions of a `leakline.toml`. It does no I/O.
//!
//! [`Gate::parse`] reads the file's bytes, and [`Gate::apply`] excuses findings: first those that a suppression
//! matches, then the leaks of each resource whose sum is within its threshold. The file can also add to the names
//! that the verdict knows. `docs/ci.md` describes it.

#![forbid(unsafe_code)]

mod lenient;
mod parse;
mod schema;
mod size;
mod suppression;
mod text;
mod threshold;

use leakline_recording::Recording;
use leakline_verdict::{Judgement, Names, Note};
pub use size::{SizeError, parse_size};
use suppression::Suppression;
use threshold::Threshold;

/// A larger file is refused, so a caller need never read more than one byte beyond this.
pub const MAX_FILE_BYTES: usize = 1 << 20;

/// The rules of one file. The default has none.
#[derive(Debug, Default)]
pub struct Gate {
    file: String,
    thresholds: Vec<Threshold>,
    suppressions: Vec<Suppression>,
    names: Names,
}

/// What is wrong with a file, in one line.
#[derive(Debug, thiserror::Error)]
#[error("{file}{}: {message}", line.map(|line| format!(":{line}")).unwrap_or_default())]
pub struct ConfigError {
    file: String,
    line: Option<usize>,
    message: String,
}

impl Gate {
    /// Reads a file's bytes. `file` is its name in messages.
    pub fn parse(file: &str, bytes: &[u8]) -> Result<Gate, ConfigError> {
        let text = text::decode(file, bytes)?;
        parse::Source::new(file, &text).gate()
    }

    /// The built-in names, and those that the file adds.
    pub fn names(&self) -> &Names {
        &self.names
    }

    /// Judges a recording by those names, and applies the rules.
    pub fn judge(&self, recording: &Recording) -> Judgement {
        let mut judgement = leakline_verdict::judge_with(recording, &self.names);
        self.apply(recording, &mut judgement);
        judgement
    }

    /// Excuses the findings that the rules allow, notes the suppressions that match none, and settles the verdict.
    pub fn apply(&self, recording: &Recording, judgement: &mut Judgement) {
        // A fault that an earlier suppression has excused still counts as a match for a later one.
        let mut faults: Vec<_> = judgement.findings.iter_mut().filter(|finding| finding.is_fault()).collect();
        for suppression in &self.suppressions {
            let place = format!("{}:{}", self.file, suppression.line);
            let mut is_used = false;
            for finding in faults.iter_mut().filter(|finding| suppression.matches(recording, finding)) {
                is_used = true;
                finding.excused.get_or_insert_with(|| format!("{} ({place})", suppression.reason));
            }
            if !is_used {
                judgement.notes.push(Note::UnusedSuppression(place));
            }
        }
        for threshold in &self.thresholds {
            threshold.apply(&self.file, judgement);
        }
        judgement.settle();
    }
}
