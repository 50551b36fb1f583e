//! Prometheus's text format. However long a run lasts, it makes a bounded number of series.

use crate::Report;
use crate::wording::{finding, stack};
use crate::words::printable;
use leakline_analysis::views::{Gauge, Gauges};
use leakline_recording::{Run, file_name};
use leakline_verdict::{Class, Finding, Severity, Verdict};
use std::collections::BTreeMap;

/// The first so many leaks of a run get labels of their own. All later ones are added up.
const MAX_LEAKS: usize = 20;
/// No more devices than this get a series.
const MAX_DEVICES: usize = 16;
/// The value of a label is cut to this length. The name of a function can fill a page.
const MAX_LABEL_CHARS: usize = 100;

/// Writes the pages of one run.
pub struct Metrics {
    /// The labels of `leakline_info`.
    info: String,
    looks: u64,
    /// The labels of each leak by its id, as they were at first: a change would start a new series.
    leaks: BTreeMap<String, String>,
}

fn labels(pairs: &[(&str, &str)]) -> String {
    let pair = |(name, value): &(&str, &str)| {
        let value = printable(&value.chars().take(MAX_LABEL_CHARS).collect::<String>());
        format!("{name}=\"{}\"", value.replace('\\', r"\\").replace('"', "\\\""))
    };
    format!("{{{}}}", pairs.iter().map(pair).collect::<Vec<_>>().join(","))
}

#[derive(Default)]
struct Page(String);

impl Page {
    /// Adds a metric with the labels and the value of each series. One without any series is left out.
    fn add(&mut self, name: &str, help: &str, series: impl IntoIterator<Item = (String, f64)>) {
        let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
        let series = series.into_iter().filter(|(_, value)| value.is_finite());
        // Adding 0 turns the -0 of an empty sum into 0.
        let lines: String =
            series.map(|(labels, value)| format!("leakline_{name}{labels} {}\n", value + 0.0)).collect();
        if !lines.is_empty() {
            self.0 += &format!("# HELP leakline_{name} {help}\n# TYPE leakline_{name} {kind}\n{lines}");
        }
    }

    /// Adds a metric that has no labels.
    fn one(&mut self, name: &str, help: &str, value: Option<f64>) {
        self.add(name, help, value.map(|value| (String::new(), value)));
    }
}

impl Metrics {
    /// For a run that has not begun.
    pub fn new(run: &Run) -> Metrics {
        let (program, rank) = (run.command.first().map(|path| file_name(path)), run.rank.map(|rank| rank.to_string()));
        let pairs = [
            ("version", &run.version[..]),
            ("program", program.unwrap_or("")),
            ("rank", rank.as_deref().unwrap_or("")),
        ];
        Metrics { info: labels(&pairs), looks: 0, leaks: BTreeMap::new() }
    }

    /// The page before the first look.
    pub fn at_first(&self) -> String {
        self.begin(Verdict::Inconclusive, None).0
    }

    fn begin(&self, verdict: Verdict, severity: Option<Severity>) -> Page {
        let mut page = Page::default();
        page.add("info", "What is being watched.", [(self.info.clone(), 1.0)]);
        page.one("looks_total", "How often the run has been judged.", Some(self.looks as f64));
        let verdicts = [(Verdict::Leak, "leak"), (Verdict::Clean, "clean"), (Verdict::Inconclusive, "inconclusive")];
        let verdicts = verdicts.map(|(one, name)| (labels(&[("verdict", name)]), f64::from(one == verdict)));
        page.add("verdict", "1 for the verdict so far, and 0 for the others.", verdicts);
        let severities = [(Severity::Serious, "serious"), (Severity::Minor, "minor")];
        let severities =
            severities.map(|(one, name)| (labels(&[("severity", name)]), f64::from(Some(one) == severity)));
        page.add("severity", "1 for the severity of the worst leak. Without a leak, both are 0.", severities);
        page
    }

    /// The page after one more look.
    pub fn after(&mut self, report: Report, gauges: &Gauges) -> String {
        self.looks += 1;
        let (judgement, mut page) = (report.judgement, self.begin(report.judgement.verdict, report.judgement.severity));
        page.one(
            "watched_seconds",
            "How long the program had run at the last look.",
            Some(report.recording.run.seconds),
        );
        page.one("passes", "The passes of the loop that was judged.", judgement.passes.map(|passes| passes as f64));
        let classes = [Class::Leak, Class::Misuse, Class::Backlog, Class::Plateau, Class::Unreleased].map(|class| {
            let found = judgement.findings.iter().filter(|found| found.class == class && found.excused.is_none());
            (labels(&[("class", finding::class(class))]), found.count() as f64)
        });
        page.add("findings", "The findings that are not excused.", classes);
        self.add_leaks(report, &mut page);
        add_gauges(gauges, &mut page);
        page.0
    }

    fn add_leaks(&mut self, report: Report, page: &mut Page) {
        let leaks: Vec<_> = report.judgement.leaks().map(|leak| (self.labels_of(report, leak), leak)).collect();
        let mut of_leaks = |name, help, value: fn(&Finding) -> Option<f64>| {
            let mut sums = BTreeMap::<String, f64>::new();
            for (labels, value) in leaks.iter().filter_map(|(labels, leak)| Some((labels, value(leak)?))) {
                *sums.entry(labels.clone()).or_default() += value;
            }
            page.add(name, help, sums);
        };
        of_leaks("leak_bytes", "What a leak holds so far.", |leak| Some(leak.held.bytes as f64));
        of_leaks("leak_bytes_per_pass", "The bytes that a leak takes in a pass.", |leak| Some(leak.rate.bytes));
        of_leaks("leak_objects_per_pass", "The objects that a leak takes in a pass.", |leak| Some(leak.rate.objects));
        of_leaks("leak_bytes_per_second", "The bytes that a leak takes in a second.", |leak| {
            Some(leak.rate.bytes / leak.seconds_per_pass?)
        });
    }

    fn labels_of(&mut self, report: Report, leak: &Finding) -> String {
        if self.leaks.len() >= MAX_LEAKS && !self.leaks.contains_key(&leak.id) {
            return labels(&[("id", "other")]);
        }
        let own = || {
            let function = stack::own(report, &leak.stack).map(|frame| stack::name(report, frame)).unwrap_or_default();
            let (resource, owner) = (leak.resource.name(), &leak.owner.module);
            labels(&[("id", &leak.id), ("resource", resource), ("owner", owner), ("function", &function)])
        };
        self.leaks.entry(leak.id.clone()).or_insert_with(own).clone()
    }
}

fn add_gauges(gauges: &Gauges, page: &mut Page) {
    let name = |device: &Gauge| {
        let api = device.api.map_or("", |api| api.name());
        device.gpu.map_or(api.into(), |number| format!("{api}:{number}"))
    };
    let devices = gauges.devices.iter().take(MAX_DEVICES).map(|device| (name(device), device));
    let memories: Vec<_> = devices.chain([("host".into(), &gauges.host)]).collect();
    let mut of_memories = |name, help, value: fn(&Gauge) -> Option<f64>| {
        let series = memories.iter().filter_map(|(name, gauge)| Some((labels(&[("memory", name)]), value(gauge)?)));
        page.add(name, help, series);
    };
    of_memories("memory_used_bytes", "What the program holds.", |gauge| Some(gauge.used_bytes as f64));
    of_memories("memory_size_bytes", "The size of the memory.", |gauge| Some(gauge.room?.size_bytes as f64));
    of_memories("memory_full_in_seconds", "How long the leaks take to fill what is left.", Gauge::seconds_until_full);
    let queues = gauges.queues.as_ref();
    page.one("commands_in_flight", "The commands that have not ended.", queues.map(|all| all.in_flight as f64));
    page.one("queue_depth_peak", "The most commands that one queue ever had.", queues.map(|all| all.deepest as f64));
}
