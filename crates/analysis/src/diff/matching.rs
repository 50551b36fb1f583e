//! Finds the same fault in two runs. An id survives a rebuild, but not a renamed function, a new wrapper or a
//! stripped library, so faults are also matched by how alike their owners, stacks and objects are.

use super::Side;
use leakline_model::symbol_names::{across_builds, module_across_builds};
use leakline_recording::{MisuseKind, Resource};
use leakline_verdict::{Class, Finding, Role};
use rustc_hash::FxHashMap;

/// Functions further out than this say nothing about a fault.
const DEPTH: usize = 12;
/// A fault is compared with at most this many others for each thing that they have in common.
const MAX_CANDIDATES: usize = 64;

/// So many of a fault's innermost functions are used to look up its candidates.
const KEY_FUNCTIONS: usize = 3;

// How much of two stacks must agree, by the weights of `Fingerprint::shared_with`, for the faults to be the same. The
// more else agrees, the less is asked of the stacks.
/// With the same owner, and nothing else in common.
const STACKS_ALONE: f64 = 0.8;
/// With another owner, but the same innermost function.
const STACKS_IF_MOVED: f64 = 0.7;
/// With the same owner, if one stack has all the functions of the other.
const STACKS_IF_NESTED: f64 = 0.5;
/// With the same owner, and objects of the same size.
const STACKS_IF_SAME_SIZE: f64 = 0.25;
/// Sizes are worked out from estimated rates, so the smaller need only be this part of the larger to be the same.
const SAME_SIZE: f64 = 0.95;

// What each likeness adds to the score by which candidates are ranked. An equal id and equal stacks add 1 each.
/// The size of the objects, and the name of their container, each tell apart faults with the same stack.
const SIZE_AND_HOLDER_WEIGHT: f64 = 0.5;
/// Lines move with every edit.
const LINE_WEIGHT: f64 = 0.1;
/// The number that tells equal ids apart only breaks a tie.
const NUMBERED_ID_WEIGHT: f64 = 0.01;

/// What a finding is recognised by.
pub struct Fingerprint<'a> {
    pub finding: &'a Finding,
    /// Without the number that tells equal ids apart, which shifts when one of them is fixed.
    id: &'a str,
    owner: &'a str,
    /// The named functions that are not plumbing, innermost first.
    functions: Vec<&'a str>,
    /// The innermost line that is not plumbing.
    line: Option<u32>,
}

/// Faults of different kinds are never the same.
type Kind = (Class, Resource, Option<MisuseKind>);

impl<'a> Fingerprint<'a> {
    pub fn new(side: Side<'a>, finding: &'a Finding) -> Fingerprint<'a> {
        let own = finding.stack.iter().filter(|&&id| !side.judgement.plumbing[id as usize]);
        let frames = own.map(|&id| &side.recording.frames[id as usize]);
        let mut functions: Vec<_> =
            frames.clone().filter_map(|frame| frame.function.as_deref()).map(across_builds).collect();
        functions.dedup();
        functions.truncate(DEPTH);
        Fingerprint {
            finding,
            id: finding.id_of_whole().split('-').next().unwrap_or_default(),
            // Two builds of a program often lie side by side under two names.
            owner: if finding.maker.role == Role::Program { "" } else { module_across_builds(&finding.maker.module) },
            functions,
            line: frames.filter_map(|frame| frame.line).next(),
        }
    }

    fn kind(&self) -> Kind {
        (self.finding.class, self.finding.resource, self.finding.misuse.as_ref().map(|misuse| misuse.kind))
    }

    /// What another fingerprint must share to be worth a comparison.
    fn keys(&self) -> impl Iterator<Item = (Kind, &'a str)> {
        let names = [&self.finding.id, self.id, self.owner];
        names.into_iter().chain(self.functions.iter().copied().take(KEY_FUNCTIONS)).map(|key| (self.kind(), key))
    }

    fn object_bytes(&self) -> f64 {
        let (rate, held) = (self.finding.rate, self.finding.held);
        if rate.objects > 0.0 { rate.bytes / rate.objects } else { held.bytes as f64 / held.objects.max(1) as f64 }
    }

    /// The weight of its functions that the other has too, and of all. Each counts half as much as the one inside it.
    fn shared_with(&self, other: &Fingerprint) -> (f64, f64) {
        let (mut shared, mut all, mut weight) = (0.0, 0.0, 1.0);
        for name in &self.functions {
            if other.functions.contains(name) {
                shared += weight;
            }
            all += weight;
            weight /= 2.0;
        }
        (shared, all)
    }

    /// How alike two findings are, if they may be the same at all.
    pub fn likeness(&self, other: &Fingerprint) -> Option<f64> {
        let ((mine, all_mine), (theirs, all_theirs)) = (self.shared_with(other), other.shared_with(self));
        let stacks = if all_mine + all_theirs > 0.0 { (mine + theirs) / (all_mine + all_theirs) } else { 1.0 };
        // Frames were only added or only lost, as by a wrapper, by inlining or by stripping.
        let is_nested = mine == all_mine || theirs == all_theirs;
        let (a, b) = (self.object_bytes(), other.object_bytes());
        let sizes = if a == b { 1.0 } else { a.min(b) / a.max(b) };
        let is_same_size = a > 0.0 && sizes >= SAME_SIZE;

        let is_same = if self.id == other.id {
            true
        } else if self.owner == other.owner {
            stacks >= STACKS_ALONE
                || is_nested && (stacks >= STACKS_IF_NESTED || is_same_size)
                || is_same_size && stacks >= STACKS_IF_SAME_SIZE
        } else {
            // The code may have moved to another module.
            stacks >= STACKS_IF_MOVED && !self.functions.is_empty() && self.functions.first() == other.functions.first()
        };
        let lines = self.line.zip(other.line).map_or(0.0, |(a, b)| 1.0 / (1.0 + f64::from(a.abs_diff(b))));
        let ids = f64::from(self.id == other.id) + NUMBERED_ID_WEIGHT * f64::from(self.finding.id == other.finding.id);
        let holder = self.finding.container_name();
        let holders = f64::from(holder.is_some() && holder == other.finding.container_name());
        is_same.then_some(ids + stacks + SIZE_AND_HOLDER_WEIGHT * (sizes + holders) + LINE_WEIGHT * lines)
    }
}

/// For each of `before`, its counterpart in `after`. The most alike are paired first, and each at most once.
pub fn pair(before: &[Fingerprint], after: &[Fingerprint]) -> Vec<Option<usize>> {
    let (mut partners, mut is_taken) = (vec![None; before.len()], vec![false; after.len()]);
    // What one round leaves over is compared in the next, with candidates that were crowded out.
    loop {
        let mut index = FxHashMap::<_, Vec<usize>>::default();
        for (at, fingerprint) in after.iter().enumerate().filter(|&(at, _)| !is_taken[at]) {
            for key in fingerprint.keys() {
                index.entry(key).or_default().push(at);
            }
        }
        let mut pairs = Vec::new();
        for (old, fingerprint) in before.iter().enumerate().filter(|&(old, _)| partners[old].is_none()) {
            let lists = fingerprint.keys().filter_map(|key| index.get(&key));
            let mut candidates: Vec<usize> = lists.flat_map(|list| list.iter().take(MAX_CANDIDATES)).copied().collect();
            candidates.sort_unstable();
            candidates.dedup();
            pairs.extend(candidates.into_iter().filter_map(|new| Some((fingerprint.likeness(&after[new])?, old, new))));
        }
        if pairs.is_empty() {
            return partners;
        }
        pairs.sort_by(|a, b| b.0.total_cmp(&a.0));
        for (_, old, new) in pairs {
            if partners[old].is_none() && !is_taken[new] {
                (partners[old], is_taken[new]) = (Some(new), true);
            }
        }
    }
}
