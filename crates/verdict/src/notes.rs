//! Facts that bear on the verdict and do not change it.

use crate::{Class, Finding, NoHolder, Note};
use leakline_recording::{HeapMode, Recording, Resource, Site};

/// A loop that has leaked for this long has usually been searched.
const SEARCHED_WITHIN_SECONDS: f64 = 5.0;

/// About how many stacks were folded into these sites.
pub fn folded_stacks<'a>(sites: impl Iterator<Item = &'a Site>) -> u64 {
    sites.filter_map(|site| site.folded.as_ref()).fold(0, |sum, folded| sum.saturating_add(folded.stacks().max(1)))
}

pub fn about_run(recording: &Recording) -> Vec<Note> {
    let run = &recording.run;
    let mut notes = Vec::new();
    if run.heap == HeapMode::Off {
        notes.push(Note::HeapOff);
    }
    if !run.exact_stacks
        && recording.processes.iter().flat_map(|process| &process.sites).any(|site| site.folded.is_some())
    {
        notes.push(Note::StacksFolded);
    }
    if run.processes_left_out > 0 {
        notes.push(Note::ProcessesLeftOut(run.processes_left_out));
    }
    notes
}

/// Why the worst leak without a holder has none.
pub fn about_holders(recording: &Recording, findings: &[Finding]) -> Option<Note> {
    // A minor leak among others gets one line, and no word on its holder.
    let leaks = findings.iter().filter(|finding| finding.class == Class::Leak).count();
    let is_beside_more = |finding: &Finding| finding.is_small() && leaks > 1;
    // A number or a thread has no address that a pointer could show.
    let can_be_held = |finding: &Finding| !matches!(finding.resource, Resource::Descriptor | Resource::Thread);
    let leak = findings.iter().find(|finding| {
        finding.class == Class::Leak && finding.held_by.is_none() && can_be_held(finding) && !is_beside_more(finding)
    })?;
    let process = &recording.processes[leak.process];
    let sites = || leak.sites.iter().map(|&id| &process.sites[id as usize]);
    let was_freed = sites().all(|site| site.left().objects <= site.peak.objects / 4);
    let has_python = process.python.as_ref().is_some_and(|python| python.frames);
    let seconds = leak.seconds_per_pass.zip(leak.passes).map_or(0.0, |(seconds, passes)| seconds * passes as f64);
    let was_brief = seconds < SEARCHED_WITHIN_SECONDS;
    let unnamed = sites().find_map(|site| site.unnamed).map(NoHolder::Unnamed);
    let why = match process.not_searched.clone().map(NoHolder::NotSearched).or(unnamed) {
        Some(why) => why,
        None if recording.run.heap != HeapMode::Exact && !has_python => NoHolder::HeapNotExact,
        None if was_freed => NoHolder::Freed { was_brief },
        // A named segment that is no longer mapped has no address either, and no longer run would show one.
        None if leak.resource == Resource::FileMapping => return None,
        None if process.exit_began.is_some() => NoHolder::NotFound,
        None => NoHolder::EndedEarly { was_brief },
    };
    Some(Note::HolderUnknown { leak: (leaks > 1).then(|| (leak.resource, leak.owner.module.clone())), why })
}
