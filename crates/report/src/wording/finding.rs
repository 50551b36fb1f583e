//! What is said about one finding.

use crate::Report;
use crate::words::{self, counted, printable};
use leakline_recording::{FrameId, MisuseKind, Resource};
use leakline_verdict::{Class, Finding, Rate, Role};

/// Without `--all`, this many retains are shown.
const RETAINS: usize = 2;

pub fn owner(finding: &Finding) -> String {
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

/// Who does what, without a full stop. A leak on its own is a detail of a [cause](super::cause).
pub fn title(finding: &Finding) -> String {
    let (owner, resource) = (owner(finding), finding.resource);
    let (held, name) = (held(finding), resource.name());
    match (finding.class, &finding.misuse) {
        (Class::Leak, _) => format!("{owner} leaks {} each pass", rate(finding, finding.rate)),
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
        (Class::Plateau, _) if finding.pool_in_use.is_some() => format!("A pool has taken {held} for {owner}"),
        (Class::Plateau, _) if finding.is_garbage => format!("{owner} left {held} for Python to collect"),
        (Class::Plateau, _) if finding.slowing || finding.undecided || finding.rate.bytes > 0.0 => {
            format!("{owner} has grown to {held}")
        }
        (Class::Plateau, _) => format!("{owner} grew to {held} and stopped"),
        _ if matches!(resource, Resource::Descriptor | Resource::Handle) => format!("{owner} never closed {held}"),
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
                Resource::Descriptor | Resource::Handle => "opened",
                Resource::Thread => "started",
                Resource::FileMapping => "mapped",
                _ => "created",
            };
            vec![(made, &finding.stack)]
        }
    };
    let retains = finding.retains.iter().take(report.limit(RETAINS));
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
