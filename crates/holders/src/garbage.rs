//! Finds the cycle that keeps garbage waiting. Garbage takes the same addresses again and again, so stale pointers lead
//! to most of it, and whether a root reaches it says nothing. The cycle is looked for just above the objects instead.

use crate::graph::{Graph, Node};
use crate::python::Python;
use leakline_recording::{HeldBy, HolderKind};
use rustc_hash::FxHashSet;

/// From a tensor's data up to an instance and its bound method there are about so many blocks.
const LEVELS: usize = 10;
const MAX_ANCESTORS: usize = 4096;

pub fn cycle_above(sample: &[Node], graph: &Graph, python: &Python) -> Option<HeldBy> {
    let mut ancestors: FxHashSet<Node> = sample.iter().copied().collect();
    let mut is_ancestor = vec![false; graph.nodes.len()];
    for _ in 0..LEVELS {
        ancestors.iter().for_each(|&node| is_ancestor[node as usize] = true);
        let leads_there = |&from: &Node| graph.edges(from).iter().any(|edge| is_ancestor[edge.node() as usize]);
        let parents = (0..graph.with_memory as Node).filter(|&node| !is_ancestor[node as usize]).filter(leads_there);
        ancestors.extend(parents.take(MAX_ANCESTORS - ancestors.len().min(MAX_ANCESTORS)));
        // A cycle that most of the sample has is found as soon as it is closed, and before others come into reach.
        let (path, count) = python.cycle_among(graph, ancestors.iter().copied()).unwrap_or_default();
        if count * 2 >= sample.len() && count > 0 {
            let (sampled, agreeing) = (sample.len() as u32, count.min(sample.len()) as u32);
            return Some(HeldBy { kind: HolderKind::Cycle, path, sampled, agreeing, ..HeldBy::default() });
        }
    }
    None
}
