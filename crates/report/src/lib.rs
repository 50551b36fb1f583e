//! Reports of a judgement, and of the comparison of two.
//!
//! This crate holds words and formats. Figures come from the verdict and from `leakline-analysis`. [`wording`] turns
//! them into sentences, [`words`] spells numbers and names, and each other module lays those out in one format.

#![forbid(unsafe_code)]

mod format;
mod html;
mod json;
mod live;
mod markdown;
mod pprof;
mod prometheus;
mod redact;
mod sarif;
mod text;
mod wording;
mod words;

pub use format::Format;
pub use html::{html, html_diff, is_html_report};
pub use json::{json, json_diff};
pub use live::{Live, Meter, live};
pub use markdown::{markdown, markdown_diff};
pub use pprof::{pprof, pprof_diff};
pub use prometheus::Metrics;
pub use redact::redact;
pub use sarif::{sarif, sarif_diff};
pub use text::{text, text_diff};
pub use wording::cause::alert;
pub use wording::{Line, Tone};
pub use words::{bytes, duration, printable};

use leakline_analysis::diff::{self, Changed, Diff, Entry};
use leakline_analysis::topics::{self, Topic};
use leakline_recording::{Frame, FrameId, Module, Recording};
use leakline_verdict::{Finding, Judgement};

/// What a report is about.
#[derive(Clone, Copy)]
pub struct Report<'a> {
    /// What was seen.
    pub recording: &'a Recording,
    /// What it means.
    pub judgement: &'a Judgement,
    /// The recording's file, as the user would type it. Empty if it was not kept.
    pub file: &'a str,
    /// Whether to show every finding and every frame.
    pub all: bool,
}

impl<'a> Report<'a> {
    fn frame(&self, id: FrameId) -> &'a Frame {
        &self.recording.frames[id as usize]
    }

    fn module(&self, frame: &Frame) -> Option<&'a Module> {
        frame.module.map(|module| &self.recording.modules[module as usize])
    }

    fn is_plumbing(&self, id: FrameId) -> bool {
        self.judgement.plumbing[id as usize]
    }

    /// Whether a frame lies in the file of a program that was run.
    fn is_in_program(&self, id: FrameId) -> bool {
        let is_run = |module: &Module| self.recording.processes.iter().any(|process| process.executable == module.path);
        self.module(self.frame(id)).is_some_and(is_run)
    }

    /// Whether a finding is shown in its own right, and not only as part of a sum.
    fn shows(&self, finding: &Finding) -> bool {
        self.all || topics::is_prominent(self.judgement, finding)
    }

    /// As many of something as are shown: `limit`, or with `--all`, every one.
    fn limit(&self, limit: usize) -> usize {
        if self.all { usize::MAX } else { limit }
    }

    /// What people are shown. Every format numbers it in this order, from 1.
    fn shown(&self) -> Vec<Topic<'a>> {
        topics::topics(self.judgement, |finding| self.shows(finding))
    }
}

/// What the comparison of two runs is about.
#[derive(Clone, Copy)]
pub struct Comparison<'a> {
    /// The first run.
    pub before: Report<'a>,
    /// The second run.
    pub after: Report<'a>,
    /// What changed.
    pub diff: &'a Diff<'a>,
}

impl<'a> Comparison<'a> {
    /// The run that an entry's latest finding belongs to.
    fn report_of(&self, entry: &Entry) -> Report<'a> {
        if entry.after.is_some() { self.after } else { self.before }
    }

    /// The entries that people are shown.
    fn shown(&self) -> Vec<&'a Entry<'a>> {
        self.diff.entries.iter().filter(|entry| self.after.all || entry.counts()).collect()
    }

    /// The changes that people are shown.
    fn changes(&self) -> Vec<Changed<'a>> {
        diff::by_cause(self.shown())
    }
}
