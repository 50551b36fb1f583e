//! What can't be seen on a device, and streams that threads share.

use crate::{Class, CountedLoop, Doubt, Finding, NameList, Names, SharedStream};
use leakline_recording::{Amount, FrameId, FrameKind, Process, Recording, Resource};

const LARGE_BYTES: u64 = 16 << 20;

/// `main` is the process's main loop.
pub fn blind_spots(
    recording: &Recording,
    names: &Names,
    process: &Process,
    main: Option<&CountedLoop>,
    findings: &[Finding],
) -> Option<Doubt> {
    let (passes, span) = main.map_or((0, (0, 0)), |main| (main.passes, (main.time_of(1.0), main.span.1)));
    let frame = |&id: &FrameId| &recording.frames[id as usize];
    let module = |id: &FrameId| frame(id).module.map(|module| &recording.modules[module as usize]);
    if !process.sites.iter().any(|site| {
        site.stack.first().is_some_and(|id| frame(id).kind == FrameKind::Api) && site.resource == Resource::Call
    }) {
        let is_in = |id: &FrameId, list: &NameList| module(id).is_some_and(|module| list.has(module.name()));
        recording.modules.iter().find(|module| names.cuda_drivers.has(module.name()))?;
        // Merely loading the driver runs its constructors, and a monitor starts the driver's threads.
        let is_no_use = |id: &FrameId| {
            is_in(id, &names.dynamic_loaders)
                || is_in(id, &names.device_monitors)
                || frame(id).function.as_deref() == Some("exit")
        };
        let is_caller = |id: &FrameId| !is_in(id, &names.cuda_drivers) && !is_in(id, &names.c_libraries);
        let ran = |stack: &[FrameId]| {
            stack.iter().any(|id| is_in(id, &names.cuda_drivers))
                && stack.iter().any(is_caller)
                && !stack.iter().any(is_no_use)
        };
        // In a forked child the driver runs only its handlers for the fork, since CUDA can't be used there.
        let has_run = process.forked_from.is_none() && process.sites.iter().any(|site| ran(&site.stack));
        return has_run.then_some(Doubt::CudaBypassed);
    }
    names.opaque_pools.iter().find_map(|pool| {
        let is_theirs = |id: &FrameId| module(id).is_some_and(|module| pool.paths.has(&module.path));
        let sites =
            || process.sites.iter().filter(|site| site.resource.is_device_memory() && site.stack.iter().any(is_theirs));
        let is_seen_through = process.sites.iter().any(|site| site.is_capacity && site.stack.iter().any(is_theirs));
        // A pool takes much, seldom.
        let is_pooled = !is_seen_through
            && sites().any(|site| site.peak.bytes >= LARGE_BYTES)
            && sites().map(|site| site.hits()).fold(0, u64::saturating_add) < passes.max(20) / 2;
        let held_at =
            |time: u64| sites().filter_map(|site| site.point_at(time)).map(|point| point.live).sum::<Amount>().bytes;
        let holders =
            findings.iter().filter(|found| found.class == Class::Leak).filter_map(|leak| leak.held_by.as_ref());
        let mut of_arrays = holders.filter(|held_by| held_by.classes.iter().any(|class| pool.arrays.has(class)));
        is_pooled.then(|| Doubt::OpaquePool {
            framework: pool.framework.clone(),
            setting: pool.setting.clone(),
            bytes: sites().map(|site| site.peak).sum::<Amount>().bytes,
            grown_bytes: held_at(span.1).saturating_sub(held_at(span.0)),
            holder: of_arrays.find_map(|held_by| held_by.container_name().map(str::to_owned)),
        })
    })
}

/// The pair of stacks that took turns most often. A framework's own thread, such as PyTorch's for gradients, is
/// meant to share its caller's stream, and is of interest only after a crash.
pub fn shared_stream(process: &Process, plumbing: &[bool], crashed: bool) -> Option<SharedStream> {
    let is_users = |stack: &Vec<FrameId>| stack.iter().any(|&id| !plumbing[id as usize]);
    let telling = process.shared_streams.iter().filter(|shared| crashed || shared.stacks.iter().all(is_users));
    telling.max_by_key(|shared| shared.turns).cloned()
}
