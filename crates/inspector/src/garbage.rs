//! Finds the cycle that keeps garbage waiting. Garbage takes the same addresses again and again, so stale pointers lead
//! to most of it, and whether a root reaches it says nothing. The cycle is looked for just above the objects instead.

use crate::graph::Node;
use crate::leaks::Leaks;
use crate::python::Python;
use leakline_recording::{HeldBy, HolderKind};
use rustc_hash::FxHashSet;

/// From a tensor's data up to an instance and its bound method there are about so many blocks.
const LEVELS: usize = 10;
/// No more of the blocks above a sample are looked at.
const MAX_ANCESTORS: usize = 4096;
/// The blocks that Python's free lists hand from one line to another are no larger.
const REUSED_BYTES: u32 = 256;

/// The cycle of Python objects that at least half of a sample hangs from, if there is one.
pub fn cycle_above(sample: &[Node], leaks: &Leaks, python: &Python) -> Option<HeldBy> {
    let graph = leaks.graph;
    // The parts of garbage are from sites that have had garbage before. A stale pointer in a table leads up to everything.
    let has_had_garbage = |node: &Node| leaks.site(Some(*node)).is_some_and(|site| site.most_garbage > 0);
    let may_be_part = |node: &Node| graph.nodes[*node as usize].bytes <= REUSED_BYTES || has_had_garbage(node);
    let mut ancestors: FxHashSet<Node> = sample.iter().copied().collect();
    let mut is_ancestor = vec![false; graph.nodes.len()];
    for _ in 0..LEVELS {
        for &node in &ancestors {
            is_ancestor[node as usize] = true;
        }
        let leads_there = |from: Node| graph.edges(from).iter().any(|edge| is_ancestor[edge.node() as usize]);
        let is_new_parent = |node: &Node| !is_ancestor[*node as usize] && leads_there(*node) && may_be_part(node);
        let room = MAX_ANCESTORS.saturating_sub(ancestors.len());
        ancestors.extend((0..graph.with_memory as Node).filter(is_new_parent).take(room));
        // A cycle that most of the sample has is found as soon as it is closed, and before others come into reach.
        let (path, count) = python.cycle_among(graph, ancestors.iter().copied(), has_had_garbage).unwrap_or_default();
        if count * 2 >= sample.len() && count > 0 {
            let (sampled, agreeing) = (sample.len() as u32, count.min(sample.len()) as u32);
            return Some(HeldBy { kind: HolderKind::Cycle, path, sampled, agreeing, ..HeldBy::default() });
        }
    }
    None
}
