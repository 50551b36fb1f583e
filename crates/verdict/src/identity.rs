//! Ids that stay the same across runs and rebuilds: they are made of names, never of lines or addresses.

use crate::Finding;
use leakline_recording::{FrameKind, Recording};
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
fn hash<'a>(parts: impl Iterator<Item = &'a str>) -> u64 {
    let bytes = parts.flat_map(|part| part.bytes().chain([0]));
    bytes.fold(0xcbf2_9ce4_8422_2325, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3))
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
        let kind = format!("{:?} {:?}", finding.class, finding.misuse.as_ref().map(|misuse| misuse.kind));
        let functions =
            frames(finding).into_iter().filter_map(|frame| frame.function.as_deref()).map(plain).take(FUNCTIONS);
        let hash =
            hash([&kind[..], finding.resource.name(), stem(&finding.owner.module)].into_iter().chain(functions)) >> 16;
        let count = used.entry(hash).and_modify(|count| *count += 1).or_insert(1);
        finding.id = if *count == 1 { format!("{hash:012x}") } else { format!("{hash:012x}-{count}") };
    }
}
