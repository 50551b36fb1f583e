//! Turns a draft into a recording. It is the slow part, and can run beside the collector.

use crate::census::SiteName;
use crate::drafts::Draft;
use crate::folding::Fold;
use crate::process::{Identity, ProcessDraft, Seen, SiteState, Traits, estimated_hits};
use crate::stacks::{self, StackId};
use crate::symbols::Symbols;
use leakline_recording::{
    self as recording, Amount, Held, Keeper, Misuse, Recording, Reference, Resource, SharedStream, Site, SiteId, Stack,
};
use rustc_hash::FxHashMap;
use std::cmp::Reverse;

/// A recording, and how its numbers relate to what the collector knows for the whole run.
pub struct Snapshot {
    /// The run so far. Modules keep their indices in later snapshots; frames, sites and processes do not.
    pub recording: Recording,
    /// One for each of its processes.
    pub origins: Vec<Origin>,
}

/// Where one process of a [`Snapshot`] comes from.
pub struct Origin {
    /// The number of its image.
    pub image: u32,
    /// The identity of each of its sites.
    pub identities: Vec<Identity>,
    ids: FxHashMap<Identity, SiteId>,
}

impl Origin {
    /// The id in the recording of the site with this identity.
    pub fn id(&self, identity: Identity) -> Option<SiteId> {
        self.ids.get(&identity).copied()
    }

    /// The id in the recording of a site, or else of the site that it was folded into.
    pub fn find(&self, name: SiteName) -> Option<SiteId> {
        name.identities().find_map(|identity| self.id(identity))
    }
}

/// Makes the snapshots of one run, and keeps the symbols from one to the next.
#[derive(Default)]
pub struct Assembler {
    symbols: Symbols,
}

impl Assembler {
    /// Resolves the symbols. `progress` is told how many sites are done, of how many.
    pub fn snapshot(&mut self, draft: Draft, mut progress: impl FnMut(usize, usize)) -> Snapshot {
        let Draft { run, root, processes, catalog } = draft;
        let has_python = processes.iter().any(|process| process.facts.python.is_some());
        let (mut done, total) = (0, processes.iter().map(|process| process.sites.len()).sum());
        let mut resolver = self.symbols.resolver(&catalog);
        let mut resolve = |stack: &stacks::Stack| {
            done += 1;
            progress(done.min(total), total);
            resolver.stack(stack)
        };
        let (processes, origins) = processes.iter().map(|process| assemble(process, root, &mut resolve)).unzip();
        let frames = resolver.into_frames();
        let modules = self.symbols.modules(&catalog, has_python);
        Snapshot { recording: Recording { run, modules, frames, processes, cut_short: false }, origins }
    }
}

/// What becomes a site of the recording.
#[derive(Clone, Copy)]
enum Entry<'a> {
    Site(&'a SiteState),
    Fold(&'a Fold),
}

/// One process of the recording. `root` is the id of the process that was started.
fn assemble(
    process: &ProcessDraft,
    root: u32,
    resolve: &mut impl FnMut(&stacks::Stack) -> Stack,
) -> (recording::Process, Origin) {
    // Device objects first, then the busiest: what a file that was cut short should still have.
    let mut states: Vec<&SiteState> = process.sites.iter().map(|(_, state)| state).collect();
    states.sort_by_key(|state| (state.traits.resource.is_host(), Reverse(state.series.hits())));
    let entries: Vec<Entry> =
        states.into_iter().map(Entry::Site).chain(process.folds.all.iter().map(Entry::Fold)).collect();
    let identity = |entry: &Entry| match entry {
        Entry::Site(state) => state.identity,
        Entry::Fold(fold) => fold.identity,
    };
    let identities: Vec<Identity> = entries.iter().map(identity).collect();
    let origin = Origin { image: process.image, ids: identities.iter().copied().zip(0..).collect(), identities };

    let mut sites = Vec::with_capacity(entries.len());
    for entry in entries {
        sites.push(match entry {
            Entry::Fold(fold) => fold.fill(blank(fold.traits, resolve(&fold.stack))),
            Entry::Site(state) => linked_site(state, process, &origin, resolve),
        });
    }

    let mut resolve = |id: StackId| resolve(&process.stacks.get(id));
    let misuse = |&Seen { kind, resource, stack, count, created, other }: &Seen| Misuse {
        kind,
        resource,
        stack: resolve(stack),
        count,
        created: resolve(created),
        other: resolve(other),
    };
    let misuses = process.misuses.iter().map(misuse).collect();
    let shared = |&((resource, stacks), turns): &((Resource, [StackId; 2]), u64)| SharedStream {
        resource,
        stacks: stacks.map(&mut resolve),
        turns,
    };
    let shared_streams = process.turns.iter().map(shared).collect();
    let held = |holders: &[(SiteName, Amount)]| -> Vec<Held> {
        holders.iter().filter_map(|&(name, amount)| Some(Held { site: origin.find(name)?, amount })).collect()
    };
    let out_of_memory = process.out_of_memory.as_ref().map(|failure| recording::OutOfMemory {
        stack: resolve(failure.stack),
        holders: held(&failure.holders),
        ..failure.facts.clone()
    });
    let peak =
        recording::Peak { time: process.peak.time, bytes: process.peak.bytes, holders: held(&process.peak.holders) };
    let peak = (peak.bytes > 0).then_some(peak);
    let is_root = process.facts.pid == root;
    (
        recording::Process { is_root, misuses, shared_streams, out_of_memory, peak, sites, ..process.facts.clone() },
        origin,
    )
}

/// A site, with the stacks of its references, and with the other sites that it refers to under their new ids.
fn linked_site(
    state: &SiteState,
    process: &ProcessDraft,
    origin: &Origin,
    resolve: &mut impl FnMut(&stacks::Stack) -> Stack,
) -> Site {
    // Only device objects refer to other sites, and those are never folded.
    let renumber = |old: SiteId| {
        let index = process.sites.binary_search_by_key(&old, |&(id, _)| id).ok();
        index.and_then(|index| origin.id(process.sites[index].1.identity)).unwrap_or_default()
    };
    let mut references = Vec::new();
    let was_retained = state.ledger.0.iter().any(|&(_, count)| count > 0);
    if was_retained {
        for &(stack, count) in &state.ledger.0 {
            references.push(Reference { stack: resolve(&process.stacks.get(stack)), count });
        }
    }
    let keeper = match state.traits.keeper {
        Keeper::Object(keeper) => Keeper::Object(renumber(keeper)),
        other => other,
    };
    Site {
        references,
        keeper,
        beside: origin.id(Fold::identity(state.traits, state.trunk)),
        resident: process.resident.get(&state.identity).cloned().unwrap_or_default(),
        origin: state.origin.map(renumber),
        threads: if process.facts.busy_threads.is_empty() { 0 } else { state.threads },
        bound_to: state.binding.as_ref().and_then(|binding| binding.memory).map(renumber),
        ..site(state, resolve(&state.stack))
    }
}

/// A site without a history.
fn blank(Traits { resource, on_driver_thread, ignored, .. }: Traits, stack: Stack) -> Site {
    Site { on_driver_thread, ignored, ..Site::new(resource, stack) }
}

/// All of a site that refers to no other site or stack.
fn site(state: &SiteState, stack: Stack) -> Site {
    let (series, hits) = (&state.series, state.series.hits());
    series.clone().into_site(Site {
        garbage: state.garbage(),
        most_garbage: state.swept.most_garbage_bytes,
        freed_in_full_collections: state.swept.in_full_collections,
        cached: state.swept.cached,
        launches: state.launches,
        is_capacity: state.is_capacity,
        device: state.device,
        on_host: state.binding.as_ref().is_some_and(|binding| binding.on_host),
        empty: state.binding.as_ref().map(|binding| binding.empty_at_last_hit).unwrap_or_default(),
        overrun_room: state.binding.as_ref().and_then(|binding| binding.overrun_room),
        names: state.names.clone(),
        queue_depth: state.queue_depth,
        estimated_hits: estimated_hits(hits, state.unseen_hits),
        undercounted: state.is_undercounted(),
        ages: (series.peak().objects > 0).then(|| state.ages.recorded(hits, series.last_hit().live, series.live())),
        ..blank(state.traits, stack)
    })
}
