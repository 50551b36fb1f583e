//! What is different in a Python program: garbage that waits, and objects that change hands.

use super::Rising;
use crate::blame::is_wrapper;
use crate::growth::{Grid, Shape};
use crate::{Finding, Rate, Role, View};
use leakline_recording::{Amount, FrameId, FrameKind, Origin, Site, SiteId};

/// Whether the interpreter allocated it with no other code asking: no extension, and no line outside its library.
pub fn is_interpreters(view: &View, id: SiteId) -> bool {
    let (stack, blame) = (&view.site(id).stack, view.blame(id));
    view.process.python.is_some() && is_object(view, id) && (blame.own == stack.len() || blame.at_start_or_end)
}

/// Whether it came from the interpreter's allocator.
fn is_object(view: &View, id: SiteId) -> bool {
    let innermost = view.site(id).stack.first().copied();
    innermost.is_some_and(|frame| {
        view.stacks.frame(frame).kind == FrameKind::Python
            || view.stacks.module(frame).is_some_and(|module| module.origin == Origin::Interpreter)
    })
}

/// What a site held after its last hit, less what was `freed` since.
fn after_collection(site: &Site, freed: Amount) -> Amount {
    site.points.iter().rfind(|point| point.time <= site.span().1).map(|point| point.live).unwrap_or_default() - freed
}

/// Takes out of each site's growth what the cycle collector or the interpreter's caches gave back afterwards.
pub fn set_garbage_aside(view: &View, grid: &Grid, rising: &mut Rising) {
    let Some(python) = &view.process.python else { return };
    // What outlived a full collection late in the loop was not garbage then, whatever became of it.
    let late = grid.of.time_of(view, grid.of.passes as f64 * 0.6)..grid.of.time_of(view, grid.of.passes as f64 - 1.0);
    let was_collected = python.full_collections.iter().any(|time| late.contains(time));
    let mut device_garbage = false;
    for (&id, growth) in rising.iter_mut().filter(|(_, growth)| growth.shape > Shape::Stopped) {
        let site = view.site(id);
        let survived = was_collected && growth.floor.main().swing == 0.0;
        let freed = if survived { site.cached } else { site.cached + site.garbage };
        // The last pass's objects were not in the floor, and may be garbage beside a real leak.
        let (stays, grew) = (after_collection(site, freed).objects as f64, growth.floor.objects.last());
        if freed.objects == 0 || stays >= grew {
            continue;
        }
        let part = (stays - (grew - growth.floor.objects.growth())).max(0.0) / growth.floor.objects.growth().max(1.0);
        // Other lookups push names out of the cache until it is cleared, so the clearing frees only some of them.
        let is_cache = site.cached.objects.saturating_mul(3) >= after_collection(site, Amount::default()).objects;
        if part < 0.25 || is_cache {
            (growth.shape, growth.rate) = (Shape::Garbage, Rate::default());
            device_garbage |= !site.resource.is_host();
        } else {
            growth.rate = Rate { bytes: growth.rate.bytes * part, objects: growth.rate.objects * part };
        }
    }
    // Garbage that comes and goes can drown the floor of a site that also keeps a good part of what it makes.
    for (&id, growth) in
        rising.iter_mut().filter(|(_, growth)| growth.shape <= Shape::Stopped && growth.floor.main().swing > 0.0)
    {
        let site = view.site(id);
        if site.garbage.objects > 0 && after_collection(site, site.garbage).objects >= (site.hits() / 4).max(100) {
            growth.shape = Shape::TooFewSteps;
        }
    }
    // What the driver spent on those objects went with them, though perhaps on its own thread.
    for (&id, growth) in
        rising.iter_mut().filter(|(id, growth)| device_garbage && view.blame(**id).in_driver && growth.leaks())
    {
        if view.site(id).left().bytes < view.site(id).peak.bytes / 4 {
            (growth.shape, growth.rate) = (Shape::Garbage, Rate::default());
        }
    }
}

/// A test runner keeps a record of each test. That ends with the suite, and no code under test has a part in it.
pub fn set_test_records_aside(view: &View, rising: &mut Rising) {
    let is_runners = |frame: &FrameId| {
        view.stacks
            .module(*frame)
            .and_then(|module| module.package.as_deref())
            .is_some_and(|package| view.names.test_runners.has(package))
    };
    for (&id, growth) in rising.iter_mut().filter(|(_, growth)| growth.shape > Shape::Stopped) {
        if is_object(view, id) && view.own_stack(id).is_empty() && view.site(id).stack.iter().any(is_runners) {
            super::leaks::stop(growth);
        }
    }
}

/// Corrects the owners by what the interpreter's shutdown freed.
///
/// Objects that it freed were held by Python code, so an extension that only made them is not at fault. Objects
/// that it did not free were lost by native code, even if that is a wrapper's.
pub fn reassign(view: &View, found: &mut [Finding]) {
    if view.process.python.as_ref().is_none_or(|python| python.ended.is_none()) {
        return;
    }
    let is_python = |frame: &FrameId| view.stacks.frame(*frame).kind == FrameKind::Python;
    let line = |id: SiteId| {
        view.own_stack(id).iter().copied().find(|frame| is_python(frame) && !view.stacks.is_plumbing(*frame))
    };
    let was_freed = |id: SiteId| view.site(id).left().objects <= view.site(id).peak.objects / 8;
    let returned = |id: &SiteId| is_object(view, *id) && was_freed(*id) && view.site(*id).peak.objects > 2;
    let kept_lines: Vec<FrameId> =
        found.iter().flat_map(|leak| &leak.sites).copied().filter(returned).filter_map(line).collect();
    for leak in found.iter_mut().filter(|leak| leak.retains.is_empty()) {
        let id = leak.sites[0];
        let inner = &leak.stack[..view.blame(id).own];
        if was_freed(id) {
            if let Some(line) = line(id).filter(|line| leak.owner.role == Role::Library && kept_lines.contains(line)) {
                leak.owner = view.stacks.owner_at(line);
            }
        } else if leak.resource.is_host() && view.own_stack(id).first().is_some_and(is_python) {
            let native_wrapper = inner.iter().rfind(|frame| {
                !is_python(frame) && view.stacks.module(**frame).is_some_and(|module| is_wrapper(view.names, module))
            });
            native_wrapper.into_iter().for_each(|&frame| leak.owner = view.stacks.owner_at(frame));
        }
    }
}
