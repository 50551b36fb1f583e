//! The findings that need no folding: plateaus, misuse and what is merely unreleased.

use super::leaks::cause;
use super::{Causes, Rising, Undecided, blank, finding, grown, is_programs, take_groups};
use crate::growth::{Grid, Growth, Shape};
use crate::loops::Loop;
use crate::{Class, Consequence, Finding, MisuseDetails, Role, View};
use leakline_recording::{Amount, Keeper, Resource, SiteId};
use std::cmp::Reverse;
use std::collections::BTreeMap;

const GIB: u64 = 1 << 30;
/// Less growth of host memory than this puts no verdict in doubt.
const MATERIAL_BYTES: f64 = 65_536.0;
/// Past this many findings of unreleased memory, the rest are summed for each owner.
const MAX_UNRELEASED: usize = 200;

pub fn add_leak(view: &View, of: &Loop, mut finding: Finding, causes: &mut Causes) {
    let was_freed = finding.sites.iter().all(|&id| view.site(id).left() == Amount::default());
    if of.only_fills && was_freed && finding.resource.is_host() && finding.held.bytes < 256 << 10 {
        return causes.add(Finding { class: Class::Plateau, ..finding }, Some(Undecided::BuiltAndFreed));
    }
    let device = view.process.devices.iter().map(|device| device.bytes).filter(|&bytes| bytes > 0).min();
    finding.consequence = match device {
        Some(bytes) if finding.resource.is_device_memory() && finding.rate.bytes > 0.0 => {
            Some(Consequence { bytes, passes: bytes as f64 / finding.rate.bytes, fills_device: true })
        }
        _ if finding.cost() > 0.0 => {
            Some(Consequence { bytes: GIB, passes: GIB as f64 / finding.cost(), fills_device: false })
        }
        _ => None,
    };
    causes.findings.push(finding);
}

pub fn plateaus(view: &View, grid: &Grid, rising: &mut Rising, causes: &mut Causes) {
    // What is made in the first passes only is start-up.
    let rose = |id: SiteId, growth: &Growth| {
        let late = growth.floor.main().values.get(1).is_some_and(|&first| first < growth.floor.main().last());
        growth.shape > Shape::Noise && late && view.site(id).keeper == Keeper::Program
    };
    let key = |id: SiteId, growth: &Growth| {
        rose(id, growth).then(|| if is_programs(view, id) { Ok(cause(view, id)) } else { Err(view.site(id).resource) })
    };
    for sites in take_groups(rising, key) {
        let matters = |shape: Shape| {
            let those = || sites.iter().filter(|(_, growth)| growth.shape == shape);
            let bytes: f64 = those().map(|(_, growth)| growth.floor.bytes.growth()).sum();
            bytes >= MATERIAL_BYTES || those().any(|&(id, _)| !view.site(id).resource.is_host())
        };
        // However small, a block on each of a few passes is what a leak looks like in too short a run.
        let keeps_all = |(id, growth): &(SiteId, Growth)| {
            let site = view.site(*id);
            growth.shape == Shape::TooFewSteps
                && view.stacks.owner(view.blame(*id)).role == Role::Program
                && site.peak.objects == site.hits()
        };
        let too_few = (matters(Shape::TooFewSteps) || sites.iter().any(keeps_all)).then_some(Undecided::TooFewSteps);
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
    let left = |sites: &[SiteId]| sites.iter().map(|&id| view.site(id).left()).sum::<Amount>();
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
