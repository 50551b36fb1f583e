//! Which sites of a process are searched for.

use leakline_recording::{Amount, HolderKind, Recording, Resource, Site, SiteId, is_much_garbage};
use leakline_verdict::{Class, Finding, Judgement, Role};
use rustc_hash::FxHashSet;

/// How many leaks of a process are looked into, and how many sites of each.
const MAX_LEAKS: usize = 256;
const MAX_SITES: usize = 4;
/// Each line of the user's function may fill a container of its own, so one site of so many more lines is too.
const MAX_LINES: usize = 8;
/// Less host memory than this is worth little of the program's time.
const LITTLE_BYTES: u64 = 1 << 20;

pub fn leaks_of(judgement: &Judgement, process: usize) -> impl Iterator<Item = &Finding> + Clone {
    let own = judgement.findings.iter().filter(move |found| found.process == process);
    // Growth that is in doubt may turn out to have a leak's holder, or to be a leak when its holder is gone.
    let has_leak = own.clone().any(|found| found.class == Class::Leak && !found.is_minor());
    let is_wanted = move |found: &Finding| found.undecided && (has_leak || found.held.bytes >= LITTLE_BYTES);
    own.filter(move |found| found.class == Class::Leak || found.class == Class::Plateau && is_wanted(found))
        .take(MAX_LEAKS)
}

pub fn are_little<'a>(mut leaks: impl Iterator<Item = &'a Finding> + Clone) -> bool {
    leaks.clone().map(|leak| leak.held).sum::<Amount>().bytes < LITTLE_BYTES
        && leaks.all(|leak| leak.resource.is_host())
}

/// Whether the program still has a good part of a leak. What is left of one that it has freed has other holders.
fn is_still_there(recording: &Recording, leak: &Finding) -> bool {
    let sites = leak.sites.iter().map(|&id| &recording.processes[leak.process].sites[id as usize]);
    let left: Amount = sites.map(|site| site.estimate(site.left())).sum();
    left.objects >= leak.held.objects / 4 || left.bytes > leak.held.bytes / 4
}

/// A leak's largest sites, and the largest of each other line.
fn telling_sites(recording: &Recording, plumbing: &[bool], leak: &Finding) -> Vec<SiteId> {
    let line = |id: SiteId| {
        let own = recording.processes[leak.process].sites[id as usize].stack.iter().find(|&&id| !plumbing[id as usize]);
        own.map(|&id| recording.frames[id as usize].line)
    };
    let (largest, others) = leak.sites.split_at(leak.sites.len().min(MAX_SITES));
    let mut lines: FxHashSet<_> = largest.iter().map(|&id| line(id)).collect();
    let of_new_lines = others.iter().filter(|&&id| leak.maker.role == Role::Program && lines.insert(line(id)));
    largest.iter().chain(of_new_lines.take(MAX_LINES)).copied().collect()
}

/// The sites of some leaks that have objects, and that `is_open` to a search.
pub fn open_sites<'a>(
    (recording, plumbing): (&Recording, &[bool]),
    leaks: impl Iterator<Item = &'a Finding>,
    is_open: impl Fn(&Site) -> bool,
) -> Vec<SiteId> {
    // Descriptors and threads are known by numbers, which can't be searched for.
    let has_address = |leak: &&Finding| !matches!(leak.resource, Resource::Descriptor | Resource::Thread);
    let mut open = Vec::new();
    for leak in leaks.filter(has_address).filter(|leak| is_still_there(recording, leak)) {
        open.extend(telling_sites(recording, plumbing, leak).into_iter().filter(|&id| {
            let site = &recording.processes[leak.process].sites[id as usize];
            // A pool's segments are held by that pool, which is no news.
            site.left().objects > 0 && !site.is_capacity && is_open(site)
        }));
    }
    open
}

/// The sites that have had much garbage, and whose cycle is not known. Before the first collection such a site looks
/// like a leak, and a search may have come to it then by a stale word of a thread's.
pub fn garbage_sites(recording: &Recording, process: usize) -> Vec<SiteId> {
    let is_open = |site: &Site| {
        is_much_garbage(site.resource, site.most_garbage)
            && site.held_by.as_ref().is_none_or(|held_by| held_by.kind == HolderKind::Stack)
    };
    (0..)
        .zip(&recording.processes[process].sites)
        .filter(|(_, site)| is_open(site))
        .map(|(id, _)| id)
        .take(MAX_LEAKS)
        .collect()
}

/// The last look settles every holder but a global, so that a report does not depend on when the others were made.
pub fn is_open_at_last(site: &Site) -> bool {
    site.held_by.as_ref().is_none_or(|held_by| held_by.kind != HolderKind::Global)
}
