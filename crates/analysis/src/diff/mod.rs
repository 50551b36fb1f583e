//! Compares the leaks and misuses of two runs, per pass.
//!
//! A fault that has no counterpart in the second run is fixed only if that run would have shown it.

mod matching;

use leakline_recording::{HeapMode, Recording, Resource};
use leakline_verdict::{Class, Finding, Judgement, Verdict};
use matching::Print;
use serde::Serialize;

/// Two runs of one program differ by less than this part of a rate, if each saw many objects leak...
const NOISE: f64 = 0.1;
/// ...and by less than this part, however few they saw.
const MOST_NOISE: f64 = 0.35;
/// A run must be long enough for this many objects to leak, before their absence means anything.
const TELLING_OBJECTS: f64 = 3.0;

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

/// Why a run might not have shown a fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Blindness {
    /// It has doubts of its own.
    Doubts,
    /// It did not watch host memory, or less closely.
    HostUnwatched,
    /// It saw nothing of the API that the resource belongs to.
    ApiUnused,
    /// It has too few passes for so slow a leak.
    TooShort,
    /// The same code grows there too, though not yet enough to be called a leak.
    StillGrows,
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
    /// Why the run that lacks it might not have shown it.
    pub blindness: Option<Blindness>,
    /// For a leak in both runs, the second rate divided by the first.
    pub ratio: Option<f64>,
}

/// What the comparison amounts to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// A fault that counts is new or worse.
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
    /// Worst first. Excused findings are among them, and do not bear on the outcome.
    pub entries: Vec<Entry<'a>>,
}

/// Compares two runs.
pub fn diff<'a>(before: Side<'a>, after: Side<'a>) -> Diff<'a> {
    let prints = |side: Side<'a>| -> (Vec<Print<'a>>, Vec<Print<'a>>) {
        let all = side.judgement.findings.iter().map(|finding| Print::new(side, finding));
        all.partition(|print| matches!(print.finding.class, Class::Leak | Class::Misuse))
    };
    let ((old, old_rest), (new, new_rest)) = (prints(before), prints(after));
    let (old_sight, new_sight) = (Sight::new(before, after, old_rest), Sight::new(after, before, new_rest));
    let partners = matching::pair(&old, &new);

    let mut is_new = vec![true; new.len()];
    let mut entries = Vec::new();
    for (print, partner) in old.iter().zip(partners) {
        let (latest, before) = (print.finding, Some(print.finding));
        entries.push(match partner {
            Some(partner) => {
                is_new[partner] = false;
                compare(print.finding, new[partner].finding)
            }
            None => {
                let blindness = new_sight.blindness(print);
                let change = if blindness.is_some() { Change::Unknown } else { Change::Fixed };
                Entry { change, before, after: None, latest, blindness, ratio: None }
            }
        });
    }
    for (print, _) in new.iter().zip(is_new).filter(|&(_, is_new)| is_new) {
        let (latest, blindness) = (print.finding, old_sight.blindness(print));
        entries.push(Entry { change: Change::New, before: None, after: Some(latest), latest, blindness, ratio: None });
    }
    entries.sort_by_key(|entry| (!entry.counts(), entry.change));

    let has = |changes: &[Change]| entries.iter().any(|entry| entry.counts() && changes.contains(&entry.change));
    let outcome = match () {
        _ if has(&[Change::New, Change::Worse]) => Outcome::Worse,
        _ if has(&[Change::Unknown]) || after.judgement.verdict == Verdict::Inconclusive => Outcome::Inconclusive,
        _ if has(&[Change::Better, Change::Fixed]) => Outcome::Better,
        _ => Outcome::Same,
    };
    Diff { outcome, entries }
}

impl Entry<'_> {
    /// Whether it bears on the outcome. A leak that has shrunk to within its threshold does.
    pub fn counts(&self) -> bool {
        self.latest.is_fault() || self.change == Change::Better && self.before.is_some_and(Finding::is_fault)
    }
}

fn compare<'a>(before: &'a Finding, after: &'a Finding) -> Entry<'a> {
    // What a driver spends differs from one machine to the next.
    let bytes = |finding: &Finding| finding.cost() - finding.driver_host_rate;
    let ratio = match () {
        _ if bytes(before) > 0.0 && bytes(after) > 0.0 => Some(bytes(after) / bytes(before)),
        _ if before.rate.objects > 0.0 => Some(after.rate.objects / before.rate.objects),
        _ => None,
    };
    let noise = (NOISE + 1.0 / before.held.objects.min(after.held.objects).max(1) as f64).min(MOST_NOISE);
    let change = match ratio {
        Some(ratio) if ratio > 1.0 + noise => Change::Worse,
        Some(ratio) if ratio < 1.0 / (1.0 + noise) => Change::Better,
        _ => Change::Same,
    };
    Entry { change, before: Some(before), after: Some(after), latest: after, blindness: None, ratio }
}

/// What one run was able to see.
struct Sight<'a> {
    judgement: &'a Judgement,
    sees_host: bool,
    resources: Vec<Resource>,
    /// Its findings that are no faults.
    rest: Vec<Print<'a>>,
}

impl<'a> Sight<'a> {
    fn new(side: Side<'a>, other: Side, rest: Vec<Print<'a>>) -> Sight<'a> {
        let sites = || side.recording.processes.iter().flat_map(|process| &process.sites);
        let resources = Resource::ALL.iter().copied().filter(|&one| sites().any(|site| site.resource == one)).collect();
        let sees_host = [HeapMode::Exact, other.recording.run.heap].contains(&side.recording.run.heap);
        Sight { judgement: side.judgement, sees_host, resources, rest }
    }

    /// Why this run might lack a fault of the other one even if it were there.
    fn blindness(&self, fault: &Print) -> Option<Blindness> {
        let (resource, rate) = (fault.finding.resource, fault.finding.rate);
        // A fix may do away with a resource altogether, but hardly with its API.
        let api = |resource: Resource| resource.name().split('_').next();
        let is_plain = matches!(resource, Resource::Heap | Resource::Mmap);
        let passes = self.judgement.passes.unwrap_or(0) as f64;
        let still_grows = |other: &Print| {
            let found = other.finding;
            let keeps_pace = rate.bytes > 0.0 && found.rate.bytes >= rate.bytes / 2.0
                || rate.objects > 0.0 && found.rate.objects >= rate.objects / 2.0;
            found.resource == resource && keeps_pace && !found.is_garbage && fault.likeness(other).is_some()
        };
        match () {
            _ if is_plain && !self.sees_host => Some(Blindness::HostUnwatched),
            _ if !self.judgement.doubts.is_empty() || self.judgement.verdict == Verdict::Inconclusive => {
                Some(Blindness::Doubts)
            }
            _ if !is_plain && !self.resources.iter().any(|&seen| api(seen) == api(resource)) => {
                Some(Blindness::ApiUnused)
            }
            _ if rate.objects > 0.0 && rate.objects * passes < TELLING_OBJECTS => Some(Blindness::TooShort),
            _ => self.rest.iter().any(still_grows).then_some(Blindness::StillGrows),
        }
    }
}
