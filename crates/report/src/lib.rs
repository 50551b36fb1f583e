//! Views of a judgement, and of the comparison of two. Each format has its own module, and none works anything out
//! for itself: figures come from the verdict, and sentences from [`wording`].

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
mod topic;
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

use leakline_analysis::diff::{Diff, Entry};
use leakline_analysis::views::is_notable;
use leakline_recording::{Frame, FrameId, Module, Recording};
use leakline_verdict::{Class, Finding, Judgement};
use topic::{Changed, Topic};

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

    fn shows(&self, finding: &Finding) -> bool {
        self.all
            || is_notable(finding) && (!finding.is_minor() || self.has_only_minor_news()) && !self.is_dwarfed(finding)
    }

    /// Whether it is growth in doubt that is slight beside a serious leak, which has to be fixed first.
    fn is_dwarfed(&self, finding: &Finding) -> bool {
        let worst = self.judgement.leaks().next().filter(|leak| !leak.is_minor());
        let is_in_doubt = finding.class == Class::Plateau && finding.undecided && finding.resource.is_host_memory();
        is_in_doubt && worst.is_some_and(|leak| finding.held.bytes < leak.gained / 10)
    }

    /// Whether a minor leak would be all that there is to say. Beside anything worse, minor leaks share one line.
    fn has_only_minor_news(&self) -> bool {
        !self.judgement.has_serious_faults() && !self.judgement.is_unsure()
    }

    /// The causes, and the findings that belong to none, in the order of the findings.
    fn topics(&self, is_wanted: impl Fn(&Finding) -> bool) -> Vec<Topic<'a>> {
        let judgement = self.judgement;
        let topic = |(index, finding)| match judgement.cause_of(index) {
            Some(cause) if cause.findings.start != index => None,
            Some(cause) => Some(Topic::new(judgement.findings_of(cause).iter().collect(), Some(cause))),
            None => Some(Topic::of_one(finding)),
        };
        judgement.findings.iter().enumerate().filter(|(_, finding)| is_wanted(finding)).filter_map(topic).collect()
    }

    /// What people are shown. Every format numbers it in this order, from 1.
    fn shown(&self) -> Vec<Topic<'a>> {
        self.topics(|finding| self.shows(finding))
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

    /// Some entries, with those together that have one cause and changed alike.
    fn by_cause(entries: &[&'a Entry<'a>]) -> Vec<Changed<'a>> {
        let (mut groups, mut places) = (Vec::<Vec<&Entry>>::new(), std::collections::BTreeMap::new());
        for &entry in entries {
            let id = entry.cause.map_or(&entry.latest.id, |cause| &cause.id);
            let place = *places.entry((id, entry.change, entry.is_minor())).or_insert(groups.len());
            groups.resize(groups.len().max(place + 1), Vec::new());
            groups[place].push(entry);
        }
        groups.iter().map(|entries| Changed::new(entries)).collect()
    }

    /// The changes that people are shown.
    fn changes(&self) -> Vec<Changed<'a>> {
        Comparison::by_cause(&self.shown())
    }
}
