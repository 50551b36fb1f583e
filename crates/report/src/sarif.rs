//! SARIF 2.1.0, for code scanning and editors. A class of finding is a rule, and a cause is a result.
//!
//! GitHub's code scanning refuses a whole log if one location has no file. It also opens an alert for every result,
//! whatever its `suppressions` or `baselineState`, so what is excused or fixed is a result only if all is asked for.

use crate::wording::remarks::remarks;
use crate::wording::{cause, diff, finding, holder, incident, job, run, stack};
use crate::words::printable;
use crate::{Comparison, Report, json};
use leakline_analysis::diff::{Change, Changed, Entry, by_cause};
use leakline_analysis::topics::{Topic, is_notable, topics};
use leakline_recording::{Frame, FrameId};
use leakline_verdict::{Class, Finding, is_users_container};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};
use std::io::{self, Write};

/// The id and the description of each rule.
const RULES: [(&str, &str); 6] = [
    ("leak", "Memory, descriptors, threads or device objects grow with every pass of the program's loop."),
    ("misuse", "An object was released twice, used after its release, or raced on."),
    ("backlog", "Commands pile up on a queue, and keep memory until they have run."),
    ("plateau", "Memory grew and stopped, or is slowing toward a bound."),
    ("unreleased", "Something was made once and never released."),
    ("inconclusive", "The run does not show whether the program leaks."),
];

/// Writes the report as SARIF.
pub fn sarif(report: Report, out: &mut dyn Write) -> io::Result<()> {
    let wanted = topics(report.judgement, |found| report.all || is_notable(found) && found.excused.is_none());
    let results =
        wanted.iter().map(|topic| result(report, topic, cause::in_a_line(report, topic), remarks(report, topic)));
    log(report, results.collect(), out)
}

/// Writes the comparison as SARIF, with the first run as the baseline.
pub fn sarif_diff(comparison: Comparison, out: &mut dyn Write) -> io::Result<()> {
    let compared = |changed: &Changed| {
        let entry = changed.entry;
        let title = format!("{}: {}", diff::label(entry).1, diff::title(comparison, changed));
        let mut result = result(comparison.report_of(entry), &changed.latest, title, diff::remarks(changed));
        result["baselineState"] = json!(match entry.change {
            Change::New => "new",
            Change::Worse | Change::Better => "updated",
            Change::Same | Change::Unknown => "unchanged",
            Change::Fixed => "absent",
        });
        if entry.change == Change::Fixed {
            (result["kind"], result["level"]) = (json!("pass"), json!("none"));
        }
        result
    };
    let is_open = |entry: &Entry| entry.change != Change::Fixed && entry.latest.excused.is_none();
    let wanted = comparison.diff.entries.iter().filter(|entry| comparison.after.all || is_open(entry));
    let changes = by_cause(wanted);
    log(comparison.after, changes.iter().map(compared).collect(), out)
}

/// Writes a whole log around some results.
fn log(report: Report, mut results: Vec<Value>, out: &mut dyn Write) -> io::Result<()> {
    let doubts = crate::wording::doubt::doubts(report.judgement)
        .into_iter()
        .map(|doubt| printable(&format!("{}. {}", doubt.why, doubt.advice)));
    // A log without results would pass for clean.
    if report.judgement.is_unsure() {
        results.push(json!({
            "ruleId": "inconclusive",
            "level": "warning",
            "message": message(&format!("Inconclusive: {}", doubts.clone().collect::<Vec<_>>().join(" Also, "))),
            "locations": [primary_location(report, None)],
            "partialFingerprints": { "leaklineId/v1": "inconclusive" },
        }));
    }
    let incidents = incident::all(report).map(|incident| format!("{}: {}.", incident.line.label, incident.line.text));
    let warnings = doubts.chain(incidents).map(|text| ("warning", text));
    let notifications = warnings
        .chain(job::sentences(report).into_iter().chain(run::notes(report)).map(|note| ("note", note)))
        .map(|(level, text)| json!({ "level": level, "message": message(&text) }));
    let rules = RULES.map(|(id, text)| {
        let text = json!({ "text": text });
        json!({ "id": id, "shortDescription": text, "fullDescription": text, "help": text })
    });
    let value = json!({
        "$schema": "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": { "driver": { "name": "leakline", "version": env!("CARGO_PKG_VERSION"), "rules": rules } },
            "invocations": [{
                "commandLine": format!("leakline run -- {}", run::command(report)),
                "executionSuccessful": true,
                "toolExecutionNotifications": notifications.collect::<Vec<_>>(),
            }],
            "results": results,
            "properties": {
                "verdict": report.judgement.verdict,
                "severity": report.judgement.severity,
                "passes": report.judgement.passes,
            },
        }],
    });
    json::write(&value, out)
}

fn result(report: Report, topic: &Topic, title: String, remarks: Vec<String>) -> Value {
    let found = &topic.whole;
    let held = found.held_by.as_ref().map(|held_by| format!("Held by {}.", holder::in_words(report, held_by)));
    let text: Vec<_> = [format!("{title}.")].into_iter().chain(held).chain(remarks).collect();
    let suppressions = found.excused.iter().map(|why| json!({ "kind": "external", "justification": why }));
    json!({
        "ruleId": finding::class(found.class),
        "level": match found.class {
            _ if found.is_minor() => "note",
            Class::Leak | Class::Misuse => "error",
            _ if found.undecided => "warning",
            _ => "note",
        },
        "message": message(&text.join(" ")),
        "locations": [primary_location(report, frame_to_fix(report, found))],
        "relatedLocations": holders(report, found),
        "stacks": stacks(report, found),
        "partialFingerprints": { "leaklineId/v1": found.id },
        "suppressions": suppressions.collect::<Vec<_>>(),
        "properties": {
            "severity": found.severity,
            "resource": found.resource,
            "owner": found.owner.module,
            "bytesPerPass": json::rate(found.rate.bytes),
            "objectsPerPass": json::rate(topic.sum.rates[0].1.objects),
            "cause": topic.cause.map(|cause| &cause.id),
            "findings": topic.parts.iter().map(|part| &part.id).collect::<Vec<_>>(),
        },
    })
}

/// A finding's stacks. SARIF allows no two of them to be equal.
fn stacks(report: Report, found: &Finding) -> Vec<Value> {
    let mut stacks = Vec::new();
    for (label, frames) in finding::stacks(report, found) {
        let frames: Vec<_> = stack::telling(report, frames).into_iter().map(|id| stack_frame(report, id)).collect();
        let stack = json!({ "message": message(label), "frames": frames });
        if !stacks.contains(&stack) {
            stacks.push(stack);
        }
    }
    stacks
}

fn stack_frame(report: Report, id: FrameId) -> Value {
    let frame = report.frame(id);
    let mut value = json!({ "location": location(report, frame) });
    if let Some(module) = report.module(frame) {
        value["module"] = module.name().into();
    }
    value
}

/// The steps to a finding's holder that have a file, as locations that are numbered from 1.
fn holders(report: Report, found: &Finding) -> Vec<Value> {
    let mut locations = Vec::new();
    for step in found.held_by.iter().flat_map(|held_by| &held_by.path) {
        let Some(frame) = nearest(report, &step.stack).filter(|frame| file_of(report, frame).is_some()) else {
            continue;
        };
        let mut value = location(report, frame);
        value["id"] = json!(locations.len() + 1);
        value["message"] = message(&format!("Held by {}", holder::step(report, step).0));
        locations.push(value);
    }
    locations
}

/// Where the fix belongs: at the line that fills a container of the user's, or at a retain that nothing balances, or
/// else where the object was made.
fn frame_to_fix<'a>(report: Report<'a>, found: &Finding) -> Option<&'a Frame> {
    let container =
        found.held_by.as_ref().filter(|_| is_users_container(found)).and_then(|held_by| held_by.path.first());
    let filling_line = container.and_then(|step| stack::users_frame(report, &step.stack));
    filling_line.or_else(|| nearest(report, found.retains.first().unwrap_or(&found.stack)))
}

/// The innermost frame that an editor could open, or failing that, the owner's.
fn nearest<'a>(report: Report<'a>, frames: &[FrameId]) -> Option<&'a Frame> {
    let own = frames.iter().filter(|&&id| !report.is_plumbing(id)).map(|&id| report.frame(id));
    own.into_iter().find(|frame| frame.file.is_some()).or(stack::own(report, frames))
}

/// The frame's source file, or else its module's.
fn file_of<'a>(report: Report<'a>, frame: &'a Frame) -> Option<&'a String> {
    frame.file.as_ref().or(report.module(frame).map(|module| &module.path)).filter(|path| !path.is_empty())
}

/// Where a result is shown. It always has a file and a line: failing all else, the program and 1.
fn primary_location(report: Report, frame: Option<&Frame>) -> Value {
    let mut value = frame.map_or_else(|| json!({}), |frame| location(report, frame));
    let physical = &mut value["physicalLocation"];
    if physical.is_null() {
        let program = report.recording.run.command.first().filter(|name| !name.is_empty());
        physical["artifactLocation"] = json!({ "uri": uri(program.map_or(".", String::as_str)) });
    }
    if physical["region"].is_null() {
        physical["region"] = json!({ "startLine": 1 });
    }
    value
}

fn location(report: Report, frame: &Frame) -> Value {
    let mut value = json!({});
    if let Some(path) = file_of(report, frame) {
        let mut physical = json!({ "artifactLocation": { "uri": uri(path) } });
        match (&frame.file, frame.line.filter(|&line| line > 0)) {
            (Some(_), Some(line)) => physical["region"] = json!({ "startLine": line }),
            (Some(_), None) => {}
            (None, _) => physical["address"] = json!({ "absoluteAddress": frame.offset }),
        }
        value["physicalLocation"] = physical;
    }
    if let Some(function) = &frame.function {
        value["logicalLocations"] = json!([{ "fullyQualifiedName": function, "kind": "function" }]);
    }
    value
}

/// In a message, brackets would make a link and braces a placeholder.
fn message(plain: &str) -> Value {
    let linkless = plain.replace('\\', r"\\").replace('[', r"\[").replace(']', r"\]");
    json!({ "text": linkless.replace('{', "{{").replace('}', "}}") })
}

/// A path as a URI, which is relative if the path is.
fn uri(path: &str) -> String {
    const ENCODED: &AsciiSet =
        &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'.').remove(b'_').remove(b'~').remove(b'+');
    let (start, rest) =
        match path.split_once(':').filter(|_| leakline_recording::is_absolute(path) && !path.starts_with('/')) {
            Some((drive, rest)) => (format!("file:///{drive}:"), rest),
            None => (if path.starts_with('/') { "file://" } else { "" }.into(), path.trim_start_matches("./")),
        };
    format!("{start}{}", utf8_percent_encode(rest, ENCODED))
}
