//! A profile for pprof and the tools that read its format: gzip around the message `Profile` of `profile.proto`.

use crate::wording::{finding, headline, job, run, stack};
use crate::words::printable;
use crate::{Comparison, Report};
use leakline_analysis::diff::Change;
use leakline_analysis::views;
use leakline_recording::{Frame, FrameId, FrameKind};
use leakline_verdict::{Class, Finding};
use std::collections::HashMap;
use std::io::{self, Write};

/// The values of a sample, with their units. They are whole numbers, and a leak of one object in ten passes is common.
const TYPES: [(&str, &str); 6] = [
    ("bytes_per_pass", "bytes"),
    ("objects_per_1000_passes", "count"),
    ("leaked_space", "bytes"),
    ("leaked_objects", "count"),
    ("inuse_space", "bytes"),
    ("inuse_objects", "count"),
];
/// The first so many of them do not depend on the length of the run.
const RATES: usize = 2;

/// Writes the report as a pprof profile.
pub fn pprof(report: Report, out: &mut dyn Write) -> io::Result<()> {
    let mut profile = Profile::new(TYPES.len());
    profile.add(report, report.judgement.findings.iter(), 1.0);
    let default = match report.judgement.leaks().map(|leak| leak.held.bytes).max() {
        None => "inuse_space",
        Some(0) => "leaked_objects",
        Some(_) => "leaked_space",
    };
    profile.finish(
        default,
        &[vec![run::command(report), headline::in_brief(report)], job::sentences(report)].concat(),
        out,
    )
}

/// Writes the comparison as a pprof profile: the rates of the second run, less those of the first.
pub fn pprof_diff(comparison: Comparison, out: &mut dyn Write) -> io::Result<()> {
    let mut profile = Profile::new(RATES);
    let known = comparison.shown().into_iter().filter(|entry| entry.change != Change::Unknown);
    profile.add(comparison.after, known.clone().filter_map(|entry| entry.after), 1.0);
    profile.add(comparison.before, known.filter_map(|entry| entry.before), -1.0);
    profile.finish(TYPES[0].0, &[comparison.before, comparison.after].map(headline::in_brief), out)
}

/// The bytes of a protocol buffer. Fields may come in any order, so each is written as soon as it is known.
#[derive(Default)]
struct Message(Vec<u8>);

impl Message {
    fn varint(&mut self, mut value: u64) {
        while value >= 0x80 {
            self.0.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.0.push(value as u8);
    }

    fn of(numbers: impl IntoIterator<Item = (u64, u64)>) -> Message {
        let mut message = Message::default();
        numbers.into_iter().for_each(|(field, value)| message.number(field, value));
        message
    }

    fn number(&mut self, field: u64, value: u64) {
        self.varint(field << 3);
        self.varint(value);
    }

    fn bytes(&mut self, field: u64, bytes: &[u8]) {
        self.varint(field << 3 | 2);
        self.varint(bytes.len() as u64);
        self.0.extend(bytes);
    }
}

/// The numbers of the fields of `Profile`.
const SAMPLE_TYPE: u64 = 1;
const SAMPLE: u64 = 2;
const MAPPING: u64 = 3;
const LOCATION: u64 = 4;
const FUNCTION: u64 = 5;
const STRING_TABLE: u64 = 6;
const COMMENT: u64 = 13;
const DEFAULT_SAMPLE_TYPE: u64 = 14;

#[derive(Default)]
struct Profile {
    message: Message,
    /// How many of [`TYPES`] it has.
    types: usize,
    strings: HashMap<String, u64>,
    /// By the strings of their name and their file.
    functions: HashMap<(u64, u64), u64>,
    /// By the strings of their path and their build id.
    mappings: HashMap<(u64, u64), u64>,
    locations: u64,
}

impl Profile {
    fn new(types: usize) -> Profile {
        let mut profile = Profile { types, ..Profile::default() };
        profile.string("");
        for (name, unit) in &TYPES[..types] {
            let value_type = Message::of([(1, profile.string(name)), (2, profile.string(unit))]);
            profile.message.bytes(SAMPLE_TYPE, &value_type.0);
        }
        profile
    }

    /// pprof prints names as they are.
    fn string(&mut self, text: &str) -> u64 {
        let next = self.strings.len() as u64;
        *self.strings.entry(printable(text)).or_insert_with_key(|text| {
            self.message.bytes(STRING_TABLE, text.as_bytes());
            next
        })
    }

    fn add<'a>(&mut self, report: Report<'a>, findings: impl Iterator<Item = &'a Finding>, sign: f64) {
        let mut locations = HashMap::<FrameId, u64>::new();
        for found in findings.filter(|found| found.class != Class::Misuse) {
            let labels = [
                ("class", finding::class(found.class)),
                ("resource", found.resource.name()),
                ("owner", &found.owner.module),
                ("finding", &found.id),
            ];
            let ranks = report
                .judgement
                .job
                .as_ref()
                .zip(found.spread.as_ref())
                .map(|(job, on)| crate::wording::ranks::name(job, on.members()));
            let labels = labels.into_iter().chain(ranks.as_deref().map(|ranks| ("ranks", ranks)));
            let labels: Vec<_> =
                labels.map(|(key, value)| Message::of([(1, self.string(key)), (2, self.string(value))])).collect();
            let leaks = f64::from(found.class == Class::Leak && (found.is_fault() || self.types == RATES));
            for share in views::shares(report.recording, found) {
                let mut sample = Message::default();
                for id in stack::telling(report, share.stack) {
                    sample.number(1, *locations.entry(id).or_insert_with(|| self.location(report, report.frame(id))));
                }
                let held = [found.held.bytes as f64 * share.bytes, found.held.objects as f64 * share.objects];
                let rate = [found.rate.bytes * share.bytes, found.rate.objects * share.objects * 1000.0];
                let values = rate.iter().chain(&held).map(|value| value * leaks).chain(held).take(self.types);
                values.for_each(|value| sample.number(2, (value * sign).round() as i64 as u64));
                labels.iter().for_each(|label| sample.bytes(3, &label.0));
                self.message.bytes(SAMPLE, &sample.0);
            }
        }
    }

    fn location(&mut self, report: Report, frame: &Frame) -> u64 {
        let name = frame.function.clone().unwrap_or_else(|| stack::location(report, frame));
        let key = (self.string(&name), self.string(frame.file.as_deref().unwrap_or_default()));
        let next = self.functions.len() as u64 + 1;
        let function = *self.functions.entry(key).or_insert_with(|| {
            self.message.bytes(FUNCTION, &Message::of([(1, next), (2, key.0), (4, key.1)]).0);
            next
        });
        self.locations += 1;
        let mut location = Message::of([(1, self.locations)]);
        if let Some(module) = report.module(frame).filter(|_| frame.kind != FrameKind::Python) {
            let key = (self.string(&module.path), self.string(&module.build_id));
            let next = self.mappings.len() as u64 + 1;
            let mapping = *self.mappings.entry(key).or_insert_with(|| {
                // Fields 7 to 10 say that it is resolved already, so that pprof does not look for the file.
                let resolved = (7..=10).map(|field| (field, 1));
                let fields = [(1, next), (3, 1 << 47), (5, key.0), (6, key.1)].into_iter().chain(resolved);
                self.message.bytes(MAPPING, &Message::of(fields).0);
                next
            });
            location.number(2, mapping);
            location.number(3, frame.offset);
        }
        location.bytes(4, &Message::of([(1, function), (2, frame.line.unwrap_or(0).into())]).0);
        self.message.bytes(LOCATION, &location.0);
        self.locations
    }

    fn finish(mut self, default: &str, comments: &[String], out: &mut dyn Write) -> io::Result<()> {
        for (field, text) in comments.iter().map(|text| (COMMENT, &text[..])).chain([(DEFAULT_SAMPLE_TYPE, default)]) {
            let index = self.string(text);
            self.message.number(field, index);
        }
        let mut zipped = flate2::write::GzEncoder::new(out, flate2::Compression::default());
        zipped.write_all(&self.message.0)?;
        zipped.finish().map(drop)
    }
}
