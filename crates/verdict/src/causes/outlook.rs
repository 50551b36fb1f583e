//! How long it takes until a leak matters.

use crate::growth::level;
use crate::{Consequence, Finding, OpaquePool, RoomLimit, View};
use leakline_recording::{FrameId, Keeper, Resource, Site};
use rustc_hash::FxHashMap;

/// A leak that fills no device is told by how long it takes to lose this much.
const GIB: u64 = 1 << 30;

/// Where a leak would lead if it were the only one.
pub fn alone(view: &View, leak: &Finding) -> Option<Consequence> {
    let cost = leak.pace();
    match room_left(view, leak) {
        Some((bytes, limit)) if leak.device_rate() > 0.0 => {
            Some(Consequence { bytes, passes: bytes as f64 / leak.device_rate(), fills_device: true, limit })
        }
        // Descriptors and threads run out, or cost memory that is not counted here, long before a gigabyte is lost.
        _ if matches!(leak.resource, Resource::Descriptor | Resource::Handle | Resource::Thread) || cost <= 0.0 => None,
        _ => Some(Consequence { bytes: GIB, passes: GIB as f64 / cost, fills_device: false, limit: None }),
    }
}

/// The bytes that the process could still take on a leak's device as the leak's loop ended, and what limits them.
fn room_left(view: &View, leak: &Finding) -> Option<(u64, Option<RoomLimit>)> {
    let devices =
        view.process.devices.iter().filter(|device| device.has(leak.resource, leak.device) && device.bytes > 0);
    let device = devices.min_by_key(|device| device.bytes)?;
    let ended = view.span(*leak.sites.first()?).1;
    // What a pool has not handed out is still there to be taken.
    let takes_room = |site: &&Site| {
        let made_at = site.origin.filter(|_| site.keeper != Keeper::Program).map_or(*site, |id| view.site(id));
        site.resource.is_device_memory()
            && device.has(site.resource, made_at.device)
            && !view.process.is_counted_elsewhere(site)
    };
    let levels = view.process.sites.iter().filter(takes_room).map(|site| level(site, ended, ended).bytes);
    let held = levels.fold(0, u64::saturating_add).max(leak.held.bytes);
    let overhead =
        device.memory.map_or(0, |memory| memory.context.unwrap_or(0).saturating_add(memory.unexplained.unwrap_or(0)));
    let size = device.bytes.saturating_sub(overhead);
    let limits = [(view.limits.device_budget, RoomLimit::Budget), (fixed_pool(view, leak), RoomLimit::Pool)];
    let limits = limits.into_iter().filter_map(|(bytes, limit)| Some((bytes?, Some(limit))));
    let (room, limit) = [(size, None)].into_iter().chain(limits).min_by_key(|&(bytes, _)| bytes)?;
    Some((room.saturating_sub(held), limit))
}

/// The size of the pool that a leak's arrays lie in, if its framework took that all at once, as JAX does.
fn fixed_pool(view: &View, leak: &Finding) -> Option<u64> {
    /// A pool that grows starts far smaller.
    const LEAST_BYTES: u64 = 256 << 20;
    let is_in = |stack: &[FrameId], pool: &OpaquePool| {
        stack.iter().filter_map(|&id| view.stacks.module(id)).any(|module| pool.paths.has(&module.path))
    };
    let pool = view.names.opaque_pools.iter().find(|pool| is_in(&leak.stack, pool))?;
    let mut segments = view
        .sites()
        .map(|(_, site)| site)
        .filter(|site| site.is_capacity && site.device == leak.device && is_in(&site.stack, pool));
    let only = segments.next().filter(|_| segments.next().is_none())?;
    (only.hits() == 1 && only.peak.bytes >= LEAST_BYTES).then_some(only.peak.bytes)
}

/// Corrects how soon each leak fills its device. A device fills at the pace of all the leaks on it, the excused ones
/// too.
pub fn together(leaks: &mut [Finding]) {
    let mut in_all = FxHashMap::<_, f64>::default();
    for leak in leaks.iter() {
        *in_all.entry(leak.device_key()).or_default() += leak.device_rate() * leak.passes.unwrap_or(1) as f64;
    }
    for leak in leaks {
        let pace = in_all[&leak.device_key()] / leak.passes.unwrap_or(1) as f64;
        if let Some(consequence) = leak.consequence.as_mut().filter(|consequence| consequence.fills_device) {
            consequence.passes = consequence.bytes as f64 / pace;
        }
    }
}
