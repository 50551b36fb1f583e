//! Ids that stay the same across runs and rebuilds: they are made of names, never of lines or addresses.

use crate::{Class, Finding};
use leakline_recording::{FrameKind, MisuseKind, Recording, Resource};
use rustc_hash::FxHashMap;

/// How many functions go into an id. Callers further out change more often than the fault does.
const FUNCTIONS: usize = 4;

/// A module's name without what changes from one version to the next: `libfoo-1a2b.so.3` is `libfoo`.
fn stem(module: &str) -> &str {
    module.split(['.', '-']).next().unwrap_or(module)
}

/// A function's name without the marks of the compiler's copies.
fn plain(function: &str) -> &str {
    [" [clone", ".constprop", ".isra", ".part", ".cold", ".llvm"]
        .iter()
        .fold(function, |name, mark| name.split(mark).next().unwrap_or(name))
}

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
    hash([kind, resource.name(), stem(owner)].into_iter().chain(functions.map(plain).take(FUNCTIONS))) >> 16
}

/// Names the findings of one process. Those that would share an id are numbered in the order of their lines.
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
        frames(&findings[index]).iter().map(|frame| (frame.line, frame.offset)).collect::<Vec<_>>()
    });
    let mut used = FxHashMap::<u64, u32>::default();
    for index in order {
        let finding = &mut findings[index];
        let kind = kind(finding.class, finding.misuse.as_ref().map(|misuse| misuse.kind));
        let functions = frames(finding).into_iter().filter_map(|frame| frame.function.as_deref());
        finding.maker = finding.owner.clone();
        let hash = number(&kind, finding.resource, &finding.owner.module, functions);
        let count = used.entry(hash).and_modify(|count| *count += 1).or_insert(1);
        finding.id = if *count == 1 { format!("{hash:012x}") } else { format!("{hash:012x}-{count}") };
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
