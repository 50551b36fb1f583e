//! What there is to say of the nodes that no root reaches: the cycle that keeps them, or the block that was lost with
//! them in it.

use crate::graph::{Graph, Node};
use crate::paths::Path;
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::hash_map::Entry;

/// How many members of a knot are tried for a cycle, and how many ancestors of a node are looked at.
const MEMBERS_TRIED: usize = 32;
const MAX_VISITED: usize = 4096;
/// How often the way up may start anew from a higher node.
const MAX_CLIMBS: usize = 8;

pub struct Lost<'a> {
    graph: &'a Graph,
    /// Each edge's target and source, and whether it is exact. Sorted.
    edges: Vec<(Node, Node, bool)>,
}

/// A node and those that lead to it.
struct Ancestors {
    nearest_first: Vec<Node>,
    /// For each but the node itself, the next on the way to it.
    toward: FxHashMap<Node, Node>,
}

impl Ancestors {
    /// From an ancestor up to, and not including, the node that it is one of.
    fn chain(&self, from: Node) -> Vec<Node> {
        let mut nodes: Vec<Node> = std::iter::successors(Some(from), |node| self.toward.get(node).copied()).collect();
        nodes.pop();
        nodes
    }
}

impl<'a> Lost<'a> {
    pub fn new(graph: &'a Graph, mut edges: Vec<(Node, Node, bool)>) -> Lost<'a> {
        edges.sort_unstable();
        Lost { graph, edges }
    }

    /// All that one knot keeps must get the same cycle, so its members are tried in the `order` of their sites.
    pub fn path_to<K: Ord>(&self, object: Node, order: impl Fn(Node) -> K) -> Path {
        let ancestors = self.ancestors(object, false);
        let mut members = self.topmost_knot(object);
        members.sort_by_cached_key(|&node| order(node));
        if let Some(cycle) = members.iter().take(MEMBERS_TRIED).find_map(|&member| self.cycle_through(member)) {
            return Path::Cycle(cycle);
        }
        let is_unowned = |member: &Node| self.sources(*member, true).next().is_none();
        let top =
            members.into_iter().find(is_unowned).filter(|top| *top == object || ancestors.toward.contains_key(top));
        Path::Lost(ancestors.chain(top.or(ancestors.nearest_first.last().copied()).unwrap_or(object)))
    }

    /// Nodes that lead to the object and to each other, and that nothing else leads to. It may be a single one.
    pub fn topmost_knot(&self, object: Node) -> Vec<Node> {
        let mut ancestors = self.ancestors(object, false);
        for _ in 0..MAX_CLIMBS {
            let knot = self.reached_among(&ancestors);
            let Some(&higher) = ancestors.nearest_first.iter().rfind(|node| !knot.contains(node)) else { break };
            let is_endless = ancestors.nearest_first.len() >= MAX_VISITED;
            ancestors = self.ancestors(higher, false);
            if is_endless {
                break;
            }
        }
        ancestors.nearest_first
    }

    /// The ancestors of a node that it leads to in its turn, and the node itself.
    fn reached_among(&self, ancestors: &Ancestors) -> FxHashSet<Node> {
        let mut open = vec![ancestors.nearest_first[0]];
        let mut reached = FxHashSet::from_iter(open.clone());
        while let Some(from) = open.pop() {
            let targets = self.graph.edges(from).iter().map(|edge| edge.node());
            open.extend(targets.filter(|to| ancestors.toward.contains_key(to) && reached.insert(*to)));
        }
        reached
    }

    fn sources(&self, node: Node, exact: bool) -> impl Iterator<Item = Node> {
        let edges = &self.edges[self.edges.partition_point(|edge| edge.0 < node)..];
        edges.iter().take_while(move |edge| edge.0 == node).filter(move |edge| edge.2 || !exact).map(|edge| edge.1)
    }

    fn ancestors(&self, node: Node, exact: bool) -> Ancestors {
        let (mut nearest_first, mut toward, mut done) = (vec![node], FxHashMap::default(), 0);
        while done < nearest_first.len() && nearest_first.len() < MAX_VISITED {
            for source in self.sources(nearest_first[done], exact).filter(|&source| source != node).take(MAX_VISITED) {
                if let Entry::Vacant(entry) = toward.entry(source) {
                    entry.insert(nearest_first[done]);
                    nearest_first.push(source);
                }
            }
            done += 1;
        }
        Ancestors { nearest_first, toward }
    }

    /// An owner points to the start of a block. A container's nodes point back into the middle of theirs.
    fn cycle_through(&self, member: Node) -> Option<Vec<Node>> {
        let ancestors = self.ancestors(member, true);
        let owns = |next: &&Node| self.graph.edges(member).iter().any(|edge| edge.node() == **next && edge.is_exact());
        let next = *ancestors.nearest_first[1..].iter().find(owns)?;
        Some([vec![member], ancestors.chain(next)].concat())
    }
}
