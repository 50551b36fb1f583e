//! The findings that need no folding: plateaus, misuse and what is merely unreleased.

use super::leaks::cause;
use super::{Causes, Rising, Undecided, blank, evidence, finding, grown, is_programs, take_groups};
use crate::growth::{Evidence, Grid, Growth, Shape};
use crate::loops::Loop;
use crate::{Class, Consequence, Finding, MIN_PASSES, MisuseDetails, Role, View};
use leakline_recording::{Amount, Keeper, Resource, Site, SiteId};
use std::cmp::Reverse;
use std::collections::BTreeMap;

const GIB: u64 = 1 << 30;
/// Less growth of host memory than this puts no verdict in doubt.
const MATERIAL_BYTES: f64 = 65_536.0;
/// Past this many findings of unreleased memory, the rest are summed for each owner.
const MAX_UNRELEASED: usize = 200;

pub fn add_leak(view: &View, of: &Loop, mut finding: Finding, causes: &mut Causes) {
    let was_freed = finding.sites.iter().all(|&id| view.site(id).left() == Amount::default());
    if of.kept >= 0.8 && !of.launches && was_freed && finding.resource.is_host() && finding.held.bytes < 256 << 10 {
        return causes.add(Finding { class: Class::Plateau, ..finding }, Some(Undecided::BuiltAndFreed));
    }
    let device = view
        .process
        .devices
        .iter()
        .filter(|device| device.cuda == finding.device)
        .map(|device| device.bytes)
        .filter(|&bytes| bytes > 0)
        .min();
    finding.consequence = match device {
        Some(bytes) if finding.device_rate() > 0.0 => {
            Some(Consequence { bytes, passes: bytes as f64 / finding.device_rate(), fills_device: true })
        }
        _ if finding.cost() > 0.0 => {
            Some(Consequence { bytes: GIB, passes: GIB as f64 / finding.cost(), fills_device: false })
        }
        _ => None,
    };
    finding.gained = finding.held.bytes;
    finding.held_by = finding.sites.iter().find_map(|&id| view.site(id).held_by.clone());
    causes.findings.push(finding);
}

/// Whether the site keeps something from each of a few even parts of the loop, such as the epochs around its batches.
fn leaks_in_outer_loop(site: &Site, view: &View, of: &Loop) -> bool {
    let hits = site.points.iter().take(site.hits().min(MIN_PASSES) as usize).map(|point| of.pass_at(view, point.time));
    let (hits, part) = (hits.collect::<Vec<_>>(), of.passes as f64 / site.hits() as f64);
    (3..MIN_PASSES).contains(&site.hits())
        && site.peak.objects == site.hits()
        && hits.windows(2).all(|pair| (pair[1] - pair[0] - part).abs() <= 0.1 * part)
}

pub fn plateaus(view: &View, grid: &Grid, rising: &mut Rising, causes: &mut Causes) {
    for (&id, growth) in rising.iter_mut().filter(|(_, growth)| growth.shape <= Shape::Stopped) {
        if is_programs(view, id) && leaks_in_outer_loop(view.site(id), view, grid.of) {
            growth.shape = Shape::TooFewSteps;
        }
    }
    // What is made in the first passes only is start-up.
    let rose = |id: SiteId, growth: &Growth| {
        let late = growth.floor.main().values.get(1).is_some_and(|&first| first < growth.floor.main().last());
        growth.shape > Shape::Noise && late && view.site(id).keeper == Keeper::Program
    };
    let key = |id: SiteId, growth: &Growth| {
        rose(id, growth).then(|| if is_programs(view, id) { Ok(cause(view, id)) } else { Err(view.site(id).resource) })
    };
    for sites in take_groups(rising, key) {
        // However small, what the program keeps from pass after pass is what a leak looks like in too short a run.
        let keeps_all = |&(id, ref growth): &(SiteId, Growth)| {
            let is_own =
                view.stacks.owner(view.blame(id)).role == Role::Program && evidence(view, id) != Evidence::Much;
            is_own
                && view.site(id).peak.objects == view.site(id).hits()
                && (!growth.eases || growth.shape == Shape::Filling)
        };
        let matters = |shape: Shape| {
            let those = || sites.iter().filter(|(_, growth)| growth.shape == shape);
            let bytes: f64 = those().map(|(_, growth)| growth.floor.bytes.growth()).sum();
            bytes >= MATERIAL_BYTES || those().any(|site| !view.site(site.0).resource.is_host() || keeps_all(site))
        };
        let too_few = matters(Shape::TooFewSteps).then_some(Undecided::TooFewSteps);
        let doubt = too_few.or(matters(Shape::Filling).then_some(Undecided::StillFilling));
        causes.add(grown(view, grid, Class::Plateau, sites), doubt);
    }
}

pub fn misuses(view: &View, causes: &mut Causes) {
    for misuse in &view.process.misuses {
        let details = MisuseDetails {
            kind: misuse.kind,
            count: misuse.count,
            created: misuse.created.clone(),
            other: misuse.other.clone(),
        };
        causes
            .findings
            .push(Finding { misuse: Some(details), ..blank(view, Class::Misuse, misuse.resource, &misuse.stack) });
    }
}

pub fn unreleased(view: &View, causes: &mut Causes) {
    let mut groups = BTreeMap::<_, Vec<SiteId>>::new();
    for (id, site) in view.sites().filter(|(id, site)| site.left().objects > 0 && !causes.explained.contains(id)) {
        if is_programs(view, id) {
            let function = view.own_stack(id).first().map(|&frame| &view.stacks.frame(frame).function);
            groups.entry((site.resource, Some(view.stacks.owner(view.blame(id))), function)).or_default().push(id);
        } else if view.blame(id).in_driver && site.resource.is_host() {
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
        causes.findings.push(Finding { held: left(&sites), ..finding(view, Class::Unreleased, sites) });
    }
}
