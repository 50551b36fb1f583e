//! Turns the tables into a recording.

use crate::process::{Process, Seen, SiteState};
use crate::stacks::{StackId, Stacks};
use crate::symbols::Symbols;
use leakline_recording::{self as recording, Keeper, Misuse, Recording, Reference, Run, Site, SiteId, Stack};
use std::cmp::Reverse;

/// With this many sites there are plenty of clocks, and the file's size matters more than each one's precision.
const MANY_SITES: usize = 10_000;

pub fn recording(run: Run, processes: Vec<Process>, root: u32, stacks: Stacks) -> Recording {
    let has_python = processes.iter().any(|process| process.python.is_some());
    let mut symbols = Symbols::new(&stacks);
    let mut resolve = |stack: StackId| symbols.stack(stack);
    let processes = processes.into_iter().map(|process| assemble(process, root, &mut resolve)).collect();
    let frames = symbols.into_frames();
    let mut packages = crate::packages::Packages::default();
    let modules = stacks
        .modules
        .into_iter()
        .map(|file| if has_python { packages.place(file.module) } else { file.module })
        .collect();
    Recording { run, modules, frames, processes, cut_short: false }
}

fn assemble(process: Process, root: u32, resolve: &mut impl FnMut(StackId) -> Stack) -> recording::Process {
    let misuse = |Seen { kind, resource, stack, count, created, other }| Misuse {
        kind,
        resource,
        stack: resolve(stack),
        count,
        created: resolve(created),
        other: resolve(other),
    };
    let misuses = process.objects.misuses.seen.into_iter().map(misuse).collect();
    let shared = |((resource, stacks), turns): ((_, [StackId; 2]), _)| recording::SharedStream {
        resource,
        stacks: stacks.map(&mut *resolve),
        turns,
    };
    let shared_streams = process.sharing.turns.into_iter().map(shared).collect();
    let mut out_of_memory =
        process.out_of_memory.map(|(stack, failure)| recording::OutOfMemory { stack: resolve(stack), ..failure });

    // Device objects first, then the busiest: what a file that was cut short should still have.
    let events = process.sites.time();
    let mut states: Vec<_> = process.sites.into_states().into_iter().enumerate().collect();
    states.sort_by_key(|(_, state)| (state.key.resource.is_host(), Reverse(state.series.hits())));
    if states.len() > MANY_SITES {
        states
            .iter_mut()
            .filter(|(_, state)| state.key.resource.is_host())
            .for_each(|(_, state)| state.series.abridge());
    }
    let mut new_ids = vec![0; states.len()];
    (0..).zip(&states).for_each(|(new, &(old, _))| new_ids[old] = new);
    let renumber = |old: SiteId| new_ids[old as usize];
    out_of_memory.iter_mut().flat_map(|failure| &mut failure.holders).for_each(|held| held.site = renumber(held.site));

    let site = |(
        _,
        SiteState { series, key, origin, launches, is_capacity, device, queue_depth, mut ledger, swept },
    ): (usize, SiteState)| {
        if ledger.0.iter().all(|&(_, count)| count <= 0) {
            ledger.0.clear();
        }
        let hits = series.hits();
        series.into_site(Site {
            keeper: if let Keeper::Object(keeper) = key.keeper { Keeper::Object(renumber(keeper)) } else { key.keeper },
            origin: origin.map(renumber),
            on_driver_thread: key.place.on_driver_thread,
            ignored: key.place.ignored,
            garbage: if swept.hits == hits { swept.garbage } else { Default::default() },
            cached: swept.cached,
            launches,
            is_capacity,
            device,
            queue_depth,
            references: ledger.0.into_iter().map(|(stack, count)| Reference { stack: resolve(stack), count }).collect(),
            ..Site::new(key.resource, resolve(key.place.stack))
        })
    };
    recording::Process {
        pid: process.image.pid,
        executable: process.executable,
        is_root: process.image.pid == root,
        outlived: process.outlived,
        events,
        gaps: process.gaps,
        timeline: process.timeline.samples,
        devices: process.devices,
        misuses,
        shared_streams,
        workers: process.workers.quarters(),
        python: process.python,
        out_of_memory,
        not_searched: None,
        sites: states.into_iter().map(site).collect(),
    }
}
