//! A private allocator reserves a few large mappings and touches them as it goes, so only their resident pages tell
//! what it holds.

use super::{Curve, Evidence, Floor, Growth, Rising, Trend, handles, test_looks};
use crate::constants::{LAST_MOMENT, MIN_RISES, NOTICEABLE_RESIDENT_BYTES};
use crate::loops::Loop;
use crate::{Rate, View};
use leakline_recording::{Resource, Site, SiteId};
use std::collections::BTreeMap;

/// An allocator's extents grow geometrically, so it takes few. More mappings than this are the growth themselves.
const MOST_EXTENTS: f64 = 16.0;

/// What the test made of the resident pages of some sites together.
#[derive(Clone)]
struct Tested {
    bytes: Curve,
    trend: Trend,
    /// The pass from which to measure the pace.
    from: f64,
}

/// Which looks at the pages count.
#[derive(Clone, Copy, PartialEq)]
enum Looks {
    InsideLoop,
    /// Those, and one that came just after the loop.
    AlsoJustAfter,
}

/// The growth of the sites whose pages say more than the sizes that they `asked_for`.
pub fn in_loop(view: &View, of: &Loop, asked_for: &Rising) -> Rising {
    // The pages of a file are the kernel's to drop.
    let has_pages = |(id, site): &(SiteId, &Site)| {
        let most = if site.resource == Resource::Mmap { MOST_EXTENTS } else { MIN_RISES as f64 };
        let are_few = asked_for.get(id).is_none_or(|own| own.floor.objects.gain() < most);
        !site.ignored && !site.resident.is_empty() && site.resource != Resource::FileMapping && are_few
    };
    // Whichever caller finds the allocator full gets the next extent, so those of one function are judged together.
    let mut by_maker = BTreeMap::<_, Vec<(SiteId, Curve)>>::new();
    for (id, site) in view.sites().filter(has_pages) {
        let maker = view.own_stack(id).first().filter(|_| site.resource == Resource::Mmap).ok_or(id);
        by_maker.entry(maker).or_default().push((id, resident_floor(view, of, id, Looks::InsideLoop)));
    }

    let mut found = Rising::new();
    for sites in by_maker.into_values() {
        let Tested { bytes, trend, from } = judge(view, of, &sites, asked_for);
        let own_trend = sites.iter().filter_map(|(id, _)| asked_for.get(id)).map(|own| own.trend).max();
        let is_mapped_leak = trend == Trend::Steady && view.site(sites[0].0).resource == Resource::Mmap;
        if bytes.gain() < NOTICEABLE_RESIDENT_BYTES || Some(trend) <= own_trend && !is_mapped_leak {
            continue;
        }
        // The site that gained the most pages stands for all of them.
        let mut growths = sites.iter().map(|(id, curve)| (*id, curve.gain())).collect::<Vec<_>>();
        growths.sort_by(|a, b| b.1.total_cmp(&a.1));
        let others = growths[1..].iter().filter_map(|(id, _)| Some((*id, asked_for.get(id)?.clone())));
        found.extend(others.map(|(id, own)| (id, own.explained_as(Evidence::Explained))));

        let rate = Rate { bytes: if trend == Trend::Stopped { 0.0 } else { bytes.pace_from(from) }, objects: 0.0 };
        let extents = sites.iter().map(|&(id, _)| view.site(id).peak.objects as f64).sum();
        let objects = Curve { start: extents, end: bytes.end, ..Curve::default() };
        found.insert(growths[0].0, Growth { floor: Floor { bytes, objects }, trend, rate, evidence: Evidence::Pages });
    }
    found
}

/// Tests the sum of the sites' floors. A short loop has few looks, so one that came just after it may stand for its
/// end. That look can bear out a steady pace or show a stop. It raises no doubt by itself, since what it adds may be
/// the work of what followed the loop.
fn judge(view: &View, of: &Loop, sites: &[(SiteId, Curve)], asked_for: &Rising) -> Tested {
    let tested = |bytes: Curve| {
        let (trend, from) = test_looks(&bytes, of.proof(1));
        Tested { bytes, trend, from }
    };
    let inside = tested(Curve::sum(sites.iter().map(|(_, curve)| curve)));
    let longer: Vec<Curve> = sites.iter().map(|&(id, _)| resident_floor(view, of, id, Looks::AlsoJustAfter)).collect();
    let to_the_end = tested(Curve::sum(longer.iter()));
    let last_look_decides = to_the_end.trend == Trend::Steady || to_the_end.trend < inside.trend;
    let by_pages = if last_look_decides { to_the_end.clone() } else { inside };
    match handles::trend(view, of, sites[0].0, &to_the_end.bytes, asked_for) {
        Some(Trend::Steady) if by_pages.trend < Trend::Steady => {
            Tested { trend: Trend::Steady, from: 0.0, ..to_the_end }
        }
        Some(Trend::Slowing) if by_pages.trend > Trend::Slowing => Tested { trend: Trend::Slowing, ..by_pages },
        _ => by_pages,
    }
}

/// The floor of a site's resident bytes.
fn resident_floor(view: &View, of: &Loop, id: SiteId, counted: Looks) -> Curve {
    let looks = &view.site(id).resident;
    // An allocator gives free pages back after a delay, so what went soon after the loop was not in use. If most went,
    // that was tear-down.
    let (inside, after) = looks.split_at(looks.partition_point(|&(time, _)| time <= of.span.1));
    let is_purge = |&bytes: &u64| inside.last().is_some_and(|&(_, at_end)| bytes >= at_end / 2);
    let in_use = after.first().map(|&(_, bytes)| bytes).filter(is_purge).unwrap_or(u64::MAX);
    let before_it_was_made = (view.span(id).0.saturating_sub(1), 0);
    let capped = inside.iter().map(|&(time, bytes)| (time, bytes.min(in_use)));
    let at_end =
        after.first().filter(|_| counted == Looks::AlsoJustAfter).and_then(|&next| look_at_end(of.span, inside, next));
    of.floor_of_looks(view, [before_it_was_made].into_iter().chain(capped).chain(at_end))
}

/// A look that came just after the loop, moved to its end, and cut down to what the pace so far would have reached.
/// Each look is a time and the resident bytes then.
fn look_at_end((start, end): (u64, u64), inside: &[(u64, u64)], (time, bytes): (u64, u64)) -> Option<(u64, u64)> {
    let [(first_time, first_bytes), .., (last_time, last_bytes)] =
        inside[inside.partition_point(|look| look.0 < start)..]
    else {
        return None;
    };
    let pace = last_bytes.saturating_sub(first_bytes) as f64 / last_time.saturating_sub(first_time).max(1) as f64;
    let at_that_pace = last_bytes.saturating_add((pace * end.saturating_sub(last_time) as f64) as u64);
    let is_just_after = time.saturating_sub(end) as f64 <= LAST_MOMENT * end.saturating_sub(start) as f64;
    (is_just_after && bytes >= last_bytes / 2).then_some((end, bytes.min(at_that_pace)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_look_just_after_the_loop_bears_out_its_pace_and_adds_nothing_to_it() {
        let at_end = |next| look_at_end((0, 1000), &[(100, 10), (500, 50), (800, 80)], next);
        assert_eq!([(1010, 90), (1010, 900)].map(at_end), [Some((1000, 90)), Some((1000, 100))]);
        assert_eq!([(1500, 100), (1010, 5)].map(at_end), [None, None]);
    }
}
