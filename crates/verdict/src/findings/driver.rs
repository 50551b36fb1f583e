//! Host memory that a driver allocates for an object belongs to that object, even when it is allocated later, in
//! an enqueue or on the driver's own thread. But an object explains only so much, and the rest is the driver's fault.

use super::is_programs;
use crate::constants::DRIVER_BYTES_FOR_AN_OBJECT;
use crate::growth::{Evidence, Growth, Rising, Trend, level};
use crate::loops::Loop;
use crate::{Finding, Rate, View};
use leakline_model::Trait;
use leakline_recording::{Amount, Resource, SiteId};

/// A driver may keep a copy of an object's bytes on the host, and a staging buffer as large.
const COPIES: f64 = 2.2;

/// Gives the driver's growth to the leaked objects, to those that may be leaking, or to what is `waiting` in queues
/// and pools. Returns the bytes a pass that belong to what is waiting.
pub fn explain(view: &View, of: &Loop, rising: &mut Rising, found: &mut [Finding], waiting: Rate) -> f64 {
    let mut for_leaks: f64 = found.iter().filter(|leak| leak.resource.is_device_object()).map(room_of_leak).sum();
    let mut for_waiting = stated_room(waiting);
    let undecided =
        rising.iter().filter(|&(&id, _)| view.site(id).resource.is_device_object() && is_programs(view, id));
    let mut for_undecided: f64 = undecided.map(|(&id, growth)| room(view.site(id).resource, growth.rate)).sum();
    // Drivers allocate a buffer at its first use, so working through buffers that were made beforehand makes them grow.
    let buffers = view.sites().filter(|(_, site)| site.resource.has(Trait::AllocatedAtFirstUse));
    let made_before: Amount = buffers.map(|(_, site)| level(site, of.time_of(view, 1.0), of.span.1)).sum();
    let is_first_use = |growth: &Growth| {
        growth.floor.objects.gain() <= made_before.objects as f64
            && growth.floor.bytes.gain() <= 1.1 * made_before.bytes as f64 + 4096.0 * made_before.objects as f64
    };

    let is_drivers = |&(&id, growth): &(&SiteId, &Growth)| view.blame(id).in_driver && growth.trend > Trend::Stopped;
    let mut sites: Vec<(SiteId, f64)> =
        rising.iter().filter(is_drivers).map(|(&id, growth)| (id, growth.rate.bytes)).collect();
    sites.sort_by(|a, b| a.1.total_cmp(&b.1));
    let mut spent_on_waiting = 0.0;
    for (id, bytes) in sites {
        let take = |room: &mut f64| {
            let fits = *room > 0.0 && bytes <= *room;
            *room -= if fits { bytes } else { 0.0 };
            fits
        };
        let came_back = view.site(id).left().bytes < view.site(id).peak.bytes / 2;
        let leaked = found.iter_mut().filter(|leak| leak.resource.is_device_object());
        let served = leaked.max_by_key(|leak| kinship(view, id, bytes, leak));
        let Some(growth) = rising.remove(&id) else { continue };
        if (came_back || served.is_none()) && take(&mut for_waiting) {
            spent_on_waiting += bytes;
        } else if let Some(leak) = served.filter(|_| take(&mut for_leaks)) {
            leak.driver_host_rate += bytes;
        } else if take(&mut for_waiting) {
            spent_on_waiting += bytes;
        } else if is_first_use(&growth) || take(&mut for_undecided) {
            rising.insert(id, growth.explained_as(Evidence::Explained));
        } else {
            rising.insert(id, growth);
        }
    }
    spent_on_waiting
}

fn room_of_leak(leak: &Finding) -> f64 {
    leak.keeps.iter().copied().chain([(leak.resource, leak.rate)]).map(|(resource, rate)| room(resource, rate)).sum()
}

/// The most bytes a pass that a driver can need for objects that grow at this rate.
fn room(resource: Resource, rate: Rate) -> f64 {
    if resource.has(Trait::OpenEnded) && rate.objects > 0.0 { f64::INFINITY } else { stated_room(rate) }
}

/// The same for objects whose sizes are known.
fn stated_room(rate: Rate) -> f64 {
    COPIES * rate.bytes + DRIVER_BYTES_FOR_AN_OBJECT * rate.objects
}

/// How likely the driver's site is to serve a finding's objects: by the size of its blocks, then by its stack.
fn kinship(view: &View, id: SiteId, bytes: f64, finding: &Finding) -> (bool, usize) {
    let shared = view.site(id).stack.iter().rev().zip(finding.stack.iter().rev()).take_while(|(a, b)| a == b).count();
    let own = finding.rate.bytes;
    (own >= 1024.0 && (0.9 * own..=1.1 * own + 4096.0).contains(&bytes), shared)
}
