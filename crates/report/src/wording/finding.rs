//! What is said about one finding.

use super::stack;
use crate::Report;
use crate::words::{self, bytes, counted, printable, roughly};
use leakline_recording::{FrameId, MisuseKind, Resource, file_name};
use leakline_verdict::{Class, Finding, Role};
use std::collections::HashSet;

/// Without `--all`, this many retains are shown.
const RETAINS: usize = 2;

fn owner(finding: &Finding) -> String {
    let owner = printable(&finding.owner.module);
    if finding.owner.role == Role::Driver { format!("The driver ({owner})") } else { owner }
}

/// A leak's title, with the verb in the tense that is wanted.
pub fn leak_title(finding: &Finding, leaks: &str) -> String {
    let about = if finding.error.is_some() { "about " } else { "" };
    format!("{} {leaks} {about}{} each pass", owner(finding), words::rate(finding.resource, finding.rate))
}

/// One line about a leak, for a run that is still going on.
pub fn alert(report: Report, leak: &Finding) -> String {
    let (passes, place) = (counted(leak.passes.unwrap_or(0), "pass", "passes"), stack::place(report, &leak.stack));
    format!("so far, over {passes}, {}, at {place}. The report follows at the end.", title(leak))
}

/// Who does what, without a full stop.
pub fn title(finding: &Finding) -> String {
    let (owner, resource) = (owner(finding), finding.resource);
    let (held, name) = (words::amount(resource, finding.held), resource.name());
    match (finding.class, &finding.misuse) {
        (Class::Leak, _) => leak_title(finding, "leaks"),
        (_, Some(misuse)) => match misuse.kind {
            MisuseKind::ReleasedTwice if resource == Resource::Pool => {
                format!("{owner} returns a block to its pool twice")
            }
            MisuseKind::ReleasedTwice => format!("{owner} releases a {name} that it has released already"),
            MisuseKind::UsedAfterRelease => format!("{owner} uses a {name} after its last release"),
            MisuseKind::Overlap => format!("{owner} hands out a block of a pool that overlaps a live one"),
            MisuseKind::Raced => format!("{owner} changes one {name} from two threads at once"),
        },
        (Class::Backlog, _) => {
            format!("{owner} queues up to {} at once", counted(finding.held.objects, "command", "commands"))
        }
        (Class::Plateau, _) if finding.is_garbage => format!("{owner} left {held} for Python to collect"),
        (Class::Plateau, _) if finding.slowing || finding.undecided => format!("{owner} has grown to {held}"),
        (Class::Plateau, _) => format!("{owner} grew to {held} and stopped"),
        _ => format!("{owner} never released {held}"),
    }
}

/// Its owner and its resource, for a legend.
pub fn in_a_word(finding: &Finding) -> String {
    let what = if finding.class == Class::Backlog { "backlog" } else { finding.resource.name() };
    format!("{}, {what}", printable(&finding.owner.module))
}

/// `76 MiB so far`, for a leak.
pub fn so_far(finding: &Finding) -> Option<String> {
    match (finding.class, finding.held.bytes) {
        (Class::Leak, 0) => Some(format!("{} so far", words::count(finding.held.objects))),
        (Class::Leak, size) => Some(format!("{} so far", bytes(size as f64))),
        _ => None,
    }
}

/// Its floor through the loop, if that rises.
pub fn curve(finding: &Finding) -> Option<&[f64]> {
    let rises = finding.floor.last() > finding.floor.first();
    (rises && (finding.class != Class::Backlog || finding.rate.objects > 0.0)).then_some(&finding.floor)
}

/// Its stacks, each with a word for what happened there. None is empty.
pub fn stacks<'a>(report: Report, finding: &'a Finding) -> Vec<(&'static str, &'a [FrameId])> {
    let mut stacks: Vec<(_, &[FrameId])> = match &finding.misuse {
        Some(misuse) => {
            let other =
                if matches!(misuse.kind, MisuseKind::Raced | MisuseKind::Overlap) { "other" } else { "released" };
            vec![("call", &finding.stack), (other, &misuse.other), ("created", &misuse.created)]
        }
        None => vec![(if finding.class == Class::Backlog { "queued" } else { "created" }, &finding.stack)],
    };
    let retains = finding.retains.iter().take(if report.all { usize::MAX } else { RETAINS });
    stacks.extend(retains.map(|retain| ("retained", &retain[..])));
    stacks.retain(|(_, stack)| !stack.is_empty());
    stacks
}

/// The name of its class, as in JSON.
pub fn class(class: Class) -> &'static str {
    match class {
        Class::Leak => "leak",
        Class::Misuse => "misuse",
        Class::Backlog => "backlog",
        Class::Plateau => "plateau",
        Class::Unreleased => "unreleased",
    }
}

/// All else that is worth saying, in whole sentences.
pub fn remarks(report: Report, finding: &Finding) -> Vec<String> {
    let mut remarks = super::job::remarks(report, finding);
    let mut say = |wanted: bool, remark: String| remarks.extend(wanted.then_some(remark));
    let (leaks, count) = (finding.class == Class::Leak, finding.misuse.as_ref().map_or(0, |misuse| misuse.count));
    say(finding.excused.is_some(), format!("Excused: {}", printable(finding.excused.as_deref().unwrap_or_default())));
    say(!finding.retains.is_empty(), "No release balances that retain.".into());
    say(count > 1, format!("This happened {} times.", words::count(count)));
    let process = &report.recording.processes[finding.process];
    let parts =
        finding.sites.iter().filter(|_| leaks && !finding.is_handle).map(|&id| &process.sites[id as usize].stack);
    let (mut places, mut seen) = (Vec::new(), HashSet::new());
    for place in [&finding.stack].into_iter().chain(parts).map(|one| stack::place(report, one)) {
        places.extend(seen.insert(place.clone()).then_some(place));
    }
    let more = if places.len() > 3 { format!(" and {} more", places.len() - 3) } else { String::new() };
    say(places.len() > 1, format!("Smaller parts come from {}{more}.", places[1..places.len().min(3)].join(", ")));
    say(
        leaks && finding.folded_stacks > 0,
        "It is spread over stacks that were folded into their common caller, so its stack may stop short.".into(),
    );
    say(
        finding.phase.is_some(),
        format!("In the phase \"{}\".", printable(finding.phase.as_deref().unwrap_or_default())),
    );
    for &(resource, rate) in &finding.keeps {
        say(
            !finding.is_handle,
            match resource {
                Resource::CudaMapping => format!("It stays mapped, with {} each pass.", words::rate(resource, rate)),
                _ => format!("That keeps {} alive each pass, though released.", words::rate(resource, rate)),
            },
        );
    }
    let parts: String =
        finding.keeps.iter().map(|&(resource, rate)| format!(", and {}", words::rate(resource, rate))).collect();
    say(finding.is_handle, format!("That call makes a handle which is never destroyed. It holds this{parts}."));
    let devices = report.recording.processes[finding.process].devices.len();
    say(devices > 1 && finding.device.is_some(), format!("On CUDA device {}.", finding.device.unwrap_or(0)));
    if finding.class == Class::Backlog {
        let kept = bytes(finding.held.bytes as f64);
        say(finding.held.bytes > 0, format!("At the peak they kept {kept} of released objects alive."));
        say(
            !finding.undecided,
            "This is a backlog, not a leak: the memory comes back when the commands have run.".into(),
        );
    }
    say(
        finding.driver_host_rate >= 1.0,
        format!("The driver spends {} of host memory on this each pass.", bytes(finding.driver_host_rate)),
    );
    say(leaks && finding.owner.role == Role::Driver, "The program's own calls balance.".into());
    say(
        leaks && finding.slowing,
        "Growth is slowing a little. If this is a cache that is still filling, a longer run will tell.".into(),
    );
    say(
        finding.class == Class::Plateau && finding.rate.bytes + finding.rate.objects > 0.0,
        format!("Lately it grew by {} each pass.", words::rate(finding.resource, finding.rate)),
    );
    say(
        leaks && finding.passes != report.judgement.passes,
        match (&finding.spread, words::count(finding.passes.unwrap_or(0))) {
            (Some(_), passes) => format!("Its loop has {passes} passes."),
            (None, passes) => format!("It is in another loop, of {passes} passes."),
        },
    );
    let (name, others) = (printable(file_name(&process.executable)), finding.processes as u64 - 1);
    let alike = if others > 0 {
        format!(", and in {}", counted(others, "other process", "other processes"))
    } else {
        String::new()
    };
    say(!process.is_root || others > 0, format!("In {name} (pid {}){alike}.", process.pid));
    if let Some(error) = finding.error.filter(|_| leaks) {
        say(true, format!("The rate is estimated from a sample, to within {:.0}%.", (error * 100.0).ceil()));
    }
    if let Some(seconds) = finding.seconds_per_pass.filter(|_| leaks && finding.cost() > 0.0) {
        let (hourly, pace) = (bytes(finding.cost() / seconds * 3600.0), words::number(1.0 / seconds));
        say(true, format!("That is {hourly} an hour, at {pace} passes a second."));
    }
    if let Some(end) = finding.consequence {
        let time = finding.seconds_per_pass.map(|seconds| format!(" ({})", words::duration(seconds * end.passes)));
        let (size, when) =
            (bytes(end.bytes as f64), format!("{} passes{}", roughly(end.passes), time.unwrap_or_default()));
        say(end.fills_device, format!("At this rate the device's {size} are full after about {when}."));
        say(!end.fills_device, format!("At this rate {size} is lost after about {when}."));
    }
    remarks
}
