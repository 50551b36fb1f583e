//! What is different in a Python program: garbage that waits, and objects that change hands.

use super::revise;
use crate::blame::is_wrapper;
use crate::constants::{NOTICEABLE_RESIDENT_BYTES, SLIGHT};
use crate::growth::{Evidence, Growth, Rising, Trend};
use crate::loops::Loop;
use crate::{Finding, Rate, Role, View};
use leakline_recording::{Amount, FrameId, FrameKind, HolderKind, Origin, Resource, Site, SiteId};

/// Growth is garbage if less than this part of it outlives a collection. The last pass's objects always do.
const SURVIVING: f64 = 0.25;

/// Whether it came from the interpreter's allocator.
pub fn is_object(view: &View, id: SiteId) -> bool {
    let innermost = view.site(id).stack.first().copied();
    innermost.is_some_and(|frame| {
        view.stacks.frame(frame).kind == FrameKind::Python
            || view.stacks.module(frame).is_some_and(|module| module.origin == Origin::Interpreter)
    })
}

/// Whether it is a mapping that the interpreter made for its objects as it started. A free-threaded one reserves 1 GiB.
pub fn is_arena(view: &View, id: SiteId) -> bool {
    let site = view.site(id);
    site.resource == Resource::Mmap && is_object(view, id) && !site.stack.iter().any(|&at| view.stacks.is_python(at))
}

/// Whether the interpreter made it for its own use, and has only so many for each thread.
fn is_per_thread(view: &View, id: SiteId) -> bool {
    let innermost = view.site(id).stack.iter().take_while(|&&frame| !view.stacks.is_python(frame));
    let mut functions = innermost.filter_map(|&frame| view.stacks.frame(frame).function.as_deref());
    is_object(view, id) && functions.any(|name| view.names.per_thread_functions.has(name))
}

/// What a site held after its last hit, less what was `freed` since.
fn after_collection(site: &Site, freed: Amount) -> Amount {
    site.point_at(site.span().1).map(|point| point.live).unwrap_or_default() - freed
}

/// Takes out of each site's growth what the cycle collector or the interpreter's caches gave back afterwards.
pub fn without_garbage(view: &View, of: &Loop, rising: Rising) -> Rising {
    let Some(python) = &view.process.python else { return rising };
    // What outlived a full collection late in the loop was not garbage then, whatever became of it.
    let late = of.time_of(view, of.passes as f64 * 0.6)..of.time_of(view, of.passes as f64 - 1.0);
    let was_collected = python.full_collections.iter().any(|time| late.contains(time));
    let rising = revise(rising, |id, growth| match is_per_thread(view, id) {
        true => growth.explained_as(Evidence::Explained),
        false => collected(view.site(id), growth, late.start, was_collected),
    });

    // What the driver spent on device objects that were garbage went with them, though perhaps on its own thread.
    let is_device_garbage =
        |(&id, growth): (&SiteId, &Growth)| growth.evidence == Evidence::Garbage && !view.site(id).resource.is_host();
    let has_device_garbage = rising.iter().any(is_device_garbage);
    revise(rising, |id, growth| {
        let went_too = view.blame(id).in_driver && view.site(id).left().bytes < view.site(id).peak.bytes / 4;
        if has_device_garbage && went_too { growth.explained_as(Evidence::Garbage) } else { growth }
    })
}

fn collected(site: &Site, growth: Growth, late: u64, was_collected: bool) -> Growth {
    let objects = &growth.floor.objects;
    if growth.trend == Trend::Stopped {
        // Garbage that comes and goes can drown the floor of a site that also keeps a good part of what it makes.
        let keeps_much = after_collection(site, site.garbage).objects >= (site.hits() / 4).max(100);
        let is_drowned = objects.swing > 0.0
            && site.garbage.objects > 0
            && site.folded.is_none()
            && site.span().1 > late
            && keeps_much;
        return Growth { trend: if is_drowned { Trend::Unsure } else { growth.trend }, ..growth };
    }
    let survived = was_collected && growth.floor.main().swing == 0.0;
    let freed = if survived { site.cached } else { site.cached + site.garbage };
    let stays = after_collection(site, freed).objects as f64;
    if freed.objects == 0 || stays >= objects.last() {
        return growth;
    }
    let part = (stays - objects.start).max(0.0) / objects.gain().max(1.0);
    // Other lookups push names out of the cache until it is cleared, so the clearing frees only some of them.
    let is_cache = site.cached.objects.saturating_mul(3) >= after_collection(site, Amount::default()).objects;
    // What a name in Python held during the work became garbage only when that name went.
    if part < SURVIVING
        && !is_cache
        && site.held_by.as_ref().is_some_and(|held_by| held_by.kind == HolderKind::Python && held_by.is_of_most())
    {
        return growth;
    }
    if part < SURVIVING || is_cache {
        return growth.explained_as(Evidence::Garbage);
    }
    Growth { rate: Rate { bytes: growth.rate.bytes * part, objects: growth.rate.objects * part }, ..growth }
}

/// Records that end with their input: a test runner's of each test, in which no code under test has a part, and a
/// pool's of each queued item, if they were gone before the program was.
pub fn without_records(view: &View, rising: Rising) -> Rising {
    let is_runners = |&frame: &FrameId| {
        let package = view.stacks.module(frame).and_then(|module| module.package.as_deref());
        package.is_some_and(|package| view.names.test_runners.has(package))
    };
    let queues = |&frame: &FrameId| {
        view.stacks.module(frame).is_some_and(|module| module.origin == Origin::Standard)
            && view.stacks.frame(frame).function.as_deref().is_some_and(|name| view.names.queuing_functions.has(name))
    };
    let is_gone =
        |site: &Site| site.point_at(view.end_of_work()).is_some_and(|point| point.live.bytes <= site.peak.bytes / 4);
    let is_of_item =
        |id: SiteId| is_gone(view.site(id)) && view.site(id).stack[..view.blame(id).own].iter().any(queues);
    let of_items = rising.keys().filter(|&&id| is_of_item(id));
    let bytes_of_items: f64 = of_items.map(|&id| view.site(id).peak.bytes as f64).sum();
    revise(rising, |id, growth| {
        let site = view.site(id);
        let is_of_test = is_object(view, id) && view.own_stack(id).is_empty() && site.stack.iter().any(is_runners);
        // The lists in a pool's records come from the free lists, and so some were first allocated by the jobs' lines.
        let is_reused = is_object(view, id) && is_gone(site) && site.peak.bytes as f64 * SLIGHT < bytes_of_items;
        if is_of_test || is_of_item(id) || is_reused { growth.explained_as(Evidence::Explained) } else { growth }
    })
}

/// A notebook's kernel keeps a record of each cell, and its threads have queues of messages. None of that is the
/// notebook's doing, so it is judged only if it is large.
pub fn without_shells_records(view: &View, rising: Rising) -> Rising {
    let of_shell = rising.iter().filter(|(id, _)| view.blame(**id).in_shell);
    let is_large = of_shell.map(|(_, growth)| growth.floor.bytes.gain()).sum::<f64>() >= NOTICEABLE_RESIDENT_BYTES;
    revise(rising, |id, growth| {
        let is_record = view.blame(id).in_shell && !is_large && view.site(id).resource == Resource::Heap;
        if is_record { growth.explained_as(Evidence::Explained) } else { growth }
    })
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
