//! Facts that bear on the verdict and do not change it.

use crate::{Class, Finding};
use leakline_recording::{Exit, HeapMode, Recording, Site, file_name};

/// About how many stacks were folded into these sites.
pub fn folded_stacks<'a>(sites: impl Iterator<Item = &'a Site>) -> u64 {
    sites.filter_map(|site| site.folded.as_ref()).fold(0, |sum, folded| sum.saturating_add(folded.stacks().max(1)))
}

pub fn about_run(recording: &Recording) -> Vec<String> {
    let run = &recording.run;
    let mut notes: Vec<String> = run.unwatched.iter().map(|program| format!("Not watched: {program}.")).collect();
    if run.heap == HeapMode::Off {
        notes.push("Host memory was not watched (--heap off).".into());
    }
    if !run.exact_stacks
        && recording.processes.iter().flat_map(|process| &process.sites).any(|site| site.folded.is_some())
    {
        notes.push(
            "The heap had very many stacks, so some are folded into their common callers. No bytes are lost, but when those grew is an estimate. --heap exact keeps them apart.".into(),
        );
    }
    if run.processes_left_out > 0 {
        notes.push(format!("The {} least busy processes are left out.", run.processes_left_out));
    }
    let outlived = recording
        .processes
        .iter()
        .filter(|process| process.outlived && run.exit != Exit::Running && run.stop.is_none());
    for process in outlived {
        notes.push(format!(
            "{} (pid {}) was still running when the program ended.",
            file_name(&process.executable),
            process.pid
        ));
    }
    notes
}

/// Why the worst leak without a holder has none.
pub fn about_holders(recording: &Recording, findings: &[Finding]) -> Option<String> {
    let leak = findings.iter().find(|finding| finding.class == Class::Leak && finding.held_by.is_none())?;
    let process = &recording.processes[leak.process];
    let was_freed = leak.sites.iter().all(|&id| process.sites[id as usize].left().objects == 0);
    let why = match &process.not_searched {
        Some(why) => why,
        None if recording.run.heap != HeapMode::Exact => "that takes the whole heap, so run without `--heap`",
        None if was_freed => "the program freed it before there was time to look, so run for a few seconds",
        None if process.exit_began.is_some() => "the search did not come upon it, so try a longer run",
        None => "the process ended before there was time to look, so let it exit normally or run for a few seconds",
    };
    let which = if findings.iter().filter(|finding| finding.class == Class::Leak).count() > 1 {
        format!("the {} of {}", leak.resource.name(), leak.owner.module)
    } else {
        "the leak".into()
    };
    Some(format!("What holds {which} is not known: {why}."))
}
