//! What can't be seen on a device, and streams that threads share.

use crate::names::HookedPool;
use crate::{Class, CountedLoop, Doubt, Finding, MIN_PASSES, NameList, Names, SharedStream};
use leakline_recording::{Amount, Api, FrameId, FrameKind, Module, Process, Recording, Site};

const LARGE_BYTES: u64 = 16 << 20;

/// What can't be seen of a process's devices. `main` is its main loop.
pub fn blind_spots(
    recording: &Recording,
    names: &Names,
    process: &Process,
    main: Option<&CountedLoop>,
    findings: &[Finding],
) -> Vec<Doubt> {
    let unknown = process.unknown_functions.iter().map(|name| Doubt::UnknownFunction { name: name.clone() });
    let child = || (!process.is_root).then(|| process.executable.clone());
    let bypassed = Api::ALL.iter().filter(|&&api| is_bypassed(recording, names, process, api));
    let bypassed = bypassed.map(|&api| Doubt::Bypassed { api, child: child() });
    let opaque = opaque_pool(recording, names, process, main, findings);
    unknown.chain(bypassed).chain(unhooked_pools(recording, names, process, main)).chain(opaque).collect()
}

fn module_of(recording: &Recording, frame: FrameId) -> Option<&Module> {
    recording.frames[frame as usize].module.map(|module| &recording.modules[module as usize])
}

/// Whether an API's driver did some work, though not one device call was seen.
fn is_bypassed(recording: &Recording, names: &Names, process: &Process, api: Api) -> bool {
    let drivers = &names.of_api(api).drivers;
    let frame = |&id: &FrameId| &recording.frames[id as usize];
    let is_in = |id: &FrameId, list: &NameList| module_of(recording, *id).is_some_and(|module| list.has(module.name()));
    // Merely loading the driver runs its constructors, and a monitor starts the driver's threads.
    let is_no_use = |id: &FrameId| {
        is_in(id, &names.dynamic_loaders)
            || is_in(id, &names.device_monitors)
            || frame(id).function.as_deref() == Some("exit")
    };
    let is_caller = |id: &FrameId| !is_in(id, drivers) && !is_in(id, &names.c_libraries);
    let ran = |site: &Site| {
        site.stack.iter().any(|id| is_in(id, drivers))
            && site.stack.iter().any(is_caller)
            && !site.stack.iter().any(is_no_use)
    };
    let passed_a_hook = |site: &Site| site.stack.iter().any(|id| frame(id).kind == FrameKind::Api);
    // In a forked child the driver runs only its handlers for the fork, since it can't be used there.
    process.forked_from.is_none()
        && recording.modules.iter().any(|module| drivers.has(module.name()))
        && !process.sites.iter().any(passed_a_hook)
        && process.sites.iter().any(ran)
}

/// The frameworks that took memory for their pools, of which no block was ever heard of.
fn unhooked_pools(recording: &Recording, names: &Names, process: &Process, main: Option<&CountedLoop>) -> Vec<Doubt> {
    let doubt =
        |pool: &HookedPool| Doubt::UnhookedPool { framework: pool.framework.clone(), setting: pool.setting.clone() };
    names.hooked_pools.iter().filter(|pool| is_unhooked(recording, process, pool, main)).map(doubt).collect()
}

fn is_unhooked(recording: &Recording, process: &Process, pool: &HookedPool, main: Option<&CountedLoop>) -> bool {
    let is_unpooled = |&id: &FrameId| {
        recording.frames[id as usize].function.as_deref().is_some_and(|name| pool.unpooled_functions.has(name))
    };
    let theirs = sites_through(recording, process, &pool.paths, |site| site.resource.is_device_memory());
    // A pool takes memory seldom, or keeps all that it takes. With the pool turned off, the driver sees each array.
    let keeps_all = |site: &&Site| site.peak.objects == site.hits();
    process.hooked_pools.as_ref().is_some_and(|hooked| !hooked.contains(&pool.framework))
        && !theirs.is_empty()
        && theirs.iter().all(|site| !site.is_capacity && !site.stack.iter().any(is_unpooled))
        && (is_seldom(&theirs, main) || theirs.iter().all(keeps_all))
}

/// Of the sites that are wanted, those with a frame in a module at one of these paths.
fn sites_through<'a>(
    recording: &Recording,
    process: &'a Process,
    paths: &NameList,
    is_wanted: fn(&Site) -> bool,
) -> Vec<&'a Site> {
    let is_there = |&id: &FrameId| module_of(recording, id).is_some_and(|module| paths.has(&module.path));
    process.sites.iter().filter(|site| is_wanted(site) && site.stack.iter().any(is_there)).collect()
}

/// Whether these sites together were hit in fewer than half of the passes.
fn is_seldom(sites: &[&Site], main: Option<&CountedLoop>) -> bool {
    let passes = main.map_or(0, |main| main.passes).max(2 * MIN_PASSES);
    sites.iter().map(|site| site.hits()).fold(0, u64::saturating_add) < passes / 2
}

fn opaque_pool(
    recording: &Recording,
    names: &Names,
    process: &Process,
    main: Option<&CountedLoop>,
    findings: &[Finding],
) -> Option<Doubt> {
    let span = main.map_or((0, 0), |main| (main.time_of(1.0), main.span.1));
    for pool in &names.opaque_pools {
        let sites = sites_through(recording, process, &pool.paths, |site| site.resource.is_device_memory());
        let is_seen_through = !sites_through(recording, process, &pool.paths, |site| site.is_capacity).is_empty();
        // A pool takes much, seldom.
        let is_pooled = sites.iter().any(|site| site.peak.bytes >= LARGE_BYTES) && is_seldom(&sites, main);
        if is_seen_through || !is_pooled {
            continue;
        }
        let held_at = |time: u64| {
            sites.iter().filter_map(|site| site.point_at(time)).map(|point| point.live).sum::<Amount>().bytes
        };
        let holders =
            findings.iter().filter(|found| found.class == Class::Leak).filter_map(|leak| leak.held_by.as_ref());
        let mut of_arrays = holders.filter(|held_by| held_by.classes.iter().any(|class| pool.arrays.has(class)));
        return Some(Doubt::OpaquePool {
            framework: pool.framework.clone(),
            setting: pool.setting.clone(),
            bytes: sites.iter().map(|site| site.peak).sum::<Amount>().bytes,
            grown_bytes: held_at(span.1).saturating_sub(held_at(span.0)),
            holder: of_arrays.find_map(|held_by| held_by.container_name().map(str::to_owned)),
        });
    }
    None
}

/// The pair of stacks that took turns most often. A framework's own thread, such as PyTorch's for gradients, is
/// meant to share its caller's stream, and is of interest only after a crash.
pub fn shared_stream(process: &Process, plumbing: &[bool], crashed: bool) -> Option<SharedStream> {
    let is_users = |stack: &Vec<FrameId>| stack.iter().any(|&id| !plumbing[id as usize]);
    let telling = process.shared_streams.iter().filter(|shared| crashed || shared.stacks.iter().all(is_users));
    telling.max_by_key(|shared| shared.turns).cloned()
}
