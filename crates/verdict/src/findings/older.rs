//! Growth in a process that was attached to. A full cache seems to grow there until all its entries have been replaced,
//! since only the new ones are seen.

use crate::constants::{NOTICEABLE_RESIDENT_BYTES, SLIGHT};
use crate::growth::level;
use crate::loops::Loop;
use crate::{Class, Finding, Undecided, View};
use leakline_recording::{HeapMode, HolderKind, Resource};

/// Objects balance if their number changes by less than this part of those that seem to leak, or by no more than a pass
/// can have in hand.
const BALANCE_PART: f64 = 0.05;
const PASSES_IN_HAND: f64 = 2.0;

/// Leaves the leaks that older objects can't account for. The others are plateaus, or are in doubt.
pub fn without_successors(view: &View, of: &Loop, leaks: Vec<Finding>) -> Vec<(Finding, Option<Undecided>)> {
    // What was in use as the watching began ends early, so only the later half counts.
    let last_pass = of.last_pass(view) - 1.0;
    let times = [0.5, 1.0].map(|part| of.time_of(view, part * last_pass));
    let passes = last_pass / 2.0;
    let pace_of_all =
        |resource| leaks.iter().filter(|leak| leak.resource == resource).map(|leak| leak.rate.objects).sum();
    let paces: Vec<f64> = leaks.iter().map(|leak| pace_of_all(leak.resource)).collect();
    let settle = |(leak, pace_of_all): (Finding, f64)| {
        let ended = ended_between(view, leak.resource, times);
        let is_beyond_them = ended * 2.0 <= leak.rate.objects * passes || ended * SLIGHT <= pace_of_all * passes;
        if is_beyond_them
            || leak.rate.objects <= 0.0
            || is_lost(view, &leak)
            || has_memory_grown(view, &leak, times, passes)
        {
            return (leak, None);
        }
        let change = gained_between(view, of, leak.resource, times) - ended;
        let is_balanced = change.abs() <= pace_of_all * (BALANCE_PART * passes).max(PASSES_IN_HAND);
        let doubt = (!is_balanced && !leak.is_small()).then_some(Undecided::MayReplaceOlder);
        (Finding { class: Class::Plateau, ..leak }, doubt)
    };
    leaks.into_iter().zip(paces).map(settle).collect()
}

/// A cache points to its entries.
fn is_lost(view: &View, leak: &Finding) -> bool {
    let held_by = view.site(leak.sites[0]).held_by.as_ref();
    leak.lost || held_by.is_some_and(|held_by| held_by.kind == HolderKind::Nothing && held_by.is_of_most())
}

/// How many older objects of a resource ended between two times.
fn ended_between(view: &View, resource: Resource, times: [u64; 2]) -> f64 {
    let Some(older) = &view.process.older else { return 0.0 };
    // A sampled heap does not tell an older block from one that was left out of the sample.
    if resource == Resource::Heap && view.heap == HeapMode::Sampled {
        return f64::INFINITY;
    }
    let curve = older.ended.iter().find(|(known, _)| *known == resource).map_or(&[][..], |(_, curve)| curve);
    let [before, after] = times.map(|time| {
        let next = curve.partition_point(|&(at, _)| at <= time);
        let (from, count) = next.checked_sub(1).map_or((0, 0), |last| curve[last]);
        // All but one of the ends that a point stands for came evenly since the one before.
        curve.get(next).map_or(count as f64, |&(to, more)| {
            count as f64
                + more.saturating_sub(count).saturating_sub(1) as f64 * (time - from) as f64 / (to - from) as f64
        })
    });
    after - before
}

/// How many more objects of a resource all sites had at the later time.
fn gained_between(view: &View, of: &Loop, resource: Resource, times: [u64; 2]) -> f64 {
    let sites = || view.sites().filter(|(_, site)| site.resource == resource);
    let [before, after] =
        times.map(|time| sites().map(|(_, site)| level(site, time, of.span.1).objects as f64).sum::<f64>());
    after - before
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
