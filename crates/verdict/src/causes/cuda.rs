//! What is different on CUDA: pools that hold capacity, and libraries whose handles hold many things.

use super::{Causes, Rising, Undecided, grown, take_groups};
use crate::growth::{Grid, Growth};
use crate::{Class, Finding, View};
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

/// A pool's segments are no leak of their own. If they grow while what is in use does not, that is said.
/// Returns whether they grow.
pub fn set_capacity_aside(view: &View, grid: &Grid, rising: &mut Rising, causes: &mut Causes) -> bool {
    let blocks_leak = rising
        .iter()
        .any(|(&id, growth)| view.site(id).resource == Resource::CudaMem && !is_capacity(view, id) && growth.leaks());
    let mut grows = false;
    for sites in take_groups(rising, |id, _| is_capacity(view, id).then_some(view.site(id).resource)) {
        let leaks = sites.iter().any(|(_, growth)| growth.leaks());
        grows |= leaks;
        if leaks && !blocks_leak && view.site(sites[0].0).resource.is_device_memory() {
            causes.add(grown(view, grid, Class::Plateau, sites), Some(Undecided::PoolGrows));
        }
    }
    grows
}

/// Takes out what a framework's pool keeps on the host about its blocks, if those grow. Returns its bytes a pass.
///
/// A block's record is made when the pool splits a segment, which may be for any other block.
pub fn take_bookkeeping(view: &View, rising: &mut Rising) -> f64 {
    let native_module = |&frame: &FrameId| {
        Some(view.stacks.frame(frame)).filter(|frame| frame.kind != FrameKind::Python).and_then(|frame| frame.module)
    };
    let blocks = rising.iter().filter(|(id, growth)| view.site(**id).resource == Resource::CudaMem && growth.leaks());
    let pools: Vec<u32> = blocks
        .filter_map(|(&id, _)| view.site(id).stack.first().filter(|&&frame| view.stacks.is_plumbing(frame)))
        .filter_map(native_module)
        .collect();
    let is_record = |id: SiteId, _: &Growth| {
        let mut modules = view.site(id).stack[..view.blame(id).own].iter().filter_map(native_module);
        (view.site(id).resource.is_host() && modules.any(|module| pools.contains(&module))).then_some(())
    };
    take_groups(rising, is_record).into_iter().flatten().map(|(_, growth)| growth.rate.bytes).sum()
}

/// Memory from `cuMemCreate` and its mapping, lost under one line of the program, are one leak.
pub fn fold_mappings(view: &View, found: &mut Vec<Finding>) {
    let callers = |leak: &Finding| {
        let own = view.own_stack(leak.sites[0]);
        (own.first().map(|&frame| &view.stacks.frame(frame).function), own.get(1..))
    };
    for mapping in found.extract_if(.., |leak| leak.resource == Resource::CudaMapping).collect::<Vec<_>>() {
        match found
            .iter_mut()
            .find(|leak| leak.resource == Resource::CudaPhysical && callers(leak) == callers(&mapping))
        {
            Some(memory) => memory.keep(Resource::CudaMapping, mapping.rate),
            None => found.push(mapping),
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
