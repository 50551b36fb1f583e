//! From findings to causes. A cause is one thing to fix: the leaks that would end together.
//!
//! Each leak gets its [`keeper`] for an owner, the [`habits`] that it shows, and its [`ties`]. Leaks that share a tie are
//! one cause. That last step needs no recording, so it can be made again once findings are excused or ranks are merged.

mod habits;
mod keeper;
mod outlook;
mod ties;

pub(crate) use keeper::is_filled_by_user;
pub use ties::Ties;

use crate::constants::SLIGHT;
use crate::{Class, Finding, MINOR_BYTES_GAINED, MINOR_BYTES_PER_PASS, Rate, Role, Severity, View};
use leakline_recording::{HolderKind, Resource};
use rustc_hash::FxHashMap;
use std::cmp::Ordering;
use std::collections::BTreeSet;

/// A cause's id is a hash without so many of its lowest bits, which leaves twelve hexadecimal digits.
const BITS_DROPPED_FROM_ID: u32 = 16;

/// One thing to fix.
#[derive(Clone, Debug)]
pub struct Cause {
    /// The same in another run, and after a rebuild.
    pub id: String,
    /// How much all its leaks matter together.
    pub severity: Severity,
    /// Its leaks, as indices into the findings, worst first.
    pub findings: std::ops::Range<usize>,
}

/// What some findings add up to, in the passes of the first.
#[derive(Clone, Debug, Default)]
pub struct Sum {
    /// By resource, in the order of the findings.
    pub rates: Vec<(Resource, Rate)>,
    /// All the bytes that each pass costs.
    pub cost: f64,
    /// What the driver spends on the host.
    pub driver_host_rate: f64,
    /// The bytes that they gained during the work.
    pub gained: u64,
}

impl Sum {
    /// Adds findings up. Those from another loop count with their average over the first one's passes.
    pub fn of<'a>(findings: impl IntoIterator<Item = &'a Finding>) -> Sum {
        let (mut sum, mut first) = (Sum::default(), None);
        for finding in findings {
            sum.gained = sum.gained.saturating_add(finding.gained);
            let scale = finding.passes_in_one_of(first.get_or_insert(finding));
            if scale == 0.0 && !sum.rates.is_empty() {
                continue;
            }
            let rate = Rate { bytes: finding.rate.bytes * scale, objects: finding.rate.objects * scale };
            match sum.rates.iter_mut().find(|(resource, _)| *resource == finding.resource) {
                Some((_, known)) => *known += rate,
                None => sum.rates.push((finding.resource, rate)),
            }
            sum.cost += finding.cost() * scale;
            sum.driver_host_rate += finding.driver_host_rate * scale;
        }
        sum
    }

    /// The `parts` that this is the sum of, as one finding. It has the first one's stack and resource, the bytes of all,
    /// and whatever one of them knows about the holder.
    pub fn as_one(&self, parts: &[&Finding]) -> Finding {
        let all = || parts.iter().copied();
        let mut whole = parts[0].clone();
        let speaker = best_held(all()).unwrap_or(parts[0]);
        (whole.held_by, whole.ties) = (speaker.held_by.clone(), speaker.ties);
        let is_large = |part: &&Finding| part.cost() * SLIGHT >= self.cost;
        let mut containers = BTreeSet::new();
        for part in all().filter(is_large) {
            containers.extend(part.container_name().map(str::to_owned));
            containers.extend(part.other_containers.iter().cloned());
        }
        whole.other_containers =
            containers.into_iter().filter(|name| Some(&name[..]) != speaker.container_name()).collect();
        whole.habit = all().find_map(|part| part.habit.clone());
        whole.pinned_rate = all().map(|part| part.pinned_rate).sum();
        whole.rate.bytes = all().map(|part| part.own_bytes() * part.passes_in_one_of(parts[0])).sum();
        whole.is_counted_elsewhere = all().all(|part| part.is_counted_elsewhere);
        (whole.gained, whole.driver_host_rate) = (self.gained, self.driver_host_rate);
        for retain in all().skip(1).flat_map(|part| &part.retains) {
            if !whole.retains.contains(retain) {
                whole.retains.push(retain.clone());
            }
        }
        let pace: f64 = all().map(|part| part.pace() * part.passes_in_one_of(parts[0])).sum();
        if let Some(consequence) = whole.consequence.as_mut().filter(|consequence| !consequence.fills_device) {
            consequence.passes = consequence.bytes as f64 / pace;
        }
        whole
    }
}

/// The finding whose holder speaks for a cause: the first that has a name in Python, or else the first that has any
/// holder. What a library keeps on the host about device memory says nothing of who holds that.
pub fn best_held<'a>(findings: impl IntoIterator<Item = &'a Finding> + Clone) -> Option<&'a Finding> {
    let all = || findings.clone().into_iter();
    let is_like_worst =
        |finding: &Finding| all().next().is_some_and(|worst| worst.resource.is_host() == finding.resource.is_host());
    let any = || all().find(|finding| finding.held_by.is_some() && is_like_worst(finding));
    all().find(|finding| finding.container_name().is_some()).or_else(any)
}

/// Gives the leaks of one process what it takes to group them. Their ids must be known, since those name the maker.
pub(crate) fn prepare(view: &View, findings: &mut [Finding]) {
    let growing = ties::growing_lines(view, findings);
    for leak in findings.iter_mut().filter(|finding| finding.class == Class::Leak) {
        keeper::assign(view, &growing, leak);
        leak.other_containers = keeper::other_containers(view, leak);
        leak.habit = habits::of(view, leak);
        leak.ties = ties::of(view, &growing, leak);
        leak.consequence = outlook::alone(view, leak);
    }
    for kept in findings.iter_mut().filter(|finding| finding.is_kept) {
        kept.other_containers = keeper::other_containers(view, kept);
        kept.habit = habits::of(view, kept);
    }
}

/// Puts the leaks among the findings in the order of their causes, worst first, and gives each its cause's severity.
/// Excused leaks come last, and belong to no cause.
pub(crate) fn settle(findings: &mut Vec<Finding>) -> Vec<Cause> {
    let first = findings.iter().position(|finding| finding.class == Class::Leak).unwrap_or(0);
    let leaks: Vec<Finding> = findings.extract_if(.., |finding| finding.class == Class::Leak).collect();
    let (mut leaks, mut excused): (Vec<_>, Vec<_>) = leaks.into_iter().partition(Finding::is_fault);
    leaks.sort_by(|a, b| worse_first([a], [b]));
    let mut groups = ties::group(leaks);
    groups.sort_by(|a, b| severity(a).cmp(&severity(b)).then_with(|| worse_first(a, b)));

    let (mut causes, mut ordered, mut used) = (Vec::new(), Vec::new(), FxHashMap::<u64, u32>::default());
    for mut group in groups {
        let (severity, start) = (severity(&group), first + ordered.len());
        let speaker = best_held(&group).unwrap_or(&group[0]);
        let name = speaker.ties.name >> BITS_DROPPED_FROM_ID;
        let keeper = is_users_container(speaker).then(|| speaker.owner.clone());
        let count = *used.entry(name).and_modify(|count| *count += 1).or_insert(1);
        let id = if count == 1 { format!("c{name:012x}") } else { format!("c{name:012x}-{count}") };
        for leak in &mut group {
            leak.severity = Some(severity);
            if let Some(keeper) = &keeper
                && leak.owner.role != Role::Driver
            {
                leak.owner = keeper.clone();
            }
        }
        causes.push(Cause { id, severity, findings: start..start + group.len() });
        ordered.append(&mut group);
    }
    for leak in &mut excused {
        leak.severity = Some(severity(std::slice::from_ref(leak)));
    }
    ordered.append(&mut excused);
    outlook::together(&mut ordered);
    findings.splice(first..first, ordered);
    causes
}

/// Whether a leak is held by a container that the user's own Python code fills.
pub fn is_users_container(leak: &Finding) -> bool {
    leak.held_by.as_ref().is_some_and(|held_by| held_by.kind == HolderKind::Python) && leak.ties.call.is_none()
}

/// How much some leaks matter together.
fn severity(leaks: &[Finding]) -> Severity {
    let sum = Sum::of(leaks);
    let is_small = match leaks.iter().find_map(|leak| leak.habit.as_ref()).and_then(|habit| habit.minor_bytes_per_pass)
    {
        Some(most) => sum.cost < most,
        None => sum.cost < MINOR_BYTES_PER_PASS && sum.gained < MINOR_BYTES_GAINED,
    };
    let is_minor = is_small && leaks.iter().all(|leak| leak.is_host_only() && leak.pinned_rate == 0.0);
    if is_minor { Severity::Minor } else { Severity::Serious }
}

/// Orders groups of leaks by their device bytes, then by all their bytes, and then by their objects. Leaks in different
/// loops are compared by what they cost in all.
fn worse_first<'a>(a: impl IntoIterator<Item = &'a Finding>, b: impl IntoIterator<Item = &'a Finding>) -> Ordering {
    let add = |[device, bytes, objects]: [f64; 3], leak: &Finding| {
        let passes = leak.passes.unwrap_or(1) as f64;
        let cost = leak.cost() + leak.pinned_rate;
        [device + leak.device_rate() * passes, bytes + cost * passes, objects + leak.rate.objects * passes]
    };
    let (a, b) = (a.into_iter().fold([0.0; 3], add), b.into_iter().fold([0.0; 3], add));
    b.partial_cmp(&a).unwrap_or(Ordering::Equal)
}
