//! What is different on CUDA: pools that hold capacity, and libraries whose handles hold many things.

use super::{grown, take_groups};
use crate::growth::{Curve, Growth, Rising, Trend};
use crate::loops::Loop;
use crate::{Class, Finding, Rate, View};
use leakline_recording::{FrameId, FrameKind, Keeper, Resource, SiteId};

/// Whether the site makes memory for a pool that is seen through, or maps that memory.
fn is_capacity(view: &View, id: SiteId) -> bool {
    let site = view.site(id);
    let is_mapping_of_pool = || {
        site.resource == Resource::CudaMapping
            && view.sites().any(|(_, other)| {
                other.is_capacity
                    && view.own_stack(id) == &other.stack[other.stack.len().saturating_sub(view.own_stack(id).len())..]
            })
    };
    view.site(site.origin.unwrap_or(id)).is_capacity || is_mapping_of_pool()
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

/// A pool's segments are no leak of their own, while what is in use explains them.
pub fn take_capacity(view: &View, of: &Loop, rising: &mut Rising) -> Capacity {
    let mut capacity = Capacity::default();
    for mut sites in take_groups(rising, |id, _| is_capacity(view, id).then_some(view.site(id).resource)) {
        let is_pinned = view.site(sites[0].0).resource == Resource::CudaPinned;
        let of_blocks = if is_pinned { Resource::CudaPinned } else { Resource::CudaMem };
        let is_block = |id: SiteId| view.site(id).resource == of_blocks && !is_capacity(view, id);
        let blocks_leak = rising.iter().any(|(&id, growth)| is_block(id) && growth.leaks());
        sites.iter().for_each(|(_, growth)| capacity.rate += growth.rate);
        capacity.sites.extend(sites.iter().filter(|(_, growth)| growth.trend > Trend::Stopped).map(|&(id, _)| id));
        sites.retain(|(_, growth)| growth.leaks());
        let Some((first, growth)) = sites.first().filter(|_| !blocks_leak) else { continue };
        // A pool takes a new segment when none that it has fits. If it takes more of one size than were ever in use,
        // it has lost the others, as PyTorch does those of a graph whose capture failed.
        let blocks = view.sites().filter(|&(id, _)| is_block(id) && view.is_active(id, of.span));
        let most_in_use: f64 = blocks.map(|(_, site)| site.peak.bytes as f64).sum();
        let (bytes, objects) = (&growth.floor.bytes, &growth.floor.objects);
        let mean_size = |gain: fn(&Curve) -> f64| gain(bytes) / gain(objects);
        let is_one_size = mean_size(Curve::late_gain) == mean_size(Curve::gain);
        let resource = view.site(*first).resource;
        if resource == Resource::CudaMem && is_one_size && bytes.gain() > 2.0 * most_in_use {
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
    let blocks = rising.iter().filter(|(id, growth)| {
        matches!(view.site(**id).resource, Resource::CudaMem | Resource::CudaPinned) && growth.leaks()
    });
    let mut pools: Vec<u32> = blocks
        .filter_map(|(&id, _)| view.site(id).stack.first().filter(|&&frame| view.stacks.is_plumbing(frame)))
        .filter_map(native_module)
        .collect();
    // A segment is asked for by the pool's own code, just outside the driver's API and CUDA's runtime.
    let asking = |&id: &SiteId| {
        let modules = view.site(id).stack[..view.blame(id).own].iter().filter(|&&frame| !view.stacks.is_api(frame));
        let is_runtime = |&&frame: &&FrameId| {
            view.stacks.module(frame).is_none_or(|module| view.names.go_betweens.has(module.name()))
        };
        modules.into_iter().find(|frame| !is_runtime(frame)).and_then(native_module)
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

/// Memory from `cuMemCreate`, its mapping and its addresses, lost under one line of the program, are one leak.
pub fn fold_mappings(view: &View, found: &mut Vec<Finding>) {
    use Resource::{CudaAddressRange, CudaMapping, CudaPhysical, CudaPinned};
    let callers = |leak: &Finding| {
        let own = view.own_stack(leak.sites[0]);
        (own.first().map(|&frame| &view.stacks.frame(frame).function), own.get(1..))
    };
    for (part, wholes) in
        [(CudaMapping, &[CudaPhysical, CudaPinned][..]), (CudaAddressRange, &[CudaPhysical, CudaPinned, CudaMapping])]
    {
        for lost in found.extract_if(.., |leak| leak.resource == part).collect::<Vec<_>>() {
            match found.iter_mut().find(|leak| wholes.contains(&leak.resource) && callers(leak) == callers(&lost)) {
                Some(whole) => whole.keep(part, lost.rate),
                None => found.push(lost),
            }
        }
    }
}

/// Nor are a pool's segments listed as unreleased.
pub fn capacity_sites<'a>(view: &'a View) -> impl Iterator<Item = SiteId> + 'a {
    view.sites().filter(|(_, site)| site.is_capacity && site.keeper == Keeper::Program).map(|(id, _)| id)
}

/// All that a library made for a handle is one leak, and the fault of the caller who never destroyed the handle.
pub fn fold_handles(view: &View, found: &mut Vec<Finding>) {
    let library = |frame: FrameId| {
        view.stacks.module(frame).and_then(|module| view.names.handle_libraries.position(module.name()))
    };
    let handle = |leak: &Finding| {
        let entry = leak.stack.iter().rposition(|&frame| library(frame).is_some())?;
        let name = view.stacks.frame(leak.stack[entry]).function.as_deref()?;
        let caller = entry + 1 + leak.stack[entry + 1..].iter().position(|&frame| !view.stacks.is_plumbing(frame))?;
        let makes = view.names.handle_makers.has(name);
        Some((
            makes,
            entry,
            leak.stack[caller],
            (library(leak.stack[entry]), &view.stacks.frame(leak.stack[caller]).function),
        ))
    };
    found.sort_by(|a, b| {
        (b.resource.is_device_memory(), b.cost())
            .partial_cmp(&(a.resource.is_device_memory(), a.cost()))
            .unwrap_or(std::cmp::Ordering::Equal)
    });
    // What the same function makes the library allocate later, such as a workspace, belongs to the handle too.
    let made: Vec<_> = found.iter().filter_map(handle).filter(|&(makes, ..)| makes).map(|(.., key)| key).collect();
    let mut places = Vec::new();
    for leak in std::mem::take(found) {
        let Some((_, entry, caller, key)) = handle(&leak).filter(|(.., key)| made.contains(key)) else {
            found.push(leak);
            continue;
        };
        let Some(&(_, place)) = places.iter().find(|(known, _)| *known == key) else {
            places.push((key, found.len()));
            found.push(Finding {
                owner: view.stacks.owner_at(caller),
                stack: leak.stack[entry..].to_vec(),
                is_handle: true,
                ..leak
            });
            continue;
        };
        let whole = &mut found[place];
        whole.driver_host_rate += leak.driver_host_rate;
        if leak.resource == whole.resource {
            whole.rate += leak.rate;
            whole.held = whole.held + leak.held;
        } else {
            whole.keep(leak.resource, leak.rate);
        }
    }
}
