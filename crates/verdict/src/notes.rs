//! Facts that bear on the verdict and do not change it.

use crate::{Finding, Judgement, MINOR_BYTES_GAINED, NoHolder, Note, Severity, View, best_held};
use leakline_recording::{HeapMode, Process, Recording, Resource, Site};

/// A loop that has leaked for this long has usually been searched.
const SEARCHED_WITHIN_SECONDS: f64 = 5.0;

/// About how many stacks were folded into these sites.
pub fn folded_stacks<'a>(sites: impl Iterator<Item = &'a Site>) -> u64 {
    sites.filter_map(|site| site.folded.as_ref()).fold(0, |sum, folded| sum.saturating_add(folded.stacks().max(1)))
}

/// The start-up of a graphics driver has thousands of stacks, and those that are folded hold next to nothing.
fn has_folds_of_note(process: &Process) -> bool {
    let folds = process.sites.iter().filter(|site| site.folded.is_some());
    let bytes = folds.map(|site| site.peak.bytes).reduce(u64::saturating_add);
    bytes.is_some_and(|bytes| bytes >= MINOR_BYTES_GAINED || process.devices.is_empty())
}

/// `views` are those of the processes that are judged.
pub fn about_run(recording: &Recording, views: &[View]) -> Vec<Note> {
    let run = &recording.run;
    let mut notes = Vec::new();
    if run.heap == HeapMode::Off {
        notes.push(Note::HeapOff);
    }
    if !run.exact_stacks && views.iter().any(|view| has_folds_of_note(view.process)) {
        notes.push(Note::StacksFolded);
    }
    if run.processes_left_out > 0 {
        notes.push(Note::ProcessesLeftOut(run.processes_left_out));
    }
    notes
}

/// Why the worst cause without a holder has none.
pub fn about_holders(recording: &Recording, judgement: &Judgement) -> Option<Note> {
    // A minor cause beside other news gets one line, and no word on its holder.
    let is_alone = judgement.causes.len() == 1;
    let is_only_news = is_alone && judgement.doubts.is_empty();
    let shown = judgement.causes.iter().filter(|cause| is_only_news || cause.severity == Severity::Serious);
    let unheld = shown.map(|cause| judgement.findings_of(cause)).filter(|leaks| best_held(*leaks).is_none());
    // A number or a thread has no address that a pointer could show, and a pool holds its own segments.
    let can_be_held = |leak: &&Finding| {
        !matches!(leak.resource, Resource::Descriptor | Resource::Handle | Resource::Thread)
            && leak.pool_in_use.is_none()
    };
    let leak = unheld.filter_map(<[Finding]>::first).find(can_be_held)?;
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
    Some(Note::HolderUnknown { leak: (!is_alone).then(|| (leak.resource, leak.owner.module.clone())), why })
}
