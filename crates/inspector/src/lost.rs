//! What there is to say of the nodes that no root reaches: the cycle that keeps them, or the block that was lost with
//! them in it. A *knot* is a set of nodes that all lead to each other.

use crate::graph::{Graph, Node};
use crate::paths::Path;
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::hash_map::Entry;

/// How many members of a knot are tried for a cycle, and how many ancestors of a node are looked at.
const MEMBERS_TRIED: usize = 32;
const MAX_VISITED: usize = 4096;
/// How often the way up may start anew from a higher node.
const MAX_CLIMBS: usize = 8;

/// A pointer from one lost node to another.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct LostEdge {
    pub to: Node,
    pub from: Node,
    /// Whether it points to the start of its target.
    pub is_exact: bool,
}

/// Which pointers count.
#[derive(Clone, Copy, PartialEq)]
enum Pointers {
    All,
    /// Only those to the start of a block, as an owner has. A container's nodes point back into the middle of theirs.
    Exact,
}

pub struct Lost<'a> {
    graph: &'a Graph,
    /// In the order of their targets.
    edges: Vec<LostEdge>,
}

/// A node and those that lead to it.
struct Ancestors {
    nearest_first: Vec<Node>,
    /// For each but the node itself, the next on the way to it.
    toward: FxHashMap<Node, Node>,
}

impl Ancestors {
    /// The nodes from an ancestor down to the node itself, which is left out.
    fn chain(&self, from: Node) -> Vec<Node> {
        let mut nodes: Vec<Node> = std::iter::successors(Some(from), |node| self.toward.get(node).copied()).collect();
        nodes.pop();
        nodes
    }
}

impl<'a> Lost<'a> {
    pub fn new(graph: &'a Graph, mut edges: Vec<LostEdge>) -> Lost<'a> {
        edges.sort_unstable();
        Lost { graph, edges }
    }

    /// The cycle that keeps an object, or else the lost nodes above it. All that one knot keeps must get the same
    /// cycle, so its members are tried in the `order` of their sites.
    pub fn path_to<K: Ord>(&self, object: Node, order: impl Fn(Node) -> K) -> Path {
        let ancestors = self.ancestors(object, Pointers::All);
        let mut members = self.topmost_knot(object);
        members.sort_by_cached_key(|&node| order(node));
        if let Some(cycle) = members.iter().take(MEMBERS_TRIED).find_map(|&member| self.cycle_through(member)) {
            return Path::Cycle(cycle);
        }
        let is_unowned = |member: &Node| self.sources(*member, Pointers::Exact).next().is_none();
        let top =
            members.into_iter().find(is_unowned).filter(|top| *top == object || ancestors.toward.contains_key(top));
        Path::Lost(ancestors.chain(top.or(ancestors.nearest_first.last().copied()).unwrap_or(object)))
    }

    /// The knot above an object that nothing else leads to. It may be a single node.
    pub fn topmost_knot(&self, object: Node) -> Vec<Node> {
        let mut ancestors = self.ancestors(object, Pointers::All);
        for _ in 0..MAX_CLIMBS {
            let knot = self.reached_among(&ancestors);
            let Some(&higher) = ancestors.nearest_first.iter().rfind(|node| !knot.contains(node)) else { break };
            let is_endless = ancestors.nearest_first.len() >= MAX_VISITED;
            ancestors = self.ancestors(higher, Pointers::All);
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

    /// The nodes that point to a node.
    fn sources(&self, node: Node, pointers: Pointers) -> impl Iterator<Item = Node> {
        let first = self.edges.partition_point(|edge| edge.to < node);
        let edges = self.edges[first..].iter().take_while(move |edge| edge.to == node);
        edges.filter(move |edge| edge.is_exact || pointers == Pointers::All).map(|edge| edge.from)
    }

    fn ancestors(&self, node: Node, pointers: Pointers) -> Ancestors {
        let (mut nearest_first, mut toward, mut done) = (vec![node], FxHashMap::default(), 0);
        while done < nearest_first.len() && nearest_first.len() < MAX_VISITED {
            for source in self.sources(nearest_first[done], pointers).filter(|&source| source != node).take(MAX_VISITED)
            {
                if let Entry::Vacant(entry) = toward.entry(source) {
                    entry.insert(nearest_first[done]);
                    nearest_first.push(source);
                }
            }
            done += 1;
        }
        Ancestors { nearest_first, toward }
    }

    /// The shortest cycle of exact pointers through a node, which comes first in it.
    fn cycle_through(&self, member: Node) -> Option<Vec<Node>> {
        let ancestors = self.ancestors(member, Pointers::Exact);
        let owns = |next: &&Node| self.graph.edges(member).iter().any(|edge| edge.node() == **next && edge.is_exact());
        let next = *ancestors.nearest_first[1..].iter().find(owns)?;
        Some([vec![member], ancestors.chain(next)].concat())
    }
}
