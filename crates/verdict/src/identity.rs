//! Ids that stay the same across runs and rebuilds: they are made of names, never of lines or addresses.

use crate::{Class, Finding};
use leakline_model::symbol_names::{for_id, module_stem};
use leakline_recording::{FrameKind, MisuseKind, Recording, Resource};
use rustc_hash::FxHashMap;

/// How many functions go into an id. Callers further out change more often than the fault does.
const FUNCTIONS: usize = 4;

/// FNV-1a, which, unlike the standard library's hash, will never change.
pub fn hash<'a>(parts: impl Iterator<Item = &'a str>) -> u64 {
    let bytes = parts.flat_map(|part| part.bytes().chain([0]));
    bytes.fold(0xcbf2_9ce4_8422_2325, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3))
}

/// The words for a kind of finding. Suppressions name ids, so these must never change.
fn kind(class: Class, misuse: Option<MisuseKind>) -> String {
    let class = match class {
        Class::Leak => "Leak",
        Class::Misuse => "Misuse",
        Class::Backlog => "Backlog",
        Class::Plateau => "Plateau",
        Class::Unreleased => "Unreleased",
    };
    let misuse = match misuse {
        None => "None",
        Some(MisuseKind::ReleasedTwice) => "Some(ReleasedTwice)",
        Some(MisuseKind::UsedAfterRelease) => "Some(UsedAfterRelease)",
        Some(MisuseKind::Raced) => "Some(Raced)",
        Some(MisuseKind::Overlap) => "Some(Overlap)",
    };
    format!("{class} {misuse}")
}

/// The 48 bits of an id. `functions` come innermost first.
fn number<'a>(kind: &'a str, resource: Resource, owner: &'a str, functions: impl Iterator<Item = &'a str>) -> u64 {
    hash([kind, resource.name(), module_stem(owner)].into_iter().chain(functions.map(for_id).take(FUNCTIONS))) >> 16
}

/// Names the findings of one process. Those that would share an id are numbered in the order of their lines. One that
/// was split off for its holder has the other's id, a dot and a number, since a run that finds no holders has no parts.
pub fn assign(recording: &Recording, plumbing: &[bool], findings: &mut [Finding]) {
    let frames = |finding: &Finding| {
        let shown = finding.stack.iter().map(|&id| (&recording.frames[id as usize], plumbing[id as usize]));
        shown
            .filter(|(frame, plumbing)| !plumbing || frame.kind == FrameKind::Api)
            .map(|(frame, _)| frame)
            .collect::<Vec<_>>()
    };
    let mut order: Vec<usize> = (0..findings.len()).collect();
    order.sort_by_cached_key(|&index| {
        let lines: Vec<_> = frames(&findings[index]).iter().map(|frame| (frame.line, frame.offset)).collect();
        (findings[index].split_from.is_some(), lines)
    });
    let mut used = FxHashMap::<String, u32>::default();
    for index in order {
        let finding = &findings[index];
        let is_whole =
            |other: &&Finding| other.class == finding.class && other.sites.first() == finding.split_from.as_ref();
        let whole = finding.split_from.and_then(|_| findings.iter().find(is_whole));
        let kind = kind(finding.class, finding.misuse.as_ref().map(|misuse| misuse.kind));
        let functions = frames(finding).into_iter().filter_map(|frame| frame.function.as_deref());
        let hash = format!("{:012x}", number(&kind, finding.resource, &finding.owner.module, functions));
        let mut count = |name: &str| *used.entry(name.to_owned()).and_modify(|count| *count += 1).or_insert(1);
        let id = match whole {
            Some(whole) => format!("{}.{}", whole.id, count(&format!("{}.", whole.id)) + 1),
            None => match count(&hash) {
                1 => hash,
                count => format!("{hash}-{count}"),
            },
        };
        let finding = &mut findings[index];
        (finding.id, finding.maker) = (id, finding.owner.clone());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_are_those_that_released_versions_gave() {
        let pinned = [
            (Class::Leak, None, "f88c9e8135cd"),
            (Class::Backlog, None, "2d566a900475"),
            (Class::Plateau, None, "d4611e944e7d"),
            (Class::Unreleased, None, "8c31aaa9c4c7"),
            (Class::Misuse, Some(MisuseKind::ReleasedTwice), "6dce57385861"),
            (Class::Misuse, Some(MisuseKind::UsedAfterRelease), "e27e0580c4ad"),
            (Class::Misuse, Some(MisuseKind::Raced), "dddc782e8574"),
            (Class::Misuse, Some(MisuseKind::Overlap), "09af8b97297c"),
        ];
        for (class, misuse, id) in pinned {
            let functions = ["clCreateBuffer", "upload.isra.0", "step [clone .cold]", "run", "main"];
            let kind = kind(class, misuse);
            let number = number(&kind, Resource::ClMem, "libfoo-1a2b.so.3", functions.into_iter());
            assert_eq!(format!("{number:012x}"), id, "{kind}");
        }
    }
}
