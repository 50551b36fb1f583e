//! Groups the leaking sites by cause, and folds under each what it keeps alive.

use super::{Rising, evidence, grown, is_programs, recursion, take_groups};
use crate::growth::{self, Floor, Grid, Growth, Shape};
use crate::{Class, Finding, Owner, Rate, Role, View, blame};
use leakline_recording::{Amount, FrameId, Keeper, Resource, SiteId};
use std::collections::BTreeSet;

/// A leak that is spread over sites needs at least this many objects.
const SCATTERED_OBJECTS: f64 = 24.0;

/// Sites with the same key are one cause.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Cause<'a> {
    resource: Resource,
    owner: Owner,
    functions: Vec<(Option<u32>, Option<&'a str>, u64)>,
}

/// In the program, a cause is one function under one chain of callers. In a library or a driver, it is one entry
/// point under one chain of callers. Lines are left out, since compilers copy them and one fault spans several. So
/// are the callers of a callback, which a driver runs on whichever thread comes first.
pub fn cause<'a>(view: &View<'a>, id: SiteId) -> Cause<'a> {
    let (site, blame, stacks) = (view.site(id), view.blame(id), &view.stacks);
    let owner = stacks.owner(blame);
    let own = view.own_stack(id);
    let own = &own[..stacks.callback_depth(own).unwrap_or(own.len())];
    let from = match owner.role {
        Role::Driver => {
            &site.stack[site.stack.iter().position(|&frame| stacks.is_api(frame)).unwrap_or(site.stack.len())..]
        }
        // Each device object is a fault of its own, and has its own line.
        _ if !site.resource.is_host() => own,
        Role::Program => own,
        Role::Library => {
            let module = own.first().map(|&frame| stacks.owner_name(frame));
            &own[own.iter().rposition(|&frame| Some(stacks.owner_name(frame)) == module).unwrap_or(0)..]
        }
    };
    let name = |(depth, &frame): (usize, &FrameId)| {
        let frame = stacks.frame(frame);
        let place = match frame.line {
            _ if depth == 0 && site.resource.is_host() && frame.function.is_some() => 0,
            Some(line) => line.into(),
            None => frame.offset,
        };
        (frame.module, frame.function.as_deref(), place)
    };
    let (mut functions, mut seen) = (Vec::new(), rustc_hash::FxHashSet::default());
    // Recursion adds nothing.
    for function in
        from.iter().enumerate().filter(|&(depth, &frame)| depth == 0 || !stacks.is_plumbing(frame)).map(name)
    {
        if seen.insert(function.1.ok_or(function)) {
            functions.push(function);
        }
    }
    Cause { resource: site.resource, owner, functions }
}

/// Calls off leaks that something else explains.
pub fn acquit(view: &View, grid: &Grid, rising: &mut Rising) {
    let same_function = |a: SiteId, b: SiteId| {
        let function = |id| view.own_stack(id).first().map(|&frame| &view.stacks.frame(frame).function);
        function(a).is_some_and(|name| name.is_some() && Some(name) == function(b))
    };
    // The table of a cache doubles too, and the cache's entries tell that it has stopped.
    let bounded: Vec<SiteId> = rising
        .iter()
        .filter(|(_, growth)| {
            matches!(growth.shape, Shape::Stopped | Shape::Slowing | Shape::Filling)
                && growth.floor.objects.growth() >= 8.0
        })
        .map(|(&id, _)| id)
        .collect();
    for (&id, growth) in rising.iter_mut().filter(|(_, growth)| growth.shape == Shape::Doubling) {
        if bounded.iter().any(|&entries| same_function(id, entries)) {
            stop(growth);
        }
    }

    // Memory that takes the place of the same amount from other sites, as in a cache that was filled beforehand.
    let steps = [grid.len() / 10, grid.len() * 11 / 20, grid.len() - 1];
    let kinds: BTreeSet<_> =
        rising.iter().filter(|(_, growth)| growth.leaks()).map(|(&id, _)| kind(view, id)).collect();
    for wanted in kinds {
        let change = |id: SiteId, from: usize, to: usize| {
            grid.level(view.site(id), steps[to]) - grid.level(view.site(id), steps[from])
        };
        let is_leak = |id: &SiteId| rising.get(id).is_some_and(Growth::leaks);
        let (leaking, others): (Vec<_>, Vec<_>) =
            view.sites().map(|(id, _)| id).filter(|&id| kind(view, id) == wanted).partition(is_leak);
        let is_replaced = |half: usize| {
            let gained: Amount = leaking.iter().map(|&id| change(id, half, half + 1)).sum();
            let lost: Amount = others.iter().map(|&id| change(id, half + 1, half)).sum();
            let matches = |gained: u64, lost: u64| (0.7 * gained as f64..=2.0 * gained as f64).contains(&(lost as f64));
            gained.objects > 0 && matches(gained.objects, lost.objects) && matches(gained.bytes, lost.bytes)
        };
        if is_replaced(0) && is_replaced(1) {
            leaking.iter().for_each(|id| rising.get_mut(id).into_iter().for_each(stop));
        }
    }
}

fn kind(view: &View, id: SiteId) -> (Resource, bool, bool) {
    (view.site(id).resource, view.blame(id).in_driver, view.site(id).keeper == Keeper::Program)
}

pub fn stop(growth: &mut Growth) {
    (growth.shape, growth.rate) = (Shape::Explained, Default::default());
}

/// Judges a line of a callback as a whole, since chance decides how its calls are split between the driver's routes.
fn join_callback_routes(view: &View, grid: &Grid, rising: &mut Rising) {
    let line = |id: SiteId, growth: &Growth| {
        let own = view.own_stack(id);
        let depth = view.stacks.callback_depth(own).filter(|_| is_open(view, id, growth))?;
        Some((view.site(id).resource, &own[..depth]))
    };
    for mut sites in take_groups(rising, line) {
        let floor = Floor::sum(sites.iter().map(|(_, growth)| &growth.floor));
        let sum = growth::judge(floor, grid, evidence(view, sites[0].0));
        if sites.len() > 1 && sum.shape == Shape::Steady && !sum.eases {
            let part = |own: f64, all: f64| if all > 0.0 { own / all } else { 0.0 };
            for (_, growth) in &mut sites {
                let bytes = sum.rate.bytes * part(growth.floor.bytes.growth(), sum.floor.bytes.growth());
                let objects = sum.rate.objects * part(growth.floor.objects.growth(), sum.floor.objects.growth());
                (growth.shape, growth.eases, growth.rate) = (Shape::Steady, false, Rate { bytes, objects });
            }
        }
        rising.extend(sites);
    }
}

/// Whether a site's growth is the program's, in its repeating work, and has no other explanation.
fn is_open(view: &View, id: SiteId, growth: &Growth) -> bool {
    is_programs(view, id)
        && !view.blame(id).at_start_or_end
        && growth.floor.main().swing == 0.0
        && !matches!(growth.shape, Shape::Explained | Shape::Garbage)
}

/// The leaks of the program and its libraries.
pub fn of_program(view: &View, grid: &Grid, rising: &mut Rising) -> Vec<Finding> {
    join_callback_routes(view, grid, rising);
    // A leak that is spread over many stacks is one leak, though there was room for some of them.
    let leaks = |id: SiteId, growth: &Growth| growth.leaks() && is_programs(view, id);
    let leaking: BTreeSet<SiteId> =
        rising.iter().filter(|&(&id, growth)| leaks(id, growth)).map(|(&id, _)| id).collect();
    let groups = take_groups(rising, |id, growth| match view.site(id).beside.filter(|fold| leaking.contains(fold)) {
        Some(fold) if leaking.contains(&id) || is_open(view, id, growth) => Some(cause(view, fold)),
        _ => leaking.contains(&id).then(|| cause(view, id)),
    });
    let mut found = recursion::leaks(view, grid, groups);
    found.extend(scattered(view, grid, rising));
    for finding in &mut found {
        finding.retains = finding.sites.iter().flat_map(|&id| blame::unbalanced(view.site(id))).collect();
        finding.retains.dedup();
        // Whoever made the object gave their reference back.
        if let Some(retain) = finding.retains.first() {
            finding.owner = view.stacks.owner_of(retain);
        }
    }
    fold_kept(view, rising, &mut found);
    super::python::reassign(view, &mut found);
    drop_pool_capacity(view, &mut found);
    found
}

/// One line that leaks under so many callers that none of them shows it.
fn scattered(view: &View, grid: &Grid, rising: &mut Rising) -> Vec<Finding> {
    let line = |id: SiteId, growth: &Growth| {
        Some((view.site(id).resource, *view.own_stack(id).first().filter(|_| is_open(view, id, growth))?))
    };
    let mut found = Vec::new();
    for sites in take_groups(rising, line) {
        let floor = Floor::sum(sites.iter().map(|(_, growth)| &growth.floor));
        let enough = sites.len() > 1 && floor.objects.growth() >= SCATTERED_OBJECTS;
        match enough.then(|| growth::judge(floor, grid, evidence(view, sites[0].0))) {
            Some(sum) if sum.leaks() && !sum.eases => {
                let rate = Rate { objects: sum.rate.objects * view.site(sites[0].0).weight(), ..sum.rate };
                found.push(Finding { rate, slowing: false, ..grown(view, grid, Class::Leak, sites) })
            }
            _ => rising.extend(sites),
        }
    }
    found
}

/// A pool that leaks blocks has to take more memory to hand out. That is the same leak.
fn drop_pool_capacity(view: &View, found: &mut Vec<Finding>) {
    let blocks: Vec<SiteId> =
        found.iter().filter(|leak| leak.resource == Resource::Pool).flat_map(|leak| leak.sites.clone()).collect();
    let function = |&frame: &FrameId| &view.stacks.frame(frame).function;
    let refills = |id: SiteId, block: SiteId| {
        // The pool's function comes first, then its callers.
        let stack = view.own_stack(block);
        let (Some(pool), callers) = (stack.first(), stack.get(1..).unwrap_or_default()) else { return false };
        view.own_stack(id).strip_suffix(callers).is_some_and(|inner| inner.last().map(function) == Some(function(pool)))
    };
    found.retain(|leak| leak.resource == Resource::Pool || !blocks.iter().any(|&block| refills(leak.sites[0], block)));
}

/// Released objects that live on for a leaked one are part of that leak, however long the chain.
fn fold_kept(view: &View, rising: &mut Rising, found: &mut [Finding]) {
    for finding in found.iter_mut().filter(|finding| !finding.resource.is_host()) {
        let mut keepers = finding.sites.clone();
        while let Some(keeper) = keepers.pop() {
            let is_kept =
                |id, growth: &Growth| (view.site(id).keeper == Keeper::Object(keeper) && growth.leaks()).then_some(());
            for (id, growth) in take_groups(rising, is_kept).into_iter().flatten() {
                let site = view.site(id);
                keepers.extend(site.origin);
                if site.resource == finding.resource {
                    finding.rate.bytes += growth.rate.bytes;
                    finding.held.bytes = finding.held.bytes.saturating_add(site.peak.bytes);
                }
                finding.keep(site.resource, growth.rate);
            }
        }
    }
}

/// The driver's own leaks: what still grows inside it when nothing that the program holds explains it.
pub fn of_driver(view: &View, grid: &Grid, rising: &mut Rising) -> Vec<Finding> {
    let groups =
        take_groups(rising, |id, growth| (growth.leaks() && view.blame(id).in_driver).then(|| cause(view, id)));
    groups.into_iter().map(|sites| grown(view, grid, Class::Leak, sites)).collect()
}
