//! Groups the leaking sites by their source, and folds under each what it keeps alive.

use super::{Group, grown, holders, is_programs, recursion, take_groups};
use crate::growth::{self, Evidence, Floor, Growth, Rising, Trend};
use crate::loops::Loop;
use crate::{Class, Finding, Owner, Rate, Role, View, blame};
use leakline_recording::{FrameId, Keeper, Resource, SiteId};
use std::collections::{BTreeMap, BTreeSet};

/// A site with this many rises has a pace of its own, and is not pooled with the others of its line.
const OWN_PACE_RISES: usize = 24;

/// Sites with the same key are one finding.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Source<'a> {
    resource: Resource,
    owner: Owner,
    functions: Vec<(Option<u32>, Option<&'a str>, u64)>,
}

/// In the program, a source is one function under one chain of callers. In a library or a driver, it is one entry
/// point under one chain of callers. Lines are left out, since compilers copy them and one fault spans several. So
/// are the callers of a callback, which a driver runs on whichever thread comes first.
pub fn source<'a>(view: &View<'a>, id: SiteId) -> Source<'a> {
    let (site, blame, stacks) = (view.site(id), view.blame(id), &view.stacks);
    let owner = stacks.owner(blame);
    let own = view.own_stack(id);
    let own = &own[..stacks.callback_depth(own).unwrap_or(own.len())];
    let from = match owner.role {
        Role::Driver => {
            &site.stack[site.stack.iter().position(|&frame| stacks.is_api(frame)).unwrap_or(site.stack.len())..]
        }
        // Each device object is a fault of its own, and has its own line.
        _ if !site.resource.is_host_memory() => own,
        Role::Program => own,
        Role::Library => {
            let module = own.first().map(|&frame| stacks.owner_name(frame));
            &own[own.iter().rposition(|&frame| Some(stacks.owner_name(frame)) == module).unwrap_or(0)..]
        }
    };
    let name = |(depth, &frame): (usize, &FrameId)| {
        let frame = stacks.frame(frame);
        let place = match frame.line {
            _ if depth == 0 && site.resource.is_host_memory() && frame.function.is_some() => 0,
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
    Source { resource: site.resource, owner, functions }
}

/// Whether a site's growth is the program's, in its repeating work, and has no other explanation.
fn is_open(view: &View, id: SiteId, growth: &Growth) -> bool {
    is_programs(view, id)
        && !view.blame(id).at_start_or_end
        && growth.floor.main().swing == 0.0
        && growth.evidence == Evidence::Floor
}

/// Puts the test to the sum of the sites with one key. Returns the groups that leak as a whole, each site with its
/// share of the rate, and leaves the others.
fn pooled<K: Ord>(of: &Loop, rising: &mut Rising, key: impl FnMut(SiteId, &Growth) -> Option<K>) -> Vec<Group> {
    let mut groups = take_groups(rising, key);
    let gain = |sites: &[(SiteId, Growth)]| sites.iter().map(|(_, growth)| growth.floor.bytes.gain()).sum::<f64>();
    groups.sort_by(|a, b| gain(b).total_cmp(&gain(a)));
    let mut leaking = Vec::new();
    for (rank, mut sites) in (1..).zip(groups) {
        let sum = (sites.len() > 1).then(|| Floor::sum(sites.iter().map(|(_, growth)| &growth.floor)));
        let Some(sum) = sum.map(|floor| growth::judge(floor, of.proof(rank))).filter(Growth::leaks) else {
            rising.extend(sites);
            continue;
        };
        let part = |own: f64, all: f64| if all > 0.0 { own / all } else { 0.0 };
        for (_, growth) in &mut sites {
            let bytes = sum.rate.bytes * part(growth.floor.bytes.gain(), sum.floor.bytes.gain());
            let objects = sum.rate.objects * part(growth.floor.objects.gain(), sum.floor.objects.gain());
            (growth.trend, growth.rate) = (Trend::Steady, Rate { bytes, objects });
        }
        leaking.push(sites);
    }
    leaking
}

/// The leaks of the program and its libraries.
pub fn of_program(view: &View, of: &Loop, rising: &mut Rising) -> Vec<Finding> {
    // Chance decides how a callback's calls are split between the driver's routes, so its line is judged as a whole.
    let callback = |id: SiteId, growth: &Growth| {
        let own = view.own_stack(id);
        let depth = view.stacks.callback_depth(own).filter(|_| is_open(view, id, growth))?;
        Some((view.site(id).resource, &own[..depth]))
    };
    let callbacks = pooled(of, rising, callback);
    rising.extend(callbacks.into_iter().flatten());
    // A leak that is spread over many stacks is one leak, though there was room for some of them.
    let leaks = |id: SiteId, growth: &Growth| growth.leaks() && is_programs(view, id);
    let leaking: BTreeSet<SiteId> =
        rising.iter().filter(|&(&id, growth)| leaks(id, growth)).map(|(&id, _)| id).collect();
    let is_beside_leak = |id: SiteId| view.site(id).beside.is_some_and(|fold| leaking.contains(&fold));
    // A line that leaks under so many callers that none of them has a pace of its own is judged as a whole too.
    let seldom_hit = |id: SiteId, growth: &Growth| {
        let is_seldom = growth.floor.main().rises.len() < OWN_PACE_RISES && is_open(view, id, growth);
        let is_alone = growth.leaks() && growth.floor.main().rises.len() as u64 * 2 >= of.passes;
        Some((
            view.site(id).resource,
            *view.own_stack(id).first().filter(|_| is_seldom && !is_alone && !is_beside_leak(id))?,
        ))
    };
    let scattered = pooled(of, rising, seldom_hit);
    let groups = take_groups(rising, |id, growth| match view.site(id).beside.filter(|fold| leaking.contains(fold)) {
        Some(fold) if leaking.contains(&id) || is_open(view, id, growth) => Some(source(view, fold)),
        _ => leaking.contains(&id).then(|| source(view, id)),
    });
    let parts: Vec<_> = groups.into_iter().map(|group| holders::apart(view, group)).collect();
    let split_from: BTreeMap<SiteId, SiteId> =
        parts.iter().flat_map(|parts| parts[1..].iter().map(|part| (part[0].0, parts[0][0].0))).collect();
    let mut found = recursion::leaks(view, of, parts.into_iter().flatten().collect());
    found.extend(scattered.into_iter().map(|sites| grown(view, of, Class::Leak, sites)));
    for finding in &mut found {
        finding.split_from = split_from.get(&finding.sites[0]).copied();
        finding.retains = finding.sites.iter().flat_map(|&id| blame::unbalanced(view.site(id))).collect();
        finding.retains.dedup();
        // Whoever made the object gave their reference back.
        if let Some(retain) = finding.retains.first() {
            finding.owner = view.stacks.owner_of(retain);
        }
    }
    fold_kept(view, rising, &mut found);
    fold_streams(view, &mut found);
    fold_thread_tables(view, &mut found);
    super::python::reassign(view, &mut found);
    drop_pool_capacity(view, &mut found);
    found
}

/// A stream from `fopen` is a block and a descriptor, and is one leak. So are a handle and the library's record of it.
fn fold_streams(view: &View, found: &mut Vec<Finding>) {
    let call = |leak: &Finding| {
        let own = view.own_stack(leak.sites[0]);
        own.first().filter(|&&frame| !view.stacks.is_python(frame)).map(|_| own)
    };
    for mut descriptors in found
        .extract_if(.., |leak| matches!(leak.resource, Resource::Descriptor | Resource::Handle))
        .collect::<Vec<_>>()
    {
        let is_stream = |leak: &&mut Finding| leak.resource == Resource::Heap && call(leak) == call(&descriptors);
        match found.iter_mut().find(is_stream).filter(|_| call(&descriptors).is_some()) {
            Some(records) if descriptors.resource == Resource::Handle => {
                descriptors.keep(Resource::Heap, records.rate);
                *records = descriptors;
            }
            Some(streams) => streams.keep(descriptors.resource, descriptors.rate),
            None => found.push(descriptors),
        }
    }
}

/// The loader gives each new stack a table of thread-locals. A leaked thread may get a used stack, and leave the next
/// thread to pay, so all those tables belong to the leak of threads. So does what libraries set up for a new thread.
fn fold_thread_tables(view: &View, found: &mut Vec<Finding>) {
    if found.iter().all(|leak| leak.resource != Resource::Thread) {
        return;
    }
    let is_table = |leak: &mut Finding| {
        let module = leak.stack.first().and_then(|&frame| view.stacks.module(frame));
        let is_of_loader = module.is_some_and(|module| view.names.dynamic_loaders.has(module.name()));
        let mut functions = leak.stack.iter().filter_map(|&frame| view.stacks.frame(frame).function.as_deref());
        leak.resource == Resource::Heap && (is_of_loader || functions.any(|name| view.names.thread_starters.has(name)))
    };
    let tables: Vec<Finding> = found.extract_if(.., is_table).collect();
    if let Some(threads) = found.iter_mut().find(|leak| leak.resource == Resource::Thread) {
        tables.into_iter().for_each(|table| threads.keep(Resource::Heap, table.rate));
    }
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
    for finding in found.iter_mut().filter(|finding| finding.resource.is_device_object()) {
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
pub fn of_driver(view: &View, of: &Loop, rising: &mut Rising) -> Vec<Finding> {
    let groups =
        take_groups(rising, |id, growth| (growth.leaks() && view.blame(id).in_driver).then(|| source(view, id)));
    groups.into_iter().map(|sites| grown(view, of, Class::Leak, sites)).collect()
}
