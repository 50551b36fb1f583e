//! The answer, what it rests on, and the doubts.

use super::{Line, Tone, doubt, job, list, stack};
use crate::Report;
use crate::words::{self, bytes, counted, printable};
use leakline_recording::Resource;
use leakline_verdict::{Class, Doubt, Finding, Rate, Severity, Undecided};
use std::collections::BTreeMap;

/// Without `--all`, this many doubts are shown besides the one that is the answer.
const OTHER_DOUBTS: usize = 2;

/// The verdict, then the doubts. A minor leak is the answer only if nothing else is wrong or in doubt.
pub fn lines(report: Report) -> Vec<Line> {
    let (judgement, mut lines) = (report.judgement, Vec::new());
    let misuses = judgement.findings.iter().filter(|finding| finding.class == Class::Misuse && finding.is_fault());
    let misuses = misuses.count() as u64;
    if misuses > 0 {
        let text = format!("{} the API's rules", counted(misuses, "call breaks", "calls break"));
        lines.push(Line::new(Tone::Bad, "MISUSE", text));
    }

    // Beside a serious leak, a doubt about the same owner's smaller growth would read as a doubt about that leak.
    let has_serious_leak = |owner: &str, resource: Resource| {
        judgement.leaks().any(|leak| !leak.is_minor() && leak.owner.module == owner && leak.resource == resource)
    };
    let is_shown = |doubt: &Doubt| match doubt {
        Doubt::Undecided { why: Undecided::TooFewSteps | Undecided::StillFilling, owner, resource } => {
            report.all || !has_serious_leak(owner, *resource)
        }
        _ => true,
    };
    let mut doubts =
        doubt::worded(judgement, is_shown).into_iter().map(|doubt| (printable(&doubt.why), printable(&doubt.advice)));
    let passes = passes(report);
    let watched = judgement.job.as_ref().map_or_else(|| format!("in {passes}"), |ranks| job::clean(ranks, &passes));
    let no_leak = if judgement.severity.is_some() { "serious leak" } else { "leak" };
    lines.push(if judgement.severity == Some(Severity::Serious) {
        leak(report, Tone::Bad, "LEAK", "")
    } else if let Some((why, advice)) = doubts.next() {
        let line = match misuses {
            0 => Line::new(Tone::Unsure, "INCONCLUSIVE", why),
            _ => Line::plain(format!("Whether it leaks can't be told: {why}")),
        };
        let basis = match judgement.doubts[..] {
            [Doubt::ProgramFailed { .. }] => Some(format!("up to then, no {no_leak} {watched}")),
            _ => judgement.pass_stack.is_some().then_some(passes),
        };
        Line { basis, advice: Some(advice), ..line }
    } else if misuses > 0 {
        Line::plain(format!("No {no_leak} {watched}."))
    } else if judgement.severity.is_some() {
        leak(report, Tone::Plain, "MINOR", ", and no serious leak")
    } else {
        Line::new(Tone::Good, "CLEAN", format!("no leak {watched}"))
    });

    let others = doubts.take(if report.all { usize::MAX } else { OTHER_DOUBTS });
    lines.extend(others.map(|(why, advice)| Line::plain(format!("Also, {why}. {advice}"))));
    lines
}

/// The verdict in one line.
pub fn in_brief(report: Report) -> String {
    let brief = |line: Line| {
        let basis = line.basis.map(|basis| format!(" ({basis})")).unwrap_or_default();
        format!("{}, {}{basis}", line.label, line.text)
    };
    lines(report).into_iter().filter(|line| !line.label.is_empty()).map(brief).collect::<Vec<_>>().join("; ")
}

fn leak(report: Report, tone: Tone, label: &'static str, ending: &str) -> Line {
    let judgement = report.judgement;
    let text = format!("{} each pass{ending}", total(report));
    let text = match &judgement.job {
        Some(ranks) => job::leaking(ranks, judgement.severity, &text),
        None => text,
    };
    Line { basis: judgement.passes.map(|_| passes(report)), ..Line::new(tone, label, text) }
}

/// `400 passes of the loop at train.py:14`. A mark has no line.
fn passes(report: Report) -> String {
    let passes = counted(report.judgement.passes.unwrap_or(0), "pass", "passes");
    let counted_line = report.judgement.pass_stack.as_ref().and_then(|frames| stack::own(report, frames));
    match counted_line.and_then(|frame| stack::whereabouts(report, frame)) {
        Some(place) => format!("{passes} of the loop {place}"),
        None => passes,
    }
}

/// What the leaks add up to that are as severe as the worst one, and in its loop.
fn total(report: Report) -> String {
    let judgement = report.judgement;
    let Some(worst) = judgement.leaks().next() else { return String::new() };
    let leaks = || judgement.leaks().filter(|leak| (leak.passes, leak.severity) == (worst.passes, worst.severity));
    let mut parts = Vec::new();
    let device: f64 = leaks().map(Finding::device_rate).sum();
    if device > 0.0 {
        parts.push(format!("{} of device memory", bytes(device)));
    }
    let is_counted = |resource: Resource| !resource.is_host_memory() && (!resource.is_device_memory() || device == 0.0);
    let mut objects = BTreeMap::<_, Rate>::new();
    for leak in leaks().filter(|leak| is_counted(leak.resource) && !leak.on_host) {
        objects.entry(leak.resource).or_default().objects += leak.rate.objects;
    }
    parts.extend(objects.into_iter().map(|(resource, rate)| words::rate(resource, rate)));
    let on_host = || leaks().filter(|leak| leak.resource.is_host_memory() || leak.on_host);
    if on_host().next().is_some() {
        let about = if on_host().any(|leak| leak.error.is_some()) { "about " } else { "" };
        parts.push(format!("{about}{} of host memory", bytes(on_host().map(Finding::own_bytes).sum())));
    }
    list(parts)
}
