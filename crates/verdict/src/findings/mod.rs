//! From the growth of sites to findings.
//!
//! In each loop, the growth that has an innocent explanation is set aside first. The leaks that remain are grouped,
//! with what they keep alive, and each is then [`weigh`]ed against the standing of its loop.

mod backlog;
mod bounded;
mod capacity;
mod driver;
mod failure;
mod holders;
mod kept;
mod leaks;
mod older;
mod outside;
mod parts;
mod python;
mod recursion;
mod rest;
mod weigh;
mod workers;

pub use failure::failure;
pub use python::is_object;

use crate::growth::{self, Evidence, Floor, Growth, Rising, Trend};
use crate::loops::{Loop, Standing};
use crate::notes::folded_stacks;
use crate::{Class, Finding, MINOR_BYTES_GAINED, Rate, Undecided, View};
use leakline_model::Trait;
use leakline_recording::{Amount, Keeper, Resource, SiteId};
use rustc_hash::FxHashSet;
use std::collections::BTreeMap;

/// Sites that belong together, each with its growth.
type Group = Vec<(SiteId, Growth)>;

/// What was found in one process.
#[derive(Default)]
pub struct Gathered {
    pub findings: Vec<Finding>,
    /// Growth that can't be called a leak or a plateau yet, with the index of its finding.
    pub undecided: Vec<(usize, Undecided)>,
    /// The sites that would be leaks if nothing pointed to their objects.
    pub suspects: Vec<SiteId>,
    /// The sites that some finding accounts for.
    explained: FxHashSet<SiteId>,
}

impl Gathered {
    fn add(&mut self, finding: Finding, doubt: Option<Undecided>) {
        self.undecided.extend(doubt.map(|why| (self.findings.len(), why)));
        self.findings.push(Finding { undecided: doubt.is_some(), ..finding });
    }

    /// Takes one finding out. It must not be in doubt.
    fn take(&mut self, at: usize) -> Finding {
        self.undecided.iter_mut().for_each(|(index, _)| *index -= usize::from(*index > at));
        self.findings.remove(at)
    }

    /// Takes some findings out. None of them may be in doubt.
    fn remove(&mut self, is_unwanted: impl Fn(&Finding) -> bool) {
        for (index, _) in &mut self.undecided {
            *index -= self.findings[..*index].iter().filter(|found| is_unwanted(found)).count();
        }
        self.findings.retain(|found| !is_unwanted(found));
    }
}

/// `loops` are all those of the process, the main one first.
pub fn find(view: &View, loops: &[Loop]) -> Gathered {
    let ignored = view.sites().filter(|(_, site)| site.ignored).map(|(id, _)| id);
    let mut gathered =
        Gathered { explained: ignored.chain(capacity::capacity_sites(view)).collect(), ..Gathered::default() };
    for of in loops {
        in_loop(view, of, &mut gathered);
    }
    weigh::with_holders_of_leaks(view, &mut gathered);
    parts::fold_containers(&mut gathered);
    outside::grew_without_loop(view, loops, &mut gathered);
    backlog::outside_loops(view, &mut gathered);
    rest::misuses(view, &mut gathered);
    rest::kept_through_work(view, loops, &mut gathered);
    kept::by_piece(view, &mut gathered);
    rest::unreleased(view, &mut gathered);
    gathered
}

fn in_loop(view: &View, of: &Loop, gathered: &mut Gathered) {
    let leaking = gathered.findings.iter().filter(|found| found.class == Class::Leak).flat_map(|found| &found.sites);
    let leaking: FxHashSet<SiteId> = leaking.copied().collect();
    let mut rising = growth::in_loop(view, of);
    rising.retain(|id, _| !leaking.contains(id));
    let is_suspect = |(&id, growth): (&SiteId, &Growth)| {
        let matters = of.standing <= Standing::Brief || growth.floor.bytes.gain() >= MINOR_BYTES_GAINED as f64;
        let is_heap = view.site(id).resource == Resource::Heap && is_programs(view, id);
        (is_heap && matters && growth::recurs_late(growth)).then_some(id)
    };
    if of.standing == Standing::SetUp {
        gathered.suspects.extend(rising.iter().filter_map(is_suspect));
        rising.retain(|&id, growth| growth::is_lost(view.site(id), growth));
    }
    let all: Vec<SiteId> = rising.keys().copied().collect();

    let rising = workers::by_their_own_clocks(view, of, rising);
    let rising = workers::with_state_of_ended_threads(view, of, rising);
    let rising = python::without_garbage(view, of, rising);
    let rising = python::without_records(view, rising);
    let rising = python::without_shells_records(view, rising);
    let rising = bounded::without_tables_of_caches(view, rising);
    gathered.suspects.extend(rising.iter().filter_map(is_suspect));
    let mut rising = bounded::without_replacements(view, of, rising);

    let pool = capacity::take_capacity(view, of, &mut rising, &leaking);
    let waiting = backlog::take(view, of, &mut rising);
    let bookkeeping = capacity::take_bookkeeping(view, &mut rising, &pool);
    let mut found = leaks::of_program(view, of, &mut rising);
    found.extend(pool.lost.clone());
    if let Some(blocks) =
        found.iter_mut().find(|leak| leak.resource.has(Trait::Pooled) && leak.resource.is_device_memory())
    {
        blocks.driver_host_rate += bookkeeping;
    }
    parts::fold_parts(view, &mut found);
    capacity::link_to_containers(view, &mut found);
    let mut in_queues_and_pools = waiting.rate();
    in_queues_and_pools += pool.rate;
    let driver_host_rate = driver::explain(view, of, &mut rising, &mut found, in_queues_and_pools);
    capacity::count_overruns_as_host_memory(view, &mut found);
    parts::fold_handles(view, &mut found);
    found.extend(leaks::of_driver(view, of, &mut rising));
    let mut leaks = Vec::new();
    for leak in found {
        match weigh::leak(view, of, leak) {
            (finding, None) if finding.class == Class::Leak => leaks.push(finding),
            (finding, doubt) => gathered.add(finding, doubt),
        }
    }
    if view.process.older.is_some() {
        for (finding, doubt) in older::without_successors(view, of, std::mem::take(&mut leaks)) {
            if finding.class == Class::Leak { leaks.push(finding) } else { gathered.add(finding, doubt) }
        }
    }
    gathered.findings.extend(leaks);
    if let Some(capacity) = pool.unused.filter(|_| of.standing == Standing::Work) {
        gathered.add(capacity, Some(Undecided::PoolGrows));
    }
    backlog::report(view, of, waiting, driver_host_rate, gathered);
    rest::plateaus(view, of, &mut rising, gathered);
    gathered.explained.extend(all.into_iter().filter(|id| !rising.contains_key(id)));
}

/// Whether the program, and not a driver or another object, holds what the site made.
fn is_programs(view: &View, id: SiteId) -> bool {
    let site = view.site(id);
    site.keeper == Keeper::Program
        && site.resource.role() != leakline_model::Role::Clock
        && !view.blame(id).in_driver
        && !site.resource.is_command()
}

/// Changes the growth of each site.
fn revise(rising: Rising, mut revised: impl FnMut(SiteId, Growth) -> Growth) -> Rising {
    rising.into_iter().map(|(id, growth)| (id, revised(id, growth))).collect()
}

/// A finding about these sites, of which the first stands for all.
fn finding(view: &View, class: Class, sites: Vec<SiteId>) -> Finding {
    let first = view.site(sites[0]);
    Finding {
        owner: view.stacks.owner(view.blame(sites[0])),
        device: first.device,
        on_host: first.on_host,
        is_counted_elsewhere: !first.is_capacity && view.process.is_counted_elsewhere(first),
        names: first.names.clone(),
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
        maker: view.stacks.owner_of(stack),
        stack: stack.to_vec(),
        process: view.index,
        processes: 1,
        sites: Vec::new(),
        folded_stacks: 0,
        passes: None,
        span: None,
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
        on_host: false,
        is_counted_elsewhere: false,
        lies_in: None,
        overrun: None,
        names: Vec::new(),
        phase: None,
        undecided: false,
        is_kept: false,
        driver_host_rate: 0.0,
        keeps: Vec::new(),
        retains: Vec::new(),
        held_by: None,
        other_containers: Vec::new(),
        split_from: None,
        ties: Default::default(),
        habit: None,
        handed_to: None,
        pinned_rate: 0.0,
        consequence: None,
        pool_in_use: None,
        peak_depth: None,
        excused: None,
        misuse: None,
        spread: None,
    }
}

/// A finding about sites that grew together.
fn grown(view: &View, of: &Loop, class: Class, mut sites: Group) -> Finding {
    sites.sort_by(|(_, a), (_, b)| b.floor.main().gain().total_cmp(&a.floor.main().gain()));
    let floor = Floor::sum(sites.iter().map(|(_, growth)| &growth.floor));
    let (mut rate, mut variance) = (Rate::default(), 0.0);
    for (id, growth) in &sites {
        let weight = view.site(*id).weight();
        rate += Rate { objects: growth.rate.objects * weight, ..growth.rate };
        variance += growth.rate.bytes.powi(2) * (1.0 - 1.0 / weight) / growth.floor.objects.gain().max(1.0);
    }
    // A slope is a little less sure than a sum, and passes that were counted from a sample add their own doubt.
    let error = (5.0 * variance / rate.bytes.powi(2).max(f64::MIN_POSITIVE) + of.error.powi(2)).sqrt();
    // The floor stops short of the last pass. What was never given back is known exactly, unless tear-down freed it.
    let leaked = |(id, growth): &(SiteId, Growth)| {
        let (site, floor) = (view.site(*id), growth.floor.held());
        let at_end = site.point_at(of.span.1).map_or(floor, |point| point.live);
        match growth.evidence {
            Evidence::Pages => floor,
            _ if site.left().max(floor) == site.left() => site.estimate(site.left()),
            // The last hit may have held an old block and its replacement at once.
            _ if growth.floor.objects.gain() <= 2.0 => floor.min(site.peak),
            // The last checkpoint inside the loop may be some passes before its end.
            _ if of.multiple(site).is_some() && site.all_kept().is_some() => site.estimate(site.peak),
            _ => site.estimate(at_end.max(floor)),
        }
    };
    let held = if class == Class::Leak { sites.iter().map(leaked).sum() } else { floor.held() };
    let (first, largest) = &sites[0];
    Finding {
        passes: Some(of.passes),
        span: Some(of.span),
        phase: of.phase.clone(),
        is_garbage: largest.evidence == Evidence::Garbage,
        resident: largest.evidence == Evidence::Pages,
        lost: growth::is_lost(view.site(*first), largest),
        slowing: matches!(largest.trend, Trend::Slowing | Trend::Filling),
        rate,
        error: (error > 0.0).then_some(error),
        seconds_per_pass: of.seconds(view).map(|seconds| seconds / of.passes as f64),
        held,
        // The floor starts after the first passes, and what those leaked is gained too.
        gained: (held.bytes as f64 - (floor.bytes.start - 2.0 * rate.bytes).max(0.0)).max(floor.bytes.gain()) as u64,
        floor: floor.main().drawn(),
        ..finding(view, class, sites.iter().map(|&(id, _)| id).collect())
    }
}

/// Takes the sites that `key` gives a key for out of `rising`, grouped by it.
fn take_groups<K: Ord>(rising: &mut Rising, mut key: impl FnMut(SiteId, &Growth) -> Option<K>) -> Vec<Group> {
    let mut groups = BTreeMap::<K, Vec<_>>::new();
    for (id, growth) in std::mem::take(rising) {
        match key(id, &growth) {
            Some(key) => groups.entry(key).or_default().push((id, growth)),
            None => _ = rising.insert(id, growth),
        }
    }
    groups.into_values().collect()
}
