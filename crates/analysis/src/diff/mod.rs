//! Compares the leaks and misuses of two runs.
//!
//! [`matching`] pairs the faults, and [`pace`] makes their rates comparable. A fault that has no counterpart in the
//! second run is fixed only if that run would have shown it, which [`blindness`] decides.

mod blindness;
mod changed;
mod matching;
mod pace;
mod places;

pub use blindness::Blindness;
pub use changed::{Changed, by_cause};

use blindness::Evidence;
use leakline_recording::Recording;
use leakline_verdict::{Cause, Class, Finding, Judgement, MINOR_BYTES_PER_PASS, Verdict};
use matching::Fingerprint;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;

/// Two runs of one program differ by less than this part of a rate, if each saw many objects leak.
const NOISE: f64 = 0.1;
/// They differ by less than this part, however few they saw.
const MOST_NOISE: f64 = 0.35;
/// Small leaks are outweighed by a fix that saves this many times as much. A large leak often hides small ones.
const OUTWEIGHS: f64 = 100.0;

/// One of the two runs.
#[derive(Clone, Copy)]
pub struct Side<'a> {
    /// What was seen.
    pub recording: &'a Recording,
    /// What it means.
    pub judgement: &'a Judgement,
}

/// What became of a fault, from the worst to the best.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    /// Only the second run has it.
    New,
    /// It costs more each pass.
    Worse,
    /// The second run does not have it, and might not have shown it.
    Unknown,
    /// It costs about as much.
    Same,
    /// It costs less.
    Better,
    /// It is gone.
    Fixed,
}

/// One fault, in one run or in both.
#[derive(Clone, Copy, Debug)]
pub struct Entry<'a> {
    /// What became of it.
    pub change: Change,
    /// The finding in the first run.
    pub before: Option<&'a Finding>,
    /// The finding in the second run.
    pub after: Option<&'a Finding>,
    /// The second if there is one, and otherwise the first.
    pub latest: &'a Finding,
    /// The cause of that one.
    pub cause: Option<&'a Cause>,
    /// It is a small part of a cause that both runs have. Such parts come and go from one run to the next.
    pub is_detail: bool,
    /// Why the run that lacks it might not have shown it.
    pub blindness: Option<Blindness>,
    /// For a leak in both runs, the second rate divided by the first, for the same work.
    pub ratio: Option<f64>,
    /// For such a leak, how many passes of the first run do the work of one of the second. Otherwise 1.
    pub pass_ratio: f64,
}

/// What the comparison amounts to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// A fault that counts is new or worse, and is no small leak that a far larger fix outweighs.
    Worse,
    /// None is, but the second run is inconclusive, or can't say what became of one.
    Inconclusive,
    /// None is, and one is fixed or better.
    Better,
    /// Nothing that counts has changed.
    Same,
}

/// The comparison of two runs.
#[derive(Clone, Debug)]
pub struct Diff<'a> {
    /// The answer.
    pub outcome: Outcome,
    /// The answer if minor leaks are left aside.
    pub serious_outcome: Outcome,
    /// Worst first. Excused findings are among them, and do not bear on the outcome.
    pub entries: Vec<Entry<'a>>,
}

/// Compares two runs.
pub fn diff<'a>(before: Side<'a>, after: Side<'a>) -> Diff<'a> {
    let (old, old_run) = faults_and_evidence(before);
    let (new, new_run) = faults_and_evidence(after);
    let partners = matching::pair(&old, &new);

    let mut is_new = vec![true; new.len()];
    let mut entries = Vec::new();
    for (fingerprint, partner) in old.iter().zip(partners) {
        let (latest, before) = (fingerprint.finding, Some(fingerprint.finding));
        entries.push(match partner {
            Some(partner) => {
                is_new[partner] = false;
                let (old, new) = (fingerprint.finding, new[partner].finding);
                let pass_ratio = match (old_run.paces.of(old), new_run.paces.of(new)) {
                    (Some(first), Some(second)) => first.passes_in_one_of(second, Some((old, new))),
                    _ => 1.0,
                };
                compare(old, new, pass_ratio)
            }
            None => {
                let blindness = new_run.blindness(&old_run, fingerprint);
                let change = if blindness.is_some() { Change::Unknown } else { Change::Fixed };
                Entry { before, blindness, ..Entry::of(change, latest) }
            }
        });
    }
    for (fingerprint, _) in new.iter().zip(is_new).filter(|&(_, is_new)| is_new) {
        let (latest, blindness) = (fingerprint.finding, old_run.blindness(&new_run, fingerprint));
        entries.push(Entry { after: Some(latest), blindness, ..Entry::of(Change::New, latest) });
    }
    add_causes(&mut entries, before.judgement, after.judgement);
    entries.sort_by_key(|entry| (!entry.counts(), entry.change, entry.is_minor()));

    let counting: Vec<&Entry> = entries.iter().filter(|entry| entry.counts()).collect();
    let serious: Vec<&Entry> = counting.iter().copied().filter(|entry| !entry.is_minor()).collect();
    Diff {
        outcome: outcome(&counting, after.judgement.verdict == Verdict::Inconclusive),
        serious_outcome: outcome(&serious, after.judgement.is_unsure()),
        entries,
    }
}

/// The faults of a run, and what it has to say about faults that it lacks.
fn faults_and_evidence(side: Side<'_>) -> (Vec<Fingerprint<'_>>, Evidence<'_>) {
    let all = side.judgement.findings.iter().map(|finding| Fingerprint::new(side, finding));
    let (faults, rest) = all.partition(|one| matches!(one.finding.class, Class::Leak | Class::Misuse));
    (faults, Evidence::new(side, rest))
}

/// The causes of one run.
struct Causes<'a> {
    by_finding_id: FxHashMap<&'a str, &'a Cause>,
    /// The ids of those that have a leak in common with a cause of the other run.
    in_both_runs: FxHashSet<&'a str>,
}

impl<'a> Causes<'a> {
    fn new(judgement: &'a Judgement) -> Causes<'a> {
        let mut by_finding_id = FxHashMap::default();
        for cause in &judgement.causes {
            by_finding_id.extend(judgement.findings_of(cause).iter().map(|leak| (leak.id.as_str(), cause)));
        }
        Causes { by_finding_id, in_both_runs: FxHashSet::default() }
    }

    fn of(&self, finding: Option<&Finding>) -> Option<&'a Cause> {
        self.by_finding_id.get(finding?.id.as_str()).copied()
    }
}

/// Sets [`Entry::cause`] and [`Entry::is_detail`].
fn add_causes<'a>(entries: &mut [Entry<'a>], before: &'a Judgement, after: &'a Judgement) {
    let (mut old, mut new) = (Causes::new(before), Causes::new(after));
    for entry in entries.iter() {
        if let (Some(old_cause), Some(new_cause)) = (old.of(entry.before), new.of(entry.after)) {
            old.in_both_runs.insert(&old_cause.id);
            new.in_both_runs.insert(&new_cause.id);
        }
    }
    for entry in entries {
        let causes = if entry.after.is_some() { &new } else { &old };
        entry.cause = causes.of(Some(entry.latest));
        let is_small = entry.before.into_iter().chain(entry.after).all(Finding::is_small);
        let is_part = |cause: &Cause| cause.findings.len() > 1 && causes.in_both_runs.contains(cause.id.as_str());
        entry.is_detail = is_small && entry.change != Change::Same && entry.cause.is_some_and(is_part);
    }
}

fn outcome(entries: &[&Entry], is_inconclusive: bool) -> Outcome {
    let of = |changes: [Change; 2]| entries.iter().filter(move |entry| changes.contains(&entry.change));
    let (worse, better) = (of([Change::New, Change::Worse]), of([Change::Better, Change::Fixed]));
    let added: f64 = worse.clone().map(|entry| entry.added_bytes()).sum();
    let saved: f64 = better.clone().map(|entry| -entry.added_bytes()).sum();
    let is_small = |found: &Finding| {
        found.class == Class::Leak && found.resource.is_host_memory() && found.cost() < MINOR_BYTES_PER_PASS
    };
    let is_outweighed = worse.clone().all(|entry| is_small(entry.latest)) && saved > OUTWEIGHS * added;
    if worse.count() > 0 && !is_outweighed {
        Outcome::Worse
    } else if is_inconclusive || entries.iter().any(|entry| entry.change == Change::Unknown) {
        Outcome::Inconclusive
    } else if better.count() > 0 {
        Outcome::Better
    } else {
        Outcome::Same
    }
}

impl<'a> Entry<'a> {
    fn of(change: Change, latest: &'a Finding) -> Entry<'a> {
        let (before, after, cause, blindness, ratio) = (None, None, None, None, None);
        Entry { change, before, after, latest, cause, is_detail: false, blindness, ratio, pass_ratio: 1.0 }
    }

    /// Whether it bears on the outcome. A leak that has shrunk to within its threshold does.
    pub fn counts(&self) -> bool {
        self.latest.is_fault() || self.change == Change::Better && self.before.is_some_and(Finding::is_fault)
    }

    /// Whether it is a minor leak in each run that has it, or a mere detail of a cause.
    pub fn is_minor(&self) -> bool {
        self.is_detail || self.before.into_iter().chain(self.after).all(Finding::is_minor)
    }

    /// How many more bytes it costs in a pass of the second run. It is negative if it costs less.
    fn added_bytes(&self) -> f64 {
        self.after.map_or(0.0, Finding::cost) - self.before.map_or(0.0, Finding::cost) * self.pass_ratio
    }
}

/// The entry of a fault that both runs have.
fn compare<'a>(before: &'a Finding, after: &'a Finding, pass_ratio: f64) -> Entry<'a> {
    // What a driver spends differs from one machine to the next.
    let bytes = |finding: &Finding| finding.cost() - finding.driver_host_rate;
    let ratio = if bytes(before) > 0.0 && bytes(after) > 0.0 {
        Some(bytes(after) / bytes(before) / pass_ratio)
    } else if before.rate.objects > 0.0 {
        Some(after.rate.objects / before.rate.objects / pass_ratio)
    } else {
        None
    };
    // One object more or less is noise too.
    let noise = (NOISE + 1.0 / before.held.objects.min(after.held.objects).max(1) as f64).min(MOST_NOISE);
    let change = match ratio {
        Some(ratio) if ratio > 1.0 + noise => Change::Worse,
        Some(ratio) if ratio < 1.0 / (1.0 + noise) => Change::Better,
        _ => Change::Same,
    };
    Entry { before: Some(before), after: Some(after), ratio, pass_ratio, ..Entry::of(change, after) }
}
