//! One finding for each cause.

mod backlog;
mod cuda;
mod driver;
mod failure;
mod leaks;
mod python;
mod recursion;
mod rest;
mod workers;

pub use failure::failure;

use crate::growth::{self, Evidence, Floor, Grid, Growth, Shape};
use crate::loops::Loop;
use crate::notes::folded_stacks;
use crate::{Class, Finding, Rate, Undecided, View};
use leakline_recording::{Amount, Keeper, Resource, SiteId};
use rustc_hash::FxHashSet;
use std::collections::BTreeMap;

/// What was found in one process.
#[derive(Default)]
pub struct Causes {
    pub findings: Vec<Finding>,
    /// Growth that can't be called a leak or a plateau yet, with the index of its finding.
    pub undecided: Vec<(usize, Undecided)>,
    /// The sites that some finding accounts for.
    explained: FxHashSet<SiteId>,
}

impl Causes {
    fn add(&mut self, finding: Finding, doubt: Option<Undecided>) {
        self.undecided.extend(doubt.map(|why| (self.findings.len(), why)));
        self.findings.push(Finding { undecided: doubt.is_some(), ..finding });
    }
}

/// The sites whose floor rises in one loop, and that nothing accounts for yet.
type Rising = BTreeMap<SiteId, Growth>;

pub fn find(view: &View, loops: &[Loop]) -> Causes {
    let ignored = view.sites().filter(|(_, site)| site.ignored).map(|(id, _)| id);
    let mut causes = Causes { explained: ignored.chain(cuda::capacity_sites(view)).collect(), ..Causes::default() };
    for of in loops {
        let grid = Grid::new(view, of);
        let judge = |(id, site)| Some((id, growth::judge(grid.floor(site)?, &grid, evidence(view, id))));
        let mut rising: Rising = view.sites().filter(|(_, site)| !site.ignored).filter_map(judge).collect();
        let all: Vec<SiteId> = rising.keys().copied().collect();

        python::set_garbage_aside(view, &grid, &mut rising);
        python::set_test_records_aside(view, &mut rising);
        let pool_grows = cuda::set_capacity_aside(view, &grid, &mut rising, &mut causes);
        let waiting = backlog::take(view, &grid, &mut rising);
        workers::convict(view, &grid, &mut rising);
        leaks::acquit(view, &grid, &mut rising);
        let bookkeeping = cuda::take_bookkeeping(view, &mut rising);
        let mut found = leaks::of_program(view, &grid, &mut rising);
        if let Some(blocks) = found.iter_mut().find(|leak| leak.resource == Resource::CudaMem) {
            blocks.driver_host_rate += bookkeeping;
        }
        cuda::fold_mappings(view, &mut found);
        let driver_host_rate = driver::explain(view, &grid, &mut rising, &mut found, waiting.is_rising() || pool_grows);
        cuda::fold_handles(view, &mut found);
        found.extend(leaks::of_driver(view, &grid, &mut rising));
        for finding in found {
            rest::add_leak(view, of, finding, &mut causes);
        }
        backlog::report(view, &grid, waiting, driver_host_rate, &mut causes);
        rest::plateaus(view, &grid, &mut rising, &mut causes);
        causes.explained.extend(all.into_iter().filter(|id| !rising.contains_key(id)));
    }
    backlog::outside_loops(view, &mut causes);
    rest::misuses(view, &mut causes);
    rest::unreleased(view, &mut causes);
    causes
}

fn evidence(view: &View, id: SiteId) -> Evidence {
    match view.site(id).resource.is_host() {
        false => Evidence::Little,
        true if view.blame(id).in_driver || python::is_interpreters(view, id) => Evidence::Much,
        true => Evidence::Usual,
    }
}

/// Whether the program, and not a driver or another object, holds what the site made.
fn is_programs(view: &View, id: SiteId) -> bool {
    let site = view.site(id);
    site.keeper == Keeper::Program
        && !matches!(site.resource, Resource::Call | Resource::Mark)
        && !view.blame(id).in_driver
        && site.resource != Resource::ClCommand
}

/// A finding about these sites, of which the first stands for all.
fn finding(view: &View, class: Class, sites: Vec<SiteId>) -> Finding {
    let first = view.site(sites[0]);
    Finding {
        owner: view.stacks.owner(view.blame(sites[0])),
        device: first.device,
        folded_stacks: folded_stacks(sites.iter().map(|&id| view.site(id))),
        sites,
        ..blank(view, class, first.resource, &first.stack)
    }
}

fn blank(view: &View, class: Class, resource: Resource, stack: &[leakline_recording::FrameId]) -> Finding {
    Finding {
        id: String::new(),
        class,
        resource,
        owner: view.stacks.owner_of(stack),
        stack: stack.to_vec(),
        process: view.index,
        processes: 1,
        sites: Vec::new(),
        folded_stacks: 0,
        passes: None,
        rate: Rate::default(),
        error: None,
        seconds_per_pass: None,
        held: Amount::default(),
        gained: 0,
        resident: false,
        lost: false,
        severity: None,
        floor: Vec::new(),
        slowing: false,
        is_garbage: false,
        is_handle: false,
        device: None,
        phase: None,
        undecided: false,
        driver_host_rate: 0.0,
        keeps: Vec::new(),
        retains: Vec::new(),
        held_by: None,
        consequence: None,
        peak_depth: None,
        excused: None,
        misuse: None,
        spread: None,
    }
}

/// A finding about sites that grew together.
fn grown(view: &View, grid: &Grid, class: Class, mut sites: Vec<(SiteId, Growth)>) -> Finding {
    sites.sort_by(|(_, a), (_, b)| b.floor.main().growth().total_cmp(&a.floor.main().growth()));
    let floor = Floor::sum(sites.iter().map(|(_, growth)| &growth.floor));
    let (mut rate, mut variance) = (Rate::default(), 0.0);
    for (id, growth) in &sites {
        let weight = view.site(*id).weight();
        rate += Rate { objects: growth.rate.objects * weight, ..growth.rate };
        variance += growth.rate.bytes.powi(2) * (1.0 - 1.0 / weight) / growth.floor.objects.growth().max(1.0);
    }
    // A slope is a little less sure than a sum, and passes that were counted from a sample add their own doubt.
    let error = (5.0 * variance / rate.bytes.powi(2).max(f64::MIN_POSITIVE) + grid.of.error.powi(2)).sqrt();
    let largest = &sites[0].1;
    let slowing = largest.eases && largest.shape >= Shape::TooFewSteps
        || matches!(largest.shape, Shape::Slowing | Shape::Filling);
    let is_garbage = largest.shape == Shape::Garbage;
    let ids: Vec<SiteId> = sites.iter().map(|&(id, _)| id).collect();
    // The floor stops short of the last pass. What was never given back is known exactly, unless tear-down freed it.
    let leaked = |(id, growth): &(SiteId, Growth)| {
        let (site, floor) = (view.site(*id), growth.floor.held());
        let at_end = site.points.iter().rfind(|point| point.time <= grid.of.span.1).map_or(floor, |point| point.live);
        site.estimate(if site.left().max(floor) == site.left() { site.left() } else { at_end })
    };
    let left: Amount = sites.iter().map(leaked).sum();
    let held = if class == Class::Leak { left } else { floor.held() };
    Finding {
        passes: Some(grid.of.passes),
        phase: grid.of.phase.clone(),
        is_garbage,
        rate,
        error: (error > 0.0).then_some(error),
        seconds_per_pass: grid.of.seconds(view).map(|seconds| seconds / grid.of.passes as f64),
        held,
        gained: held.bytes,
        floor: floor.main().values.clone(),
        slowing,
        ..finding(view, class, ids)
    }
}

/// Takes the sites that `key` gives a key for out of `rising`, grouped by it.
fn take_groups<K: Ord>(
    rising: &mut Rising,
    mut key: impl FnMut(SiteId, &Growth) -> Option<K>,
) -> Vec<Vec<(SiteId, Growth)>> {
    let mut groups = BTreeMap::<K, Vec<_>>::new();
    for (id, growth) in std::mem::take(rising) {
        match key(id, &growth) {
            Some(key) => groups.entry(key).or_default().push((id, growth)),
            None => _ = rising.insert(id, growth),
        }
    }
    groups.into_values().collect()
}
