//! The findings that need no folding: plateaus, misuse and what is merely unreleased.

use super::leaks::source;
use super::{Gathered, blank, finding, grown, is_programs, take_groups, weigh};
use crate::constants::{LARGE_BYTES, MANY_OBJECTS, MIN_RISES};
use crate::growth::{Evidence, Growth, Rising, Trend, are_of_every_age, level};
use crate::loops::{Loop, Standing, is_made_by_user};
use crate::{Class, Finding, MINOR_BYTES_GAINED, MisuseDetails, Undecided, View};
use leakline_recording::{Amount, Keeper, Resource, SiteId};
use std::cmp::Reverse;
use std::collections::BTreeMap;

/// Past this many findings of unreleased memory, the rest are summed for each owner.
const MAX_UNRELEASED: usize = 200;

/// Makes findings of the growth that is no leak. What is still rising, and is large, is in doubt.
pub fn plateaus(view: &View, of: &Loop, rising: &mut Rising, gathered: &mut Gathered) {
    let key = |id: SiteId, growth: &Growth| {
        let curve = growth.floor.main();
        // One rise is a thing that is made once, unless it is large.
        let is_growth = curve.rises.len() > 1 && curve.gain() > curve.swing || growth.trend > Trend::Stopped;
        let is_listed = is_growth || growth.floor.bytes.gain() >= LARGE_BYTES;
        let key = || if is_programs(view, id) { Ok(source(view, id)) } else { Err(view.site(id).resource) };
        (is_listed && view.site(id).keeper == Keeper::Program).then(key)
    };
    for sites in take_groups(rising, key) {
        let matters = |trend: Trend| {
            let mut those = sites.iter().filter(|(_, growth)| growth.trend == trend);
            let late_bytes: f64 = those.clone().map(|(_, growth)| growth.late_bytes()).sum();
            late_bytes * 2.0 >= LARGE_BYTES || those.any(|(id, growth)| is_like_a_leak(view, *id, growth))
        };
        let has = |evidence: Evidence| sites.iter().any(|(_, growth)| growth.evidence == evidence);
        let doubt = match (matters(Trend::Unsure), matters(Trend::Filling)) {
            (true, _) if has(Evidence::Pages) => Some(Undecided::BlockFilling),
            (true, _) if has(Evidence::Loading) => Some(Undecided::KeptByEarlierWork),
            (true, _) => Some(Undecided::TooFewSteps),
            (_, true) => Some(Undecided::StillFilling),
            _ => None,
        };
        let found = grown(view, of, Class::Plateau, sites);
        let doubt = match (of.standing, doubt) {
            (Standing::Work | Standing::Brief, _) => doubt,
            // Steady growth in such a loop is a doubt, and so is growth that may be steady.
            (Standing::Unsure, Some(Undecided::TooFewSteps | Undecided::KeptByEarlierWork)) => {
                Some(Undecided::KeptByEarlierWork)
            }
            _ => None,
        };
        let doubt = doubt.filter(|_| !weigh::is_harmless(view, of, &found));
        gathered.add(found, doubt);
    }
}

/// Whether growth is in doubt whatever its bytes: that of objects without a size, and that of a line of the user's
/// that has never given anything back. A leak looks like this in too short a run.
fn is_like_a_leak(view: &View, id: SiteId, growth: &Growth) -> bool {
    let site = view.site(id);
    let is_many = growth.floor.objects.late_gain() * 2.0 >= MANY_OBJECTS;
    let rises_often = growth.floor.objects.gain() <= 2.0 && growth.floor.bytes.rises.len() >= 2 * MIN_RISES;
    let is_enlarged = rises_often || growth.evidence == Evidence::Container && growth.trend == Trend::Unsure;
    let keeps_objects = site.peak.objects == site.hits() || are_of_every_age(site);
    let keeps_on = is_many && keeps_objects || is_enlarged && growth.floor.bytes.swing == 0.0;
    is_many && !site.resource.is_host_memory() || is_made_by_user(view, id) && keeps_on
}

/// Lists what was made before the work, and held through it until the program's exit freed it, if that is much.
pub fn kept_through_work(view: &View, loops: &[Loop], gathered: &mut Gathered) {
    let Some(ended) = loops.iter().map(|of| of.span.1).max() else { return };
    let held = |id: SiteId| view.site(id).estimate(level(view.site(id), ended, ended));
    let mut groups = BTreeMap::<_, Vec<SiteId>>::new();
    for (id, site) in view.sites().filter(|(id, _)| !gathered.explained.contains(id)) {
        let was_made_before = loops.iter().all(|of| of.standing == Standing::SetUp || view.span(id).1 < of.span.0);
        let was_freed_later = site.points.last().is_some_and(|last| last.time > ended && last.live.objects == 0);
        if was_made_before && was_freed_later && is_programs(view, id) && !view.blame(id).at_start_or_end {
            groups.entry((site.resource, view.own_stack(id).first())).or_default().push(id);
        }
    }
    for mut sites in groups.into_values() {
        sites.sort_by_key(|&id| Reverse(held(id).bytes));
        let held: Amount = sites.iter().map(|&id| held(id)).sum();
        if held.bytes >= MINOR_BYTES_GAINED {
            gathered.findings.push(Finding { held, ..finding(view, Class::Plateau, sites) });
        }
    }
}

pub fn misuses(view: &View, gathered: &mut Gathered) {
    for misuse in &view.process.misuses {
        let details = MisuseDetails {
            kind: misuse.kind,
            count: misuse.count,
            created: misuse.created.clone(),
            other: misuse.other.clone(),
        };
        gathered
            .findings
            .push(Finding { misuse: Some(details), ..blank(view, Class::Misuse, misuse.resource, &misuse.stack) });
    }
}

pub fn unreleased(view: &View, gathered: &mut Gathered) {
    let mut groups = BTreeMap::<_, Vec<SiteId>>::new();
    for (id, site) in view.sites().filter(|(id, site)| site.left().objects > 0 && !gathered.explained.contains(id)) {
        if is_programs(view, id) && !super::python::is_arena(view, id) {
            let function = view.own_stack(id).first().map(|&frame| &view.stacks.frame(frame).function);
            groups.entry((site.resource, Some(view.stacks.owner(view.blame(id))), function)).or_default().push(id);
        } else if view.blame(id).in_driver && site.resource.is_host_memory() {
            groups.entry((site.resource, None, None)).or_default().push(id);
        }
    }
    let left = |sites: &[SiteId]| sites.iter().map(|&id| view.site(id).estimate(view.site(id).left())).sum::<Amount>();
    let mut groups: Vec<_> = groups.into_iter().collect();
    groups.sort_by_cached_key(|((resource, ..), sites)| (resource.is_host(), Reverse(left(sites).bytes)));
    let mut small = BTreeMap::<(Resource, _), Vec<SiteId>>::new();
    for ((resource, owner, _), sites) in groups.split_off(groups.len().min(MAX_UNRELEASED)) {
        small.entry((resource, owner)).or_default().extend(sites);
    }
    for mut sites in groups.into_iter().map(|(_, sites)| sites).chain(small.into_values()) {
        sites.sort_by_key(|&id| Reverse(view.site(id).left().bytes));
        gathered.findings.push(Finding { held: left(&sites), ..finding(view, Class::Unreleased, sites) });
    }
}
