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

/// What a finding is recognised by.
pub struct Print<'a> {
    pub finding: &'a Finding,
    /// Without the number that tells equal ids apart, which shifts when one of them is fixed.
    id: &'a str,
    owner: &'a str,
    /// The named functions that are not plumbing, innermost first.
    functions: Vec<&'a str>,
    line: Option<u32>,
}

/// Faults of different kinds are never the same.
type Kind = (Class, Resource, Option<MisuseKind>);

impl<'a> Print<'a> {
    pub fn new(side: Side<'a>, finding: &'a Finding) -> Print<'a> {
        let own = finding.stack.iter().filter(|&&id| !side.judgement.plumbing[id as usize]);
        let frames = own.map(|&id| &side.recording.frames[id as usize]);
        let mut functions: Vec<_> =
            frames.clone().filter_map(|frame| frame.function.as_deref()).map(across_builds).collect();
        functions.dedup();
        functions.truncate(DEPTH);
        Print {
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

    /// What another print must share to be worth a comparison.
    fn keys(&self) -> impl Iterator<Item = (Kind, &'a str)> {
        let names = [&self.finding.id, self.id, self.owner];
        names.into_iter().chain(self.functions.iter().copied().take(3)).map(|key| (self.kind(), key))
    }

    fn object_bytes(&self) -> f64 {
        let (rate, held) = (self.finding.rate, self.finding.held);
        if rate.objects > 0.0 { rate.bytes / rate.objects } else { held.bytes as f64 / held.objects.max(1) as f64 }
    }

    /// The weight of its functions that the other has too, and of all. Each counts half as much as the one inside it.
    fn shared_with(&self, other: &Print) -> (f64, f64) {
        let weighed = self.functions.iter().zip(std::iter::successors(Some(1.0), |weight| Some(weight / 2.0)));
        weighed.fold((0.0, 0.0), |(shared, all), (name, weight)| {
            (if other.functions.contains(name) { shared + weight } else { shared }, all + weight)
        })
    }

    /// How alike two findings are, if they may be the same at all.
    pub fn likeness(&self, other: &Print) -> Option<f64> {
        let ((mine, all_mine), (theirs, all_theirs)) = (self.shared_with(other), other.shared_with(self));
        let stacks = if all_mine + all_theirs > 0.0 { (mine + theirs) / (all_mine + all_theirs) } else { 1.0 };
        // Frames were only added or only lost, as by a wrapper, by inlining or by stripping.
        let is_nested = mine == all_mine || theirs == all_theirs;
        let (a, b) = (self.object_bytes(), other.object_bytes());
        let sizes = if a == b { 1.0 } else { a.min(b) / a.max(b) };
        let same_size = a > 0.0 && sizes >= 0.95;

        let is_same = match self.owner == other.owner {
            _ if self.id == other.id => true,
            true => stacks >= 0.8 || is_nested && (stacks >= 0.5 || same_size) || stacks >= 0.25 && same_size,
            // The code has moved to another module.
            false => stacks >= 0.7 && !self.functions.is_empty() && self.functions.first() == other.functions.first(),
        };
        let lines = self.line.zip(other.line).map_or(0.0, |(a, b)| 1.0 / (1.0 + f64::from(a.abs_diff(b))));
        let ids = f64::from(self.id == other.id) + 0.01 * f64::from(self.finding.id == other.finding.id);
        let holder = self.finding.container_name();
        let holders = f64::from(holder.is_some() && holder == other.finding.container_name());
        is_same.then_some(ids + stacks + 0.5 * (sizes + holders) + 0.1 * lines)
    }
}

/// For each of `before`, its counterpart in `after`. The most alike are paired first, and each at most once.
pub fn pair(before: &[Print], after: &[Print]) -> Vec<Option<usize>> {
    let (mut partners, mut is_taken) = (vec![None; before.len()], vec![false; after.len()]);
    // What one round leaves over is compared in the next, with candidates that were crowded out.
    loop {
        let mut index = FxHashMap::<_, Vec<usize>>::default();
        for (at, print) in after.iter().enumerate().filter(|&(at, _)| !is_taken[at]) {
            print.keys().for_each(|key| index.entry(key).or_default().push(at));
        }
        let mut pairs = Vec::new();
        for (old, print) in before.iter().enumerate().filter(|&(old, _)| partners[old].is_none()) {
            let lists = print.keys().filter_map(|key| index.get(&key));
            let mut candidates: Vec<usize> = lists.flat_map(|list| list.iter().take(MAX_CANDIDATES)).copied().collect();
            candidates.sort_unstable();
            candidates.dedup();
            pairs.extend(candidates.into_iter().filter_map(|new| Some((print.likeness(&after[new])?, old, new))));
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
