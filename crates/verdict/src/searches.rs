//! Says what is worth a search of a process's memory. The session makes the inspector's request from this.

use crate::{Class, Finding, Judgement, Role};
use leakline_recording::{Amount, HolderKind, Recording, Resource, Site, SiteId, is_much_garbage};
use rustc_hash::FxHashSet;

/// How many leaks of a process are looked into, and how many sites of each.
const MAX_LEAKS: usize = 256;
const MAX_SITES: usize = 4;
/// Each line of the user's function may fill a container of its own, so one site of so many more lines is too.
const MAX_LINES: usize = 8;
/// Less host memory than this is worth little of the program's time.
const LITTLE_BYTES: u64 = 1 << 20;
/// A leak is searched for while one part in this many of it is left. A smaller rest has other holders.
const LEAST_PART_LEFT: u64 = 4;

/// The findings of a process whose holders matter. Those are its leaks, and growth that is in doubt: that may turn out
/// to have a leak's holder, or to be a leak when its holder is gone. So is what a watched cell or block has kept.
pub fn findings(judgement: &Judgement, process: usize) -> Vec<&Finding> {
    let own = judgement.findings.iter().filter(|found| found.process == process);
    let has_leak = own.clone().any(|found| found.class == Class::Leak);
    let is_wanted = |found: &&Finding| match found.class {
        Class::Leak => true,
        _ if found.is_kept => true,
        Class::Plateau => found.undecided && (has_leak || found.held.bytes >= LITTLE_BYTES),
        _ => false,
    };
    own.filter(is_wanted).take(MAX_LEAKS).collect()
}

/// Whether some findings are all of the host, and together hold too little to be worth much time.
pub fn are_little(findings: &[&Finding]) -> bool {
    let held: Amount = findings.iter().map(|finding| finding.held).sum();
    held.bytes < LITTLE_BYTES && findings.iter().all(|finding| finding.resource.is_host())
}

/// The sites that stand for some findings in a search for holders. Only those are given that `is_open` to one.
pub fn sites_for_holders(
    recording: &Recording,
    judgement: &Judgement,
    findings: &[&Finding],
    is_open: impl Fn(&Site) -> bool,
) -> Vec<SiteId> {
    let mut open = Vec::new();
    for finding in findings {
        // Descriptors and threads are known by numbers, which can't be searched for.
        if matches!(finding.resource, Resource::Descriptor | Resource::Handle | Resource::Thread)
            || !is_still_there(recording, finding)
        {
            continue;
        }
        for id in telling_sites(recording, &judgement.plumbing, finding) {
            let site = &recording.processes[finding.process].sites[id as usize];
            // A pool's segments are held by that pool, which is no news.
            if site.left().objects > 0 && !site.is_capacity && is_open(site) {
                open.push(id);
            }
        }
    }
    open
}

/// Whether the program still has a good part of what a finding held.
fn is_still_there(recording: &Recording, finding: &Finding) -> bool {
    let sites = finding.sites.iter().map(|&id| &recording.processes[finding.process].sites[id as usize]);
    let left: Amount = sites.map(|site| site.estimate(site.left())).sum();
    left.objects >= finding.held.objects / LEAST_PART_LEFT || left.bytes > finding.held.bytes / LEAST_PART_LEFT
}

/// A finding's largest sites, and the largest of each other line of the user's.
fn telling_sites(recording: &Recording, plumbing: &[bool], finding: &Finding) -> Vec<SiteId> {
    let line_of = |site: SiteId| {
        let stack = &recording.processes[finding.process].sites[site as usize].stack;
        let own = stack.iter().find(|&&frame| !plumbing[frame as usize])?;
        Some(recording.frames[*own as usize].line)
    };
    let (largest, others) = finding.sites.split_at(finding.sites.len().min(MAX_SITES));
    let mut sites = largest.to_vec();
    if finding.maker.role == Role::Program {
        let mut lines: FxHashSet<_> = largest.iter().map(|&site| line_of(site)).collect();
        sites.extend(others.iter().filter(|&&site| lines.insert(line_of(site))).take(MAX_LINES));
    }
    sites
}

/// The sites that have had much garbage, and whose cycle is not known. Before the first collection such a site looks
/// like a leak, and a search may have come to it then by a stale word of a thread's.
pub fn sites_for_cycles(recording: &Recording, process: usize) -> Vec<SiteId> {
    let is_open = |site: &Site| {
        is_much_garbage(site.resource, site.most_garbage)
            && site.held_by.as_ref().is_none_or(|held_by| held_by.kind == HolderKind::Stack)
    };
    let sites = (0..).zip(&recording.processes[process].sites);
    sites.filter(|(_, site)| is_open(site)).map(|(id, _)| id).take(MAX_LEAKS).collect()
}

/// The sites whose unreferenced objects are worth counting, in a recording of one process: those of its [`findings`],
/// and the suspects. Only plain memory can be counted, since a driver knows of all its objects, and a pool of all its blocks.
pub fn sites_to_count(recording: &Recording, judgement: &Judgement) -> Vec<SiteId> {
    let of_findings = findings(judgement, 0).into_iter().flat_map(|finding| &finding.sites);
    let suspects = judgement.suspects.first().into_iter().flatten();
    let is_plain_memory = |site: &SiteId| {
        let resource = recording.processes[0].sites[*site as usize].resource;
        matches!(resource, Resource::Heap | Resource::Mmap | Resource::FileMapping)
    };
    of_findings.chain(suspects).copied().filter(is_plain_memory).collect()
}
