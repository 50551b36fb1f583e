//! The answer, what it rests on, and the doubts.

use super::{Line, Tone, doubt, job, list, stack};
use crate::Report;
use crate::words::{self, bytes, counted, printable};
use leakline_analysis::totals;
use leakline_recording::Resource;
use leakline_verdict::{Class, Doubt, Judgement, Rate, Severity, Undecided};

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

    let is_shown = |doubt: &Doubt| report.all || !would_mislead(judgement, doubt);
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

    let others = doubts.take(report.limit(OTHER_DOUBTS));
    lines.extend(others.map(|(why, advice)| Line::plain(format!("Also, {why}. {advice}"))));
    lines
}

/// Beside a serious leak, a doubt about its loop or its owner's smaller growth would read as a doubt about that leak.
fn would_mislead(judgement: &Judgement, doubt: &Doubt) -> bool {
    let has_serious_leak = |owner: &str, resource: Resource| {
        judgement.leaks().any(|leak| !leak.is_minor() && leak.owner.module == owner && leak.resource == resource)
    };
    match doubt {
        Doubt::Undecided { why: Undecided::TooFewSteps | Undecided::StillFilling, owner, resource } => {
            has_serious_leak(owner, *resource)
        }
        Doubt::SetUpOnly { passes } => judgement.leaks().any(|leak| !leak.is_minor() && leak.passes == Some(*passes)),
        _ => false,
    }
}

/// The verdict in one line.
pub fn in_brief(report: Report) -> String {
    let brief = |line: Line| {
        let basis = line.basis.map(|basis| format!(" ({basis})")).unwrap_or_default();
        format!("{}, {}{basis}", line.label, line.text)
    };
    lines(report).into_iter().filter(|line| !line.label.is_empty()).map(brief).collect::<Vec<_>>().join("; ")
}

/// The line that says how much leaks. `ending` follows the amount.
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

/// `4 MiB of device memory, 1 cl_event and 384 B of host memory`.
fn total(report: Report) -> String {
    let leakage = totals::leakage(report.judgement);
    let mut parts = Vec::new();
    if leakage.device_bytes > 0.0 {
        parts.push(format!("{} of device memory", bytes(leakage.device_bytes)));
    }
    for (resource, objects) in leakage.objects {
        parts.push(words::rate(resource, Rate { objects, bytes: 0.0 }));
    }
    if let Some(host_bytes) = leakage.host_bytes {
        let about = if leakage.host_is_estimate { "about " } else { "" };
        parts.push(format!("{about}{} of host memory", bytes(host_bytes)));
    }
    list(parts)
}
