//! Turns a draft into a recording. It is the slow part, and can run beside the collector.

use crate::packages::Packages;
use crate::process::{ProcessDraft, Seen, SiteState};
use crate::stacks::{StackId, Stacks};
use crate::symbols::Symbols;
use leakline_recording::{self as recording, Keeper, Misuse, Module, Recording, Reference, Run, Site, SiteId, Stack};
use std::cmp::Reverse;

/// With this many sites there are plenty of clocks, and the file's size matters more than each one's precision.
const MANY_SITES: usize = 10_000;

/// A copy of the collector's tables at one moment.
pub struct Draft {
    pub(crate) run: Run,
    pub(crate) root: u32,
    pub(crate) processes: Vec<ProcessDraft>,
    pub(crate) stacks: Stacks,
    pub(crate) is_last: bool,
}

/// A recording, and how its numbers relate to the collector's, which stay the same for the whole run.
pub struct Snapshot {
    /// The run so far. Frames keep their ids in later snapshots; sites and processes do not.
    pub recording: Recording,
    /// One for each of its processes.
    pub origins: Vec<Origin>,
}

/// Where one process of a [`Snapshot`] comes from.
pub struct Origin {
    /// The number of its image.
    pub image: u32,
    /// For each site as the collector numbers it, its id in the recording.
    pub sites: Vec<SiteId>,
}

/// Makes the snapshots of one run, and keeps the symbols from one to the next.
#[derive(Default)]
pub struct Assembler {
    symbols: Symbols,
    packages: Packages,
    /// The modules whose package has been looked for.
    placed: Vec<Module>,
}

impl Assembler {
    /// Resolves the symbols. `progress` is told how many sites are done, of how many.
    pub fn snapshot(&mut self, draft: Draft, mut progress: impl FnMut(usize, usize)) -> Snapshot {
        let Draft { run, root, processes, stacks, is_last } = draft;
        let has_python = processes.iter().any(|process| process.facts.python.is_some());
        let (mut done, total) = (0, processes.iter().map(|process| process.sites.len()).sum());
        let mut resolve = |stack: StackId| {
            done += 1;
            progress(done.min(total), total);
            self.symbols.stack(&stacks, stack)
        };
        let (processes, origins) = processes.into_iter().map(|process| assemble(process, root, &mut resolve)).unzip();
        let frames = if is_last { std::mem::take(&mut self.symbols.frames) } else { self.symbols.frames.clone() };
        let modules = stacks.modules.into_iter().map(|file| file.module);
        let modules = if has_python {
            self.placed.extend(modules.skip(self.placed.len()).map(|module| self.packages.place(module)));
            self.placed.clone()
        } else {
            modules.collect()
        };
        Snapshot { recording: Recording { run, modules, frames, processes, cut_short: false }, origins }
    }
}

fn assemble(
    process: ProcessDraft,
    root: u32,
    resolve: &mut impl FnMut(StackId) -> Stack,
) -> (recording::Process, Origin) {
    let misuse = |Seen { kind, resource, stack, count, created, other }| Misuse {
        kind,
        resource,
        stack: resolve(stack),
        count,
        created: resolve(created),
        other: resolve(other),
    };
    let misuses = process.misuses.into_iter().map(misuse).collect();
    let shared = |((resource, stacks), turns): ((_, [StackId; 2]), _)| recording::SharedStream {
        resource,
        stacks: stacks.map(&mut *resolve),
        turns,
    };
    let shared_streams = process.turns.into_iter().map(shared).collect();
    let mut out_of_memory =
        process.out_of_memory.map(|(stack, failure)| recording::OutOfMemory { stack: resolve(stack), ..failure });

    // Device objects first, then the busiest: what a file that was cut short should still have.
    let mut states: Vec<_> = process.sites.into_iter().enumerate().collect();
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
        SiteState { series, key, origin, launches, is_capacity, device, queue_depth, mut ledger, swept, unseen_hits },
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
            estimated_hits: (unseen_hits > 0.0).then(|| hits.saturating_add(unseen_hits.round() as u64)),
            references: ledger.0.into_iter().map(|(stack, count)| Reference { stack: resolve(stack), count }).collect(),
            ..Site::new(key.resource, resolve(key.place.stack))
        })
    };
    let (is_root, sites) = (process.facts.pid == root, states.into_iter().map(site).collect());
    let whole = recording::Process { is_root, misuses, shared_streams, out_of_memory, sites, ..process.facts };
    (whole, Origin { image: process.image, sites: new_ids })
}
