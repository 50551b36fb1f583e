//! The findings that are not shown one by one: minor leaks beside worse news, excused ones, and what is no leak.

use super::{list, stack};
use crate::Report;
use crate::words::{bytes, counted, printable};
use leakline_analysis::topics::topics;
use leakline_analysis::totals::{bytes_per_pass, held_by_group};
use leakline_recording::Resource;
use leakline_verdict::{Class, Finding, Role};

/// A part that holds this much is worth its line, whatever the verdict: the user may not know that it is there.
const MUCH_BYTES: u64 = 4 << 20;
/// No more parts than this get their line.
const MAX_NAMED: usize = 3;

/// A sentence each for the minor leaks, the excused findings and what is no leak, if there are any.
pub fn sentences(report: Report) -> Vec<String> {
    minor(report).into_iter().chain(excused(report)).chain(not_leaks(report)).collect()
}

fn hidden<'a>(report: Report<'a>) -> impl Iterator<Item = &'a Finding> {
    report.judgement.findings.iter().filter(move |finding| !report.shows(finding))
}

/// The largest minor leak by name, and the others as one sum.
fn minor(report: Report) -> Option<String> {
    let topics = topics(report.judgement, |finding| finding.is_fault() && !report.shows(finding));
    let leaks: Vec<&Finding> = topics.iter().map(|topic| &topic.whole).collect();
    let (largest, others) = leaks.split_first()?;
    let (rate, place) = (bytes(largest.rate.bytes), stack::users_line(report, &largest.stack).unwrap_or_default());
    let first = match largest.container_name() {
        Some(name) => format!("{} grows by {rate} each pass", printable(name)),
        None => format!("{} keeps {rate} each pass {place}", printable(&largest.owner.module)),
    };
    let more = match others.len() as u64 {
        0 => String::new(),
        count => {
            let rate = bytes(bytes_per_pass(others.iter().copied()));
            format!(", and {} {rate}", counted(count, "other leak takes", "other leaks take"))
        }
    };
    Some(format!("Minor: {}{more}.", first.trim_end()))
}

fn excused(report: Report) -> Option<String> {
    let count = hidden(report).filter(|finding| finding.excused.is_some()).count() as u64;
    (count > 0).then(|| format!("{} suppressed or under a threshold.", counted(count, "finding is", "findings are")))
}

/// What the findings that are no faults add up to, by kind. The largest come first, each with its line.
fn not_leaks(report: Report) -> Option<String> {
    let quiet = || hidden(report).filter(|finding| finding.excused.is_none() && !finding.is_fault());
    let mut named = held_by_group(quiet().filter_map(|finding| Some((with_line(report, finding)?, finding))));
    named.retain(|&(_, size)| size >= MUCH_BYTES);
    named.truncate(MAX_NAMED);
    let are_named = |words: String| named.iter().any(|part| part.0 == words);
    let is_named = |finding: &Finding| !named.is_empty() && with_line(report, finding).is_some_and(are_named);
    let others = held_by_group(quiet().filter(|finding| !is_named(finding)).map(|one| (kind(one).to_owned(), one)));

    let parts = named.iter().chain(&others).filter(|(_, size)| *size > 0);
    let parts: Vec<_> = parts.map(|(words, size)| format!("{} {words}", bytes(*size as f64))).collect();
    let lead = if report.judgement.is_unsure() || quiet().any(|finding| finding.undecided) {
        "Also held"
    } else {
        "Not leaks"
    };
    (!parts.is_empty()).then(|| format!("{lead}: {}.", list(parts)))
}

/// What kind of memory a finding is, in the words that follow its size.
fn kind(finding: &Finding) -> &'static str {
    match finding.class {
        _ if finding.owner.role == Role::Driver => "of driver start-up",
        Class::Plateau if finding.undecided => "that may still be growing",
        Class::Plateau if finding.is_garbage => "waiting for Python to collect it",
        Class::Plateau if finding.slowing => "in caches that are levelling off",
        Class::Plateau if finding.rate.bytes > 0.0 => "that grew within a bound",
        Class::Plateau => "that stopped growing",
        _ => "made once and never released",
    }
}

/// As [`kind`], with the line that made it. A driver's start-up is nobody's line.
fn with_line(report: Report, finding: &Finding) -> Option<String> {
    let place = stack::users_line(report, &finding.stack).filter(|_| finding.owner.role != Role::Driver)?;
    let on_device = if finding.resource.is_device_memory() { "of device memory " } else { "" };
    // A mapping's size may be mere address space.
    let is_reserved = matches!(finding.resource, Resource::Mmap | Resource::FileMapping) && !finding.resident;
    Some(match finding.class {
        Class::Plateau if finding.is_garbage => {
            format!("{on_device}made {place} and left in reference cycles for Python to collect")
        }
        Class::Plateau if finding.undecided => format!("{on_device}that may still be growing {place}"),
        Class::Plateau if finding.slowing => format!("{on_device}that is levelling off {place}"),
        Class::Plateau if finding.rate.bytes > 0.0 => format!("{on_device}that grew within a bound {place}"),
        Class::Plateau => format!("{on_device}that stopped growing {place}"),
        _ if is_reserved => format!("mapped {place}"),
        _ => format!("{on_device}loaded {place}"),
    })
}
