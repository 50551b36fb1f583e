//! Growth in a process that was attached to. A full cache seems to grow there until all its entries have been replaced,
//! since only the new ones are seen.

use crate::constants::{NOTICEABLE_RESIDENT_BYTES, SLIGHT};
use crate::growth::level;
use crate::loops::Loop;
use crate::{Class, Finding, Rate, Undecided, View};
use leakline_recording::{Amount, HeapMode, HolderKind, Resource};
use std::collections::BTreeMap;

/// Amounts balance if they differ by less than this part of what seems to leak, or by no more than a pass can have in hand.
const BALANCE_PART: f64 = 0.05;
const PASSES_IN_HAND: f64 = 2.0;

/// The later half of a loop. What was in use as the watching began ends before that.
struct LaterHalf {
    times: [u64; 2],
    middle: u64,
    passes: f64,
}

/// Leaves the leaks that older objects can't account for. The others are plateaus, or are in doubt.
pub fn without_successors(view: &View, of: &Loop, leaks: Vec<Finding>) -> Vec<(Finding, Option<Undecided>)> {
    let last_pass = of.last_pass(view) - 1.0;
    let [from, middle, to] = [0.5, 0.75, 1.0].map(|part| of.time_of(view, part * last_pass));
    let half = LaterHalf { times: [from, to], middle, passes: last_pass / 2.0 };
    let mut rates = BTreeMap::<Resource, Rate>::new();
    leaks.iter().for_each(|leak| *rates.entry(leak.resource).or_default() += leak.rate);
    let settle = |leak: Finding| {
        let of_all = rates[&leak.resource];
        let stands = leak.rate.objects <= 0.0 || is_beyond_older(view, &leak, of_all, &half) || is_lost(view, &leak);
        if stands || has_memory_grown(view, &leak, half.times, half.passes) {
            return (leak, None);
        }
        let is_settled = leak.is_small() || is_balanced(view, of, leak.resource, of_all, &half);
        (Finding { class: Class::Plateau, ..leak }, (!is_settled).then_some(Undecided::MayReplaceOlder))
    };
    leaks.into_iter().map(settle).collect()
}

/// Whether too little has ended to make room for a leak, or to matter beside all leaks of its resource.
fn is_beyond_older(view: &View, leak: &Finding, of_all: Rate, half: &LaterHalf) -> bool {
    let ended = Ended::between(view, leak.resource, half.times);
    let are_slight = ended.objects * SLIGHT <= of_all.objects * half.passes;
    let are_few = are_slight || ended.objects * 2.0 <= leak.rate.objects * half.passes;
    if !ended.is_measured {
        return are_few;
    }
    // A few large blocks make room for many small ones, but one that ends once is no turnover.
    let bytes_in = |times| Ended::between(view, leak.resource, times).most_bytes;
    let steady_bytes = 2.0 * bytes_in([half.times[0], half.middle]).min(bytes_in([half.middle, half.times[1]]));
    let bytes = if are_few { steady_bytes } else { ended.most_bytes };
    bytes * 2.0 <= leak.rate.bytes * half.passes || are_slight && bytes * SLIGHT <= of_all.bytes * half.passes
}

/// Whether the process has gained as much of a resource as it has given up of the older.
fn is_balanced(view: &View, of: &Loop, resource: Resource, of_all: Rate, half: &LaterHalf) -> bool {
    let (ended, gained) = (Ended::between(view, resource, half.times), gained_between(view, of, resource, half.times));
    let slack = (BALANCE_PART * half.passes).max(PASSES_IN_HAND);
    let have_same_number = (gained.objects - ended.objects).abs() <= of_all.objects * slack;
    if !ended.is_measured {
        return have_same_number;
    }
    let bytes = ended.least_bytes - of_all.bytes * slack..=ended.most_bytes + of_all.bytes * slack;
    let are_bytes_sure = ended.least_bytes * 2.0 >= ended.most_bytes;
    bytes.contains(&gained.bytes) && (have_same_number || are_bytes_sure)
}

/// A cache points to its entries.
fn is_lost(view: &View, leak: &Finding) -> bool {
    let held_by = view.site(leak.sites[0]).held_by.as_ref();
    leak.lost || held_by.is_some_and(|held_by| held_by.kind == HolderKind::Nothing && held_by.is_of_most())
}

/// The older objects of a resource that ended between two times.
#[derive(Default)]
struct Ended {
    objects: f64,
    /// Whether the sizes of most of them are known. Those then add up to between the two that follow.
    is_measured: bool,
    least_bytes: f64,
    most_bytes: f64,
}

impl Ended {
    fn between(view: &View, resource: Resource, times: [u64; 2]) -> Ended {
        let Some(older) = &view.process.older else { return Ended::default() };
        // A sampled heap does not tell an older block from one that was left out of the sample.
        if resource == Resource::Heap && view.heap == HeapMode::Sampled {
            return Ended { objects: f64::INFINITY, ..Ended::default() };
        }
        let curve = older.ended.iter().find(|(known, _)| *known == resource).map_or(&[][..], |(_, curve)| curve);
        let objects = rise(curve, times);
        Ended {
            objects,
            is_measured: resource == Resource::Heap && rise(&older.measured, times) * 2.0 > objects,
            least_bytes: rise(&older.least_bytes, times),
            most_bytes: rise(&older.most_bytes, times),
        }
    }
}

/// By how much a sum rose between two times.
fn rise(curve: &[(u64, u64)], times: [u64; 2]) -> f64 {
    let [before, after] = times.map(|time| {
        let next = curve.partition_point(|&(at, _)| at <= time);
        let (from, sum) = next.checked_sub(1).map_or((0, 0), |last| curve[last]);
        // All but the last step that a point stands for came evenly since the one before.
        curve.get(next).map_or(sum as f64, |&(to, more)| {
            sum as f64 + more.saturating_sub(sum).saturating_sub(1) as f64 * (time - from) as f64 / (to - from) as f64
        })
    });
    after - before
}

/// How much more of a resource all sites had at the later time.
fn gained_between(view: &View, of: &Loop, resource: Resource, times: [u64; 2]) -> Rate {
    let sites = || view.sites().filter(|(_, site)| site.resource == resource);
    let [before, after]: [Amount; 2] = times.map(|time| sites().map(|(_, site)| level(site, time, of.span.1)).sum());
    Rate { objects: after.objects as f64 - before.objects as f64, bytes: after.bytes as f64 - before.bytes as f64 }
}

/// Whether the system's own figure shows the leak. A replacement leaves that as it was.
fn has_memory_grown(view: &View, leak: &Finding, [from, to]: [u64; 2], passes: f64) -> bool {
    let mut looks =
        view.process.timeline.iter().filter(|sample| (from..=to).contains(&sample.time)).filter_map(|sample| {
            let books = sample.books?;
            let bytes =
                if leak.resource.is_host() { books.anonymous.saturating_add(books.swapped) } else { books.device? };
            Some((sample.time, bytes as f64))
        });
    let Some((first, last)) = looks.next().zip(looks.next_back()) else { return false };
    let (grown, leaked) =
        (last.1 - first.1, leak.rate.bytes * passes * last.0.saturating_sub(first.0) as f64 / (to - from) as f64);
    leaked >= NOTICEABLE_RESIDENT_BYTES && grown * 2.0 >= leaked
}
