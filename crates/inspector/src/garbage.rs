//! Finds the cycle that keeps garbage waiting. Garbage takes the same addresses again and again, so stale pointers lead
//! to most of it, and whether a root reaches it says nothing. The cycle is looked for just above each object instead.

use crate::describe::largest_group;
use crate::graph::{Graph, Node};
use crate::leaks::Leaks;
use crate::python::Python;
use leakline_recording::{HeldBy, HolderKind, Step};
use rustc_hash::FxHashSet;
use std::collections::BTreeSet;

/// From a tensor's data up to an instance and its bound method there are about so many blocks.
const LEVELS: usize = 10;
/// No more of the blocks above one object are looked at.
const MAX_ANCESTORS: usize = 256;
/// The blocks that Python's free lists hand from one line to another are no larger.
const REUSED_BYTES: u32 = 256;

/// The way up from one object.
struct Climb {
    object: Node,
    /// The object, and the blocks that seem to lead to it.
    ancestors: FxHashSet<Node>,
}

impl Climb {
    /// Adds those of some nodes that point to an ancestor. Returns whether there were any.
    fn go_up(&mut self, candidates: &[Node], graph: &Graph) -> bool {
        let known = &self.ancestors;
        let leads_there = |from: Node| graph.edges(from).iter().any(|edge| known.contains(&edge.node()));
        let parents = candidates.iter().copied().filter(|node| !known.contains(node) && leads_there(*node));
        let parents: Vec<Node> = parents.take(MAX_ANCESTORS.saturating_sub(known.len())).collect();
        self.ancestors.extend(&parents);
        !parents.is_empty()
    }
}

/// The cycle of Python objects that at least half of a sample hangs from, if there is one.
pub fn cycle_above(sample: &[Node], leaks: &Leaks, python: &Python) -> Option<HeldBy> {
    let graph = leaks.graph;
    // The parts of garbage are from sites that have had garbage before. A stale pointer in a table leads up to everything.
    let has_had_garbage = |node: &Node| leaks.site(Some(*node)).is_some_and(|site| site.most_garbage > 0);
    let may_be_part = |node: &Node| graph.nodes[*node as usize].bytes <= REUSED_BYTES || has_had_garbage(node);
    let start = |&object: &Node| Climb { object, ancestors: FxHashSet::from_iter([object]) };
    let mut climbs: Vec<Climb> = sample.iter().map(start).collect();
    let mut cycles: Vec<Vec<Step>> = Vec::new();
    let mut is_ancestor = vec![false; graph.nodes.len()];

    for _ in 0..LEVELS {
        // The whole graph is read once for all the objects.
        for &node in climbs.iter().flat_map(|climb| &climb.ancestors) {
            is_ancestor[node as usize] = true;
        }
        let leads_there = |from: &Node| graph.edges(*from).iter().any(|edge| is_ancestor[edge.node() as usize]);
        let parents: Vec<Node> = (0..graph.with_memory as Node).filter(leads_there).filter(may_be_part).collect();
        climbs.retain_mut(|climb| climb.go_up(&parents, graph));

        // An object's cycle is found as soon as it is closed, and before others come into reach.
        climbs.retain(|Climb { object, ancestors }| {
            let keeps_it = |member| python.leads_to(member, *object, ancestors, graph);
            let cycle = python.cycle_among(graph, ancestors.iter().copied(), has_had_garbage, keeps_it);
            cycle.map(|cycle| cycles.push(cycle)).is_none()
        });
        if climbs.is_empty() {
            break;
        }
    }

    // A cycle is the same wherever it starts.
    let same = largest_group(cycles, |cycle| cycle.iter().map(|step| step.name.clone()).collect::<BTreeSet<_>>());
    let (sampled, agreeing) = (sample.len() as u32, same.len() as u32);
    let path = same.into_iter().next().filter(|_| agreeing * 2 >= sampled)?;
    Some(HeldBy { kind: HolderKind::Cycle, path, sampled, agreeing, ..HeldBy::default() })
}
