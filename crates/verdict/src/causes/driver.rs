//! Host memory that a driver allocates for an object belongs to that object, even when it is allocated later, in
//! an enqueue or on the driver's own thread. The driver is at fault only when the program's calls balance.

use super::leaks::stop;
use super::{Rising, is_programs, take_groups};
use crate::growth::{Grid, Growth, Shape};
use crate::{Finding, View};
use leakline_recording::{Resource, SiteId};

/// Gives the driver's growth to the leaked objects, or to waiting commands. Returns the commands' bytes a pass.
pub fn explain(view: &View, grid: &Grid, rising: &mut Rising, found: &mut [Finding], commands_pile_up: bool) -> f64 {
    let objects_leak = found.iter().any(|finding| !finding.resource.is_host());
    let objects_grow = rising.iter().any(|(&id, growth)| {
        !view.site(id).resource.is_host()
            && is_programs(view, id)
            && matches!(growth.shape, Shape::Filling | Shape::TooFewSteps)
    });
    let of_driver = |id: SiteId, growth: &Growth| view.blame(id).in_driver && growth.shape > Shape::Stopped;
    if !objects_leak && !commands_pile_up {
        let first_uses = is_first_use_of_buffers(view, grid, rising);
        for (_, growth) in
            rising.iter_mut().filter(|(id, growth)| of_driver(**id, growth) && (objects_grow || first_uses))
        {
            stop(growth);
        }
        return 0.0;
    }
    let mut for_commands = 0.0;
    for (id, growth) in take_groups(rising, |id, growth| of_driver(id, growth).then_some(())).into_iter().flatten() {
        let came_back = view.site(id).left().bytes < view.site(id).peak.bytes / 2;
        let leaked = found.iter_mut().filter(|finding| !finding.resource.is_host());
        match leaked.max_by_key(|finding| kinship(view, id, &growth, finding)) {
            Some(finding) if !(commands_pile_up && came_back) => finding.driver_host_rate += growth.rate.bytes,
            _ => for_commands += growth.rate.bytes,
        }
    }
    for_commands
}

fn is_about(a: f64, b: f64) -> bool {
    (0.9 * b..=1.1 * b + 4096.0).contains(&a) && b > 0.0
}

/// How likely the driver's site is to serve a finding's objects: by the size of its blocks, then by its stack.
fn kinship(view: &View, id: SiteId, growth: &Growth, finding: &Finding) -> (bool, usize) {
    let shared = view.site(id).stack.iter().rev().zip(finding.stack.iter().rev()).take_while(|(a, b)| a == b).count();
    (finding.rate.bytes >= 1024.0 && is_about(growth.rate.bytes, finding.rate.bytes), shared)
}

/// Drivers allocate a buffer at its first use, so a program that works through buffers that it made beforehand
/// makes the driver grow, up to their size.
fn is_first_use_of_buffers(view: &View, grid: &Grid, rising: &Rising) -> bool {
    let buffers =
        view.sites().filter(|(_, site)| site.resource == Resource::ClMem).map(|(_, site)| grid.level(site, 0));
    let made_before: leakline_recording::Amount = buffers.sum();
    let growing = rising
        .iter()
        .filter(|(id, growth)| view.blame(**id).in_driver && growth.leaks())
        .map(|(_, growth)| &growth.floor);
    growing.max_by(|a, b| a.bytes.growth().total_cmp(&b.bytes.growth())).is_some_and(|floor| {
        floor.objects.growth() <= made_before.objects as f64
            && floor.bytes.growth() <= 1.1 * made_before.bytes as f64 + 4096.0 * made_before.objects as f64
    })
}
