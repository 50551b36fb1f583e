//! What is said about one finding.

use super::stack;
use crate::Report;
use crate::words::{self, counted, printable};
use leakline_recording::{FrameId, HolderKind, MisuseKind, Resource};
use leakline_verdict::{Class, Finding, Rate, Role};

/// Without `--all`, this many retains are shown.
const RETAINS: usize = 2;

fn owner(finding: &Finding) -> String {
    let owner = printable(&finding.owner.module);
    if finding.owner.role == Role::Driver { format!("The driver ({owner})") } else { owner }
}

/// So much of a finding's resource in each pass.
pub fn rate(finding: &Finding, rate: Rate) -> String {
    if finding.resident { words::resident(finding.resource, rate.bytes) } else { words::rate(finding.resource, rate) }
}

/// What a finding holds.
pub fn held(finding: &Finding) -> String {
    rate(finding, Rate { bytes: finding.held.bytes as f64, objects: finding.held.objects as f64 })
}

/// A leak's title, with its verb in the tense that is wanted.
pub fn leak_title(finding: &Finding, is_past: bool) -> String {
    let is_lost = finding.lost || finding.held_by.as_ref().is_some_and(|held_by| held_by.kind == HolderKind::Nothing);
    let (present, past) = match (finding.is_minor(), is_lost) {
        (true, false) => ("keeps", "kept"),
        (true, true) => ("loses", "lost"),
        (false, _) => ("leaks", "leaked"),
    };
    let (verb, about) = (if is_past { past } else { present }, if finding.error.is_some() { "about " } else { "" });
    format!("{} {verb} {about}{} each pass", owner(finding), rate(finding, finding.rate))
}

/// One line about a leak, for a run that is still going on.
pub fn alert(report: Report, leak: &Finding) -> String {
    let (passes, place) = (counted(leak.passes.unwrap_or(0), "pass", "passes"), stack::place(report, &leak.stack));
    format!("so far, over {passes}, {}, at {place}. The report follows at the end.", title(leak))
}

/// Who does what, without a full stop.
pub fn title(finding: &Finding) -> String {
    let (owner, resource) = (owner(finding), finding.resource);
    let (held, name) = (held(finding), resource.name());
    match (finding.class, &finding.misuse) {
        (Class::Leak, _) => leak_title(finding, false),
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
        (Class::Plateau, _) if finding.slowing || finding.undecided || finding.rate.bytes > 0.0 => {
            format!("{owner} has grown to {held}")
        }
        (Class::Plateau, _) => format!("{owner} grew to {held} and stopped"),
        _ if resource == Resource::Descriptor => format!("{owner} never closed {held}"),
        _ if resource == Resource::Thread => format!("{owner} never joined {held}"),
        _ => format!("{owner} never released {held}"),
    }
}

/// Its owner and its resource, for a legend.
pub fn in_a_word(finding: &Finding) -> String {
    let what = if finding.class == Class::Backlog { "backlog" } else { finding.resource.name() };
    format!("{}, {what}", printable(&finding.owner.module))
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
        None => {
            let made = match finding.resource {
                _ if finding.class == Class::Backlog => "queued",
                Resource::Descriptor => "opened",
                Resource::Thread => "started",
                Resource::FileMapping => "mapped",
                _ => "created",
            };
            vec![(made, &finding.stack)]
        }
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
