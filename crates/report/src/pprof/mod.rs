//! A profile for pprof and the tools that read its format: gzip around the message `Profile` of `profile.proto`.

mod proto;

use crate::wording::{finding, headline, job, ranks, run, stack};
use crate::words::printable;
use crate::{Comparison, Report};
use leakline_analysis::diff::Change;
use leakline_analysis::views;
use leakline_recording::{Frame, FrameId, FrameKind, Module};
use leakline_verdict::{Class, Finding};
use prost::Message;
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
/// The addresses of a location are offsets in its module, so each mapping spans all of user space.
const ADDRESS_LIMIT: u64 = 1 << 47;

/// Writes the report as a pprof profile.
pub fn pprof(report: Report, out: &mut dyn Write) -> io::Result<()> {
    let mut profile = Builder::new(TYPES.len());
    profile.add(report, report.judgement.findings.iter(), 1.0);
    let default = match report.judgement.leaks().map(|leak| leak.held.bytes).max() {
        None => "inuse_space",
        Some(0) => "leaked_objects",
        Some(_) => "leaked_space",
    };
    let mut comments = vec![run::command(report), headline::in_brief(report)];
    comments.extend(job::sentences(report));
    profile.finish(default, &comments, out)
}

/// Writes the comparison as a pprof profile: the rates of the second run, less those of the first.
pub fn pprof_diff(comparison: Comparison, out: &mut dyn Write) -> io::Result<()> {
    let mut profile = Builder::new(RATES);
    let known = comparison.shown().into_iter().filter(|entry| entry.change != Change::Unknown);
    profile.add(comparison.after, known.clone().filter_map(|entry| entry.after), 1.0);
    profile.add(comparison.before, known.filter_map(|entry| entry.before), -1.0);
    profile.finish(TYPES[0].0, &[comparison.before, comparison.after].map(headline::in_brief), out)
}

/// A profile in the making, in which each string, function and mapping is kept once.
#[derive(Default)]
struct Builder {
    profile: proto::Profile,
    strings: HashMap<String, i64>,
    /// The id of each function, by the strings of its name and its file.
    functions: HashMap<(i64, i64), u64>,
    /// The id of each mapping, by the strings of its path and its build id.
    mappings: HashMap<(i64, i64), u64>,
}

impl Builder {
    /// Its samples have the first so many of [`TYPES`].
    fn new(types: usize) -> Builder {
        let mut builder = Builder::default();
        builder.string("");
        for (name, unit) in &TYPES[..types] {
            let value_type = proto::ValueType { name: builder.string(name), unit: builder.string(unit) };
            builder.profile.sample_types.push(value_type);
        }
        builder
    }

    /// The index of a string. It is made printable, since pprof prints names as they are.
    fn string(&mut self, text: &str) -> i64 {
        let table = &mut self.profile.string_table;
        *self.strings.entry(printable(text)).or_insert_with_key(|text| {
            table.push(text.clone());
            table.len() as i64 - 1
        })
    }

    /// Adds a sample for each stack of each finding, with its values multiplied by `sign`.
    fn add<'a>(&mut self, report: Report<'a>, findings: impl Iterator<Item = &'a Finding>, sign: f64) {
        let types = self.profile.sample_types.len();
        let mut locations = HashMap::<FrameId, u64>::new();
        for found in findings.filter(|found| found.class != Class::Misuse) {
            let labels = self.labels(report, found);
            // A comparison has only rates, and shows those of excused leaks too.
            let counts_as_leak = found.class == Class::Leak && (found.is_fault() || types == RATES);
            for share in views::shares(report.recording, found) {
                let mut location_ids = Vec::new();
                for id in stack::telling(report, share.stack) {
                    location_ids.push(*locations.entry(id).or_insert_with(|| self.location(report, report.frame(id))));
                }
                let rate = [found.rate.bytes * share.bytes, found.rate.objects * share.objects * 1000.0];
                let held = [found.held.bytes as f64 * share.bytes, found.held.objects as f64 * share.objects];
                let in_order_of_types = if counts_as_leak { [rate, held, held] } else { [[0.0; 2], [0.0; 2], held] };
                let values =
                    in_order_of_types.as_flattened()[..types].iter().map(|value| (value * sign).round() as i64);
                self.profile.samples.push(proto::Sample {
                    location_ids,
                    values: values.collect(),
                    labels: labels.clone(),
                });
            }
        }
    }

    fn labels(&mut self, report: Report, found: &Finding) -> Vec<proto::Label> {
        let mut label = |key: &str, text: &str| proto::Label { key: self.string(key), text: self.string(text) };
        let mut labels = vec![
            label("class", finding::class(found.class)),
            label("resource", found.resource.name()),
            label("owner", &found.owner.module),
            label("finding", &found.id),
        ];
        if let (Some(job), Some(spread)) = (&report.judgement.job, &found.spread) {
            labels.push(label("ranks", &ranks::name(job, spread.members())));
        }
        labels
    }

    /// Adds a location, and returns its id.
    fn location(&mut self, report: Report, frame: &Frame) -> u64 {
        let id = self.profile.locations.len() as u64 + 1;
        let line = proto::Line { function_id: self.function(report, frame), number: frame.line.unwrap_or(0).into() };
        let (mapping_id, address) = match report.module(frame) {
            Some(module) if frame.kind != FrameKind::Python => (self.mapping(module), frame.offset),
            _ => (0, 0),
        };
        self.profile.locations.push(proto::Location { id, mapping_id, address, lines: vec![line] });
        id
    }

    fn function(&mut self, report: Report, frame: &Frame) -> u64 {
        let name = self.string(&frame.function.clone().unwrap_or_else(|| stack::location(report, frame)));
        let file = self.string(frame.file.as_deref().unwrap_or_default());
        *self.functions.entry((name, file)).or_insert_with(|| {
            let id = self.profile.functions.len() as u64 + 1;
            self.profile.functions.push(proto::Function { id, name, file });
            id
        })
    }

    fn mapping(&mut self, module: &Module) -> u64 {
        let (file, build_id) = (self.string(&module.path), self.string(&module.build_id));
        *self.mappings.entry((file, build_id)).or_insert_with(|| {
            let id = self.profile.mappings.len() as u64 + 1;
            self.profile.mappings.push(proto::Mapping {
                id,
                memory_limit: ADDRESS_LIMIT,
                file,
                build_id,
                // These say that it is resolved already, so that pprof does not look for the file.
                has_functions: true,
                has_files: true,
                has_lines: true,
                has_inlined_frames: true,
            });
            id
        })
    }

    fn finish(mut self, default_type: &str, comments: &[String], out: &mut dyn Write) -> io::Result<()> {
        self.profile.comments = comments.iter().map(|comment| self.string(comment)).collect();
        self.profile.default_sample_type = self.string(default_type);
        let mut zipped = flate2::write::GzEncoder::new(out, flate2::Compression::default());
        zipped.write_all(&self.profile.encode_to_vec())?;
        zipped.finish().map(drop)
    }
}
