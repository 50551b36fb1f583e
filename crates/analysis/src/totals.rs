//! Sums over findings and processes, for the sentences of a report.

use leakline_recording::{Limited, Recording, Resource};
use leakline_verdict::{Class, Finding, Judgement};
use std::cmp::Reverse;
use std::collections::BTreeMap;

/// A total may differ by this factor from the rate times the passes and still agree with it: a container has spare
/// room, and the first passes are not measured.
const TOLERATED_FACTOR: f64 = 2.5;

/// What leaks in each pass.
#[derive(Clone, Debug, Default)]
pub struct Leakage {
    /// The bytes of device memory.
    pub device_bytes: f64,
    /// The objects of each resource that is not counted in bytes here.
    pub objects: BTreeMap<Resource, f64>,
    /// The bytes of host memory. Nothing if no leak is of that kind.
    pub host_bytes: Option<f64>,
    /// Whether some of those were estimated from a sample.
    pub host_is_estimate: bool,
}

/// Adds up the leaks that are as severe as the worst one, and in its loop.
pub fn leakage(judgement: &Judgement) -> Leakage {
    let Some(worst) = judgement.leaks().next() else { return Leakage::default() };
    let leaks = || judgement.leaks().filter(|leak| (leak.passes, leak.severity) == (worst.passes, worst.severity));
    let mut total = Leakage { device_bytes: leaks().map(Finding::device_rate).sum(), ..Leakage::default() };
    for leak in leaks() {
        if leak.resource.is_host_memory() || leak.on_host {
            *total.host_bytes.get_or_insert(0.0) += leak.own_bytes();
            total.host_is_estimate |= leak.error.is_some();
        } else if !leak.resource.is_device_memory() || total.device_bytes == 0.0 {
            *total.objects.entry(leak.resource).or_default() += leak.rate.objects;
        }
    }
    total
}

/// The bytes that some findings take in each pass.
pub fn bytes_per_pass<'a>(findings: impl IntoIterator<Item = &'a Finding>) -> f64 {
    findings.into_iter().map(|finding| finding.rate.bytes).sum()
}

/// Adds up the bytes that are held by the findings of each group. The largest group comes first.
pub fn held_by_group<'a, Group: Ord>(findings: impl IntoIterator<Item = (Group, &'a Finding)>) -> Vec<(Group, u64)> {
    let mut sums = BTreeMap::<Group, u64>::new();
    for (group, finding) in findings {
        let sum = sums.entry(group).or_default();
        *sum = sum.saturating_add(finding.held.bytes);
    }
    let mut sums = Vec::from_iter(sums);
    sums.sort_by_key(|&(_, bytes)| Reverse(bytes));
    sums
}

/// What a leak has come to.
#[derive(Clone, Copy, Debug)]
pub struct Accumulated {
    /// The total, in bytes or in objects.
    pub total: f64,
    /// Whether that is in bytes. It is in objects only if those have no size, or another finding counts their bytes.
    pub is_in_bytes: bool,
    /// How the total differs from the rate times the passes, if it is far from that.
    pub mismatch: Option<Mismatch>,
}

/// How a leak's total differs from what its rate would give.
#[derive(Clone, Copy, Debug)]
pub enum Mismatch {
    /// It is far less.
    Less {
        /// How many passes at that rate would give the total.
        passes_worth: f64,
    },
    /// It is far more.
    More,
}

/// Nothing for a finding that is no leak, or for a total that is less than one pass's worth: that was taken after most
/// had been freed.
pub fn accumulated(leak: &Finding) -> Option<Accumulated> {
    let bytes = if leak.gained > 0 { leak.gained } else { leak.held.bytes };
    let is_in_bytes = bytes > 0 && !leak.is_counted_elsewhere;
    let (total, rate) =
        if is_in_bytes { (bytes as f64, leak.rate.bytes) } else { (leak.held.objects as f64, leak.rate.objects) };
    let passes_worth = total / rate;
    let mismatch = match leak.passes.map(|passes| passes as f64) {
        Some(passes) if passes_worth * TOLERATED_FACTOR < passes => Some(Mismatch::Less { passes_worth }),
        Some(passes) if rate > 0.0 && passes_worth > passes * TOLERATED_FACTOR => Some(Mismatch::More),
        _ => None,
    };
    (leak.class == Class::Leak && total > 0.0 && total >= rate).then_some(Accumulated { total, is_in_bytes, mismatch })
}

/// What the limits did in all processes of a run, or of all the ranks of a job.
pub fn limited(recording: &Recording, judgement: &Judgement) -> Limited {
    let add = |sum: Limited, one: &Limited| Limited {
        throttled: sum.throttled || one.throttled,
        gated: sum.gated.saturating_add(one.gated),
        stalled: sum.stalled.saturating_add(one.stalled),
        refused: sum.refused.saturating_add(one.refused),
    };
    match &judgement.job {
        Some(job) => job.seen().flat_map(|(_, seen)| &seen.limited).fold(Limited::default(), add),
        None => recording.processes.iter().map(|process| &process.limited).fold(Limited::default(), add),
    }
}
