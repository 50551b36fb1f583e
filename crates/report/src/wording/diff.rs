//! What is said about the comparison of two runs.

use super::{Line, Table, Tone, cause, headline, list, run, stack};
use crate::Comparison;
use crate::words::{self, counted, printable};
use leakline_analysis::diff::{Blindness, Change, Changed, Entry, Outcome, by_cause};
use leakline_analysis::topics::Topic;
use leakline_verdict::Verdict;
use std::collections::BTreeMap;

/// What became of a fault, in a word or two.
pub fn label(entry: &Entry) -> (Tone, &'static str) {
    match entry.change {
        Change::New if entry.is_minor() => (Tone::Plain, "new but minor"),
        Change::Worse if entry.is_minor() => (Tone::Plain, "worse but minor"),
        Change::New => (Tone::Bad, "new"),
        Change::Worse => (Tone::Bad, "worse"),
        Change::Unknown => (Tone::Unsure, "unknown"),
        Change::Same => (Tone::Plain, "unchanged"),
        Change::Better => (Tone::Good, "better"),
        Change::Fixed => (Tone::Good, "fixed"),
    }
}

/// `2 leaks fixed and 1 new`.
fn tally(changes: &[Changed]) -> String {
    let mut counts = BTreeMap::<_, u64>::new();
    for Changed { entry, .. } in changes {
        *counts.entry((entry.change, label(entry).1)).or_default() += 1;
    }
    let has_misuse = changes.iter().any(|changed| changed.entry.latest.misuse.is_some());
    let (one, many) = if has_misuse { ("fault", "faults") } else { ("leak", "leaks") };
    let parts = counts.into_iter().enumerate().map(|(index, ((_, change), count))| {
        format!("{} {change}", if index == 0 { counted(count, one, many) } else { words::count(count) })
    });
    list(parts.collect())
}

/// What the comparison amounts to, in one line.
pub fn headline(comparison: Comparison) -> Line {
    let (diff, after) = (comparison.diff, comparison.after.judgement);
    let counting = by_cause(diff.entries.iter().filter(|entry| entry.counts()));
    let tally = tally(&counting);
    // A minor leak must not hide that nothing can be said about serious ones.
    let outcome = if diff.serious_outcome == Outcome::Inconclusive { Outcome::Inconclusive } else { diff.outcome };
    match outcome {
        Outcome::Worse if diff.serious_outcome != Outcome::Worse => Line::new(Tone::Plain, "MINOR", tally),
        Outcome::Worse => Line::new(Tone::Bad, "WORSE", tally),
        Outcome::Inconclusive => match super::doubt::doubts(after).first() {
            Some(doubt) => Line {
                advice: Some(printable(&doubt.advice)),
                ..Line::new(Tone::Unsure, "INCONCLUSIVE", format!("in the second run, {}", printable(&doubt.why)))
            },
            None => Line::new(Tone::Unsure, "INCONCLUSIVE", tally),
        },
        Outcome::Better if after.verdict == Verdict::Clean && !after.has_faults() => {
            Line::new(Tone::Good, "FIXED", tally)
        }
        Outcome::Better => Line::new(Tone::Good, "BETTER", tally),
        Outcome::Same if counting.is_empty() => Line::new(Tone::Good, "UNCHANGED", "no leak is new".into()),
        Outcome::Same if !after.has_serious_faults() => Line::new(Tone::Plain, "UNCHANGED", tally),
        Outcome::Same => Line::new(Tone::Unsure, "UNCHANGED", tally),
    }
}

/// The two runs, a row for each.
pub fn runs(comparison: Comparison) -> Table {
    let row = |(name, report): (&str, crate::Report)| {
        vec![name.into(), printable(report.file), run::command(report), headline::in_brief(report)]
    };
    Table {
        headings: &["Run", "Recording", "Command", "Verdict"],
        rows: [("before", comparison.before), ("after", comparison.after)].map(row).into(),
    }
}

/// The title of the latest finding, in the past if that is gone.
pub fn title(comparison: Comparison, changed: &Changed) -> String {
    let (report, latest) = (comparison.report_of(changed.entry), &changed.latest);
    match (&changed.after, &latest.whole.misuse) {
        (None, None) => {
            cause::leak_title(report, latest, true)
                + &cause::subtitle(latest).map(|rate| format!(": {rate}")).unwrap_or_default()
        }
        _ => cause::in_a_line(report, latest),
    }
}

/// What one run loses to a fault each pass.
fn rate(topic: Option<&Topic>, entry: &Entry) -> String {
    match (topic, topic.and_then(|topic| topic.whole.misuse.as_ref())) {
        (_, Some(misuse)) => counted(misuse.count, "time", "times"),
        (Some(topic), None) => cause::amounts(topic),
        (None, _) if entry.blindness.is_some() => "not known".into(),
        (None, _) => "none".into(),
    }
}

/// The changes, a row for each.
pub fn entries(comparison: Comparison, entries: &[Changed]) -> Table {
    let row = |Changed { entry, before, after, .. }: &Changed| {
        let (owner, place) =
            (&entry.latest.owner.module, stack::place(comparison.report_of(entry), &entry.latest.stack));
        let [before, after] = [before, after].map(|topic| rate(topic.as_ref(), entry));
        vec![label(entry).1.into(), printable(owner), place, before, after]
    };
    Table {
        headings: &["Change", "Owner", "Where", "Before, each pass", "After, each pass"],
        rows: entries.iter().map(row).collect(),
    }
}

/// By how much a fault changed, and what limits that comparison.
pub fn remarks(changed: &Changed) -> Vec<String> {
    let (entry, mut remarks) = (changed.entry, Vec::new());
    if let (Some(ratio), Change::Worse | Change::Better) = (changed.ratio(), entry.change) {
        let now = match ratio {
            2.0.. => format!("{} times as much", words::number(ratio)),
            1.0.. => format!("{:.0}% more", (ratio - 1.0) * 100.0),
            _ => format!("{:.0}% less", ((1.0 - ratio) * 100.0).min(99.0)),
        };
        remarks.push(format!("It was {} each pass, and is now {now}.", rate(changed.before.as_ref(), entry)));
    }
    if entry.pass_ratio != 1.0 {
        let (longer, shorter) = if entry.pass_ratio > 1.0 { ("second", "first") } else { ("first", "second") };
        let times = words::number(entry.pass_ratio.max(1.0 / entry.pass_ratio));
        remarks.push(format!(
            "A pass of the {longer} run is {times} passes of the {shorter}, so the rates are compared \
             for the same work."
        ));
    }
    if let Some(blindness) = entry.blindness {
        let (lead, run) = match entry.change {
            Change::New => ("It may have been there before", "first"),
            _ => ("Whether it is fixed can't be told", "second"),
        };
        let why = match blindness {
            Blindness::Doubts => "left something in doubt".into(),
            Blindness::HostUnwatched => "did not watch host memory as closely".into(),
            Blindness::ApiUnused => format!("saw nothing of the API behind {}", entry.latest.resource.name()),
            Blindness::TooShort => "is too short for so slow a leak".into(),
            Blindness::StillGrows => "shows growth there too, though it was not called a leak".into(),
            Blindness::MemoryGrows => "shows the memory of the process growing as much".into(),
        };
        remarks.push(format!("{lead}: the {run} run {why}."));
    }
    remarks.extend(entry.latest.excused.as_deref().map(|why| format!("Excused: {}", printable(why))));
    remarks
}

/// How many entries are left out without `--all`.
pub fn not_shown(comparison: Comparison) -> Option<String> {
    let hidden = (comparison.diff.entries.len() - comparison.shown().len()) as u64;
    (hidden > 0).then(|| format!("{} suppressed or under a threshold.", counted(hidden, "finding is", "findings are")))
}
