//! Pools of device memory. What a pool takes from the driver is its capacity, and what it hands out is judged.

use super::{grown, take_groups};
use crate::constants::SLIGHT;
use crate::growth::{Curve, Growth, Rising, Trend};
use crate::loops::Loop;
use crate::{Class, Finding, Rate, View};
use leakline_model::{Role, Trait};
use leakline_recording::{FrameId, FrameKind, Keeper, Resource, SiteId};
use rustc_hash::FxHashSet;

/// Whether the site makes memory for a pool that is seen through, or maps that memory.
fn is_capacity(view: &View, id: SiteId) -> bool {
    let site = view.site(id);
    let is_mapping_of_pool = || {
        site.resource.role() == Role::Mapping
            && view.sites().any(|(_, other)| {
                other.is_capacity
                    && view.own_stack(id) == &other.stack[other.stack.len().saturating_sub(view.own_stack(id).len())..]
            })
    };
    view.site(site.origin.unwrap_or(id)).is_capacity || is_mapping_of_pool()
}

/// Whether memory that has several objects bound to it is judged like any other. An allocator takes much and seldom,
/// fills what it takes, and uses its empty blocks before it takes more.
fn is_own_leak(view: &View, of: &Loop, rising: &Rising, id: SiteId) -> bool {
    let (site, growth) = (view.site(id), &rising[&id]);
    if site.resource.role() != Role::Capacity {
        return false;
    }
    let gained = growth.floor.objects.gain();
    let bound = rising.iter().filter(|&(&other, growth)| view.site(other).bound_to == Some(id) && growth.leaks());
    let bound_bytes: f64 = bound.map(|(_, growth)| growth.rate.bytes).sum();
    let comes_in_most_passes = gained * 2.0 >= of.passes as f64;
    let is_barely_filled = bound_bytes > 0.0 && bound_bytes * SLIGHT < growth.rate.bytes;
    // One block may stand empty because it is for another kind of memory.
    let is_mostly_empty = site.empty.objects > 1 && site.empty.objects as f64 * 2.0 >= gained;
    growth.leaks() && (comes_in_most_passes || is_barely_filled) || is_mostly_empty
}

/// A pool that has given out more objects than it was made for is one whose driver sets no bound. A program that
/// replaces its pool only once that is full never does so there, and all that it loses is the driver's host memory.
pub fn count_overruns_as_host_memory(view: &View, found: &mut [Finding]) {
    for leak in found.iter_mut().filter(|leak| leak.lies_in.is_none()) {
        let Some(room) = view.site(leak.sites[0]).overrun_room else { continue };
        let bytes = std::mem::take(&mut leak.driver_host_rate);
        leak.overrun = Some((leak.resource, room));
        leak.resource = Resource::Heap;
        leak.rate.bytes = bytes;
        leak.gained = (bytes * leak.passes.unwrap_or(0) as f64) as u64;
        leak.held.bytes = leak.gained;
    }
}

/// Notes which objects leak together with what they lie in. If that is memory, they add nothing to its bytes.
pub fn link_to_containers(view: &View, found: &mut [Finding]) {
    let leaking: Vec<SiteId> = found.iter().flat_map(|leak| leak.sites.iter().copied()).collect();
    for leak in found {
        leak.lies_in = view.site(leak.sites[0]).bound_to.filter(|container| leaking.contains(container));
        leak.is_counted_elsewhere |= leak.lies_in.is_some() && leak.resource.role() == Role::Bound;
        if leak.is_counted_elsewhere {
            leak.gained = 0;
        }
    }
}

/// What became of the segments of frameworks' pools in one loop.
#[derive(Default)]
pub struct Capacity {
    /// How fast they grow.
    pub rate: Rate,
    /// Segments that keep coming though no more of the pool is in use, which fragmentation explains...
    pub unused: Option<Finding>,
    /// ...or does not.
    pub lost: Option<Finding>,
    /// The sites of the segments that grow.
    sites: Vec<SiteId>,
}

/// A pool's segments are no leak of their own, while what is in use explains them. `leaking` are the sites that other
/// loops have been found to leak at.
pub fn take_capacity(view: &View, of: &Loop, rising: &mut Rising, leaking: &FxHashSet<SiteId>) -> Capacity {
    let mut capacity = Capacity::default();
    let of_pools = rising.keys().filter(|&&id| is_capacity(view, id) && !is_own_leak(view, of, rising, id));
    let of_pools: Vec<SiteId> = of_pools.copied().collect();
    let key = |id: SiteId, _: &Growth| of_pools.contains(&id).then_some(view.site(id).resource);
    for mut sites in take_groups(rising, key) {
        let resource = view.site(sites[0].0).resource;
        let is_pinned = resource.role() == Role::Pinned;
        let is_block = |id: SiteId| {
            let kind = view.site(id).resource;
            let is_pooled = kind.has(Trait::Pooled) && (kind.role() == Role::Pinned) == is_pinned;
            kind.api() == resource.api() && (is_pooled || kind.role() == Role::Bound) && !is_capacity(view, id)
        };
        let blocks_leak = rising.iter().any(|(&id, growth)| is_block(id) && growth.leaks())
            || leaking.iter().any(|&id| is_block(id) && view.is_active(id, of.span));
        sites.iter().for_each(|(_, growth)| capacity.rate += growth.rate);
        capacity.sites.extend(sites.iter().filter(|(_, growth)| growth.trend > Trend::Stopped).map(|&(id, _)| id));
        sites.retain(|(_, growth)| growth.leaks());
        let Some((_, growth)) = sites.first().filter(|_| !blocks_leak) else { continue };
        // A pool takes a new segment when none that it has fits. If it takes more of one size than were ever in use,
        // it has lost the others, as PyTorch does those of a graph whose capture failed.
        let blocks = view.sites().filter(|&(id, _)| is_block(id) && view.is_active(id, of.span));
        let most_in_use: f64 = blocks.map(|(_, site)| site.peak.bytes as f64).sum();
        let (bytes, objects) = (&growth.floor.bytes, &growth.floor.objects);
        let mean_size = |gain: fn(&Curve) -> f64| gain(bytes) / gain(objects);
        let is_one_size = mean_size(Curve::late_gain) == mean_size(Curve::gain);
        if resource.has(Trait::Pooled) && !is_pinned && is_one_size && bytes.gain() > 2.0 * most_in_use {
            capacity.lost =
                Some(Finding { pool_in_use: Some(most_in_use as u64), ..grown(view, of, Class::Leak, sites) });
        } else if resource.is_device_memory() || is_pinned && capacity.unused.is_none() {
            let at_peak = view.process.peak.as_ref().filter(|_| !is_pinned).map(|peak| peak.bytes);
            let pool_in_use = Some(at_peak.unwrap_or(most_in_use as u64));
            capacity.unused = Some(Finding { pool_in_use, ..grown(view, of, Class::Plateau, sites) });
        }
    }
    capacity
}

/// Takes out what a framework's pool keeps on the host about its blocks and segments, if those grow.
/// Returns its bytes a pass.
///
/// A block's record is made when the pool splits a segment, which may be for any other block.
pub fn take_bookkeeping(view: &View, rising: &mut Rising, capacity: &Capacity) -> f64 {
    let native_module = |&frame: &FrameId| {
        Some(view.stacks.frame(frame)).filter(|frame| frame.kind != FrameKind::Python).and_then(|frame| frame.module)
    };
    let blocks = rising.iter().filter(|(id, growth)| view.site(**id).resource.has(Trait::Pooled) && growth.leaks());
    let mut pools: Vec<u32> = blocks
        .filter_map(|(&id, _)| view.site(id).stack.first().filter(|&&frame| view.stacks.is_plumbing(frame)))
        .filter_map(native_module)
        .collect();
    // A segment is asked for by the pool's own code, just outside the driver's API and its runtime.
    let is_runtime =
        |frame: FrameId| view.stacks.module(frame).is_none_or(|module| view.names.go_betweens.has(module.name()));
    let asking = |&id: &SiteId| {
        let mut inner = view.site(id).stack[..view.blame(id).own].iter();
        inner.find(|&&frame| !view.stacks.is_api(frame) && !is_runtime(frame)).and_then(native_module)
    };
    pools.extend(capacity.sites.iter().filter_map(asking));
    let is_record = |id: SiteId, _: &Growth| {
        let mut modules = view.site(id).stack[..view.blame(id).own].iter().filter_map(native_module);
        (view.site(id).resource.is_host_memory()
            && !view.blame(id).in_driver
            && modules.any(|module| pools.contains(&module)))
        .then_some(())
    };
    take_groups(rising, is_record).into_iter().flatten().map(|(_, growth)| growth.rate.bytes).sum()
}

/// The sites of pools' segments, which are not listed as unreleased either.
pub fn capacity_sites<'a>(view: &'a View) -> impl Iterator<Item = SiteId> + 'a {
    view.sites().filter(|(_, site)| site.is_capacity && site.keeper == Keeper::Program).map(|(id, _)| id)
}
