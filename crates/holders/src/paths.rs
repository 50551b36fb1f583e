//! The shortest way to each node from the best root that reaches it, and what there is to say of the others.

use crate::graph::{Graph, Node};
use crate::memory::Memory;
use crate::roots::{Kind, Rank, Root};
use rustc_hash::FxHashMap;
use std::collections::hash_map::Entry;

const UNREACHED: u32 = u32::MAX;
const BARRED: u32 = u32::MAX - 1;
/// Below this a link is a node, and from it on an index into `starts`.
const START: u32 = 1 << 31;
/// How many of a lost object's ancestors are tried as members of a cycle, and how far each is followed.
const ANCESTORS_TRIED: usize = 32;
const MAX_VISITED: usize = 4096;
/// After so many nodes, a walk looks whether it has reached all that are wanted.
const CHECK_EVERY: usize = 4096;

pub enum Path {
    /// The index of the root, the place of the pointer in it, and the nodes before the object.
    Rooted(usize, u64, Vec<Node>),
    Cycle(Vec<Node>),
    /// The lost nodes that lead to the object.
    Lost(Vec<Node>),
}

pub struct Paths<'a> {
    graph: &'a Graph,
    /// For each node, what it was reached from.
    links: Vec<u32>,
    starts: Vec<(usize, u64)>,
    /// The wanted nodes that had not been reached at the last check.
    missing: Vec<Node>,
    /// Among the nodes that were not reached: each edge's target and source, and whether it is exact. Sorted.
    lost_edges: Vec<(Node, Node, bool)>,
}

impl<'a> Paths<'a> {
    /// `roots` are sorted by rank. No path passes through a node that is `barred`. One through the driver's nodes is
    /// the last resort, and never leads to a device object: a driver knows of them all. Only the paths to the `wanted`
    /// nodes are sure to be known.
    pub fn new(
        graph: &'a Graph,
        memory: &Memory,
        roots: &[Root],
        barred: &[Node],
        wanted: Vec<Node>,
        is_drivers: impl Fn(Node) -> bool,
    ) -> Paths<'a> {
        let mut paths = Paths {
            graph,
            links: vec![UNREACHED; graph.nodes.len()],
            starts: Vec::new(),
            missing: wanted,
            lost_edges: Vec::new(),
        };
        barred.iter().for_each(|&node| paths.links[node as usize] = BARRED);
        let is_object = |node: Node| graph.objects.get(node as usize) == Some(&true);
        let (mut index, mut in_python) = (0, Vec::new());
        for same in roots.chunk_by(|a, b| a.rank == b.rank) {
            let admits = |node: Node| match same[0].rank {
                Rank::Driver => (node as usize) < graph.with_memory,
                _ => !is_drivers(node),
            };
            let is_python = same[0].rank <= Rank::PythonFrame;
            if !is_python {
                paths.spread(std::mem::take(&mut in_python), |_, to| !is_drivers(to));
            }
            if paths.is_done() {
                return paths;
            }
            let mut queue = Vec::new();
            for root in same {
                paths.start(index, root, memory, admits, &mut queue);
                index += 1;
            }
            // A binding library has a table of all its objects, and owns none. So Python's own links come first.
            let reached =
                paths.spread(queue, |from, to| admits(to) && (!is_python || is_object(from) || is_object(to)));
            in_python.extend(reached.into_iter().filter(|_| is_python));
        }
        // The driver's nodes that only the program's point to, such as the one behind a handle.
        let reached = (0..graph.with_memory as Node).filter(|&node| paths.links[node as usize] < BARRED).collect();
        paths.spread(reached, |_, to| (to as usize) < graph.with_memory);

        if paths.is_done() {
            return paths;
        }
        let is_lost = |node: Node| paths.links[node as usize] == UNREACHED;
        let sources = (0..graph.with_memory as Node).filter(|&node| is_lost(node));
        let edges =
            sources.flat_map(|from| graph.edges(from).iter().map(move |edge| (edge.node(), from, edge.is_exact())));
        let mut edges: Vec<_> =
            edges.filter(|&(to, from, _)| is_lost(to) && (is_drivers(to) || !is_drivers(from))).collect();
        edges.sort_unstable();
        Paths { lost_edges: edges, ..paths }
    }

    fn start(
        &mut self,
        index: usize,
        root: &Root,
        memory: &Memory,
        admits: impl Fn(Node) -> bool,
        queue: &mut Vec<Node>,
    ) {
        let mut visit = |start: u64, words: &[u64]| {
            for (place, &word) in (start..).step_by(8).zip(words) {
                self.graph.resolve(word, |edge| {
                    if self.links[edge.node() as usize] == UNREACHED && admits(edge.node()) {
                        self.links[edge.node() as usize] = START + self.starts.len() as u32;
                        self.starts.push((index, place));
                        queue.push(edge.node());
                    }
                });
            }
            true
        };
        match &root.kind {
            Kind::Python(variable) => _ = visit(root.words.start, &[variable.value]),
            _ => memory.scan(root.words.clone(), visit),
        }
    }

    /// Whether all the wanted nodes have been reached. The way to a node never changes once it is known.
    fn is_done(&mut self) -> bool {
        self.missing.retain(|&node| self.links[node as usize] >= BARRED);
        self.missing.is_empty()
    }

    /// Returns the nodes that it started from, and those that it reached.
    fn spread(&mut self, mut queue: Vec<Node>, admits: impl Fn(Node, Node) -> bool) -> Vec<Node> {
        let mut done = 0;
        while let Some(&from) = queue.get(done) {
            if done % CHECK_EVERY == 0 && self.is_done() {
                break;
            }
            for to in self.graph.edges(from).iter().map(|edge| edge.node()) {
                if self.links[to as usize] == UNREACHED && admits(from, to) {
                    self.links[to as usize] = from;
                    queue.push(to);
                }
            }
            done += 1;
        }
        queue
    }

    pub fn to(&self, object: Node) -> Path {
        let (mut nodes, mut link) = (Vec::new(), self.links[object as usize]);
        while link < START {
            nodes.push(link);
            link = self.links[link as usize];
        }
        nodes.reverse();
        if let Some(&(root, place)) = self.starts.get((link - START) as usize) {
            return Path::Rooted(root, place, nodes);
        }
        let (order, toward) = self.ancestors(object, false);
        if let Some(cycle) =
            order.iter().take(ANCESTORS_TRIED).find_map(|&member| self.cycle_through(member, member == object))
        {
            return Path::Cycle(cycle);
        }
        Path::Lost(chain(order[order.len() - 1], &toward))
    }

    fn sources(&self, node: Node, exact: bool) -> impl Iterator<Item = Node> {
        let edges = &self.lost_edges[self.lost_edges.partition_point(|edge| edge.0 < node)..];
        edges.iter().take_while(move |edge| edge.0 == node).filter(move |edge| edge.2 || !exact).map(|edge| edge.1)
    }

    /// The node and those that lead to it, nearest first, and for each of those the next on the way.
    fn ancestors(&self, node: Node, exact: bool) -> (Vec<Node>, FxHashMap<Node, Node>) {
        let (mut order, mut toward, mut done) = (vec![node], FxHashMap::default(), 0);
        while done < order.len() && order.len() < MAX_VISITED {
            for source in self.sources(order[done], exact).filter(|&source| source != node).take(MAX_VISITED) {
                if let Entry::Vacant(entry) = toward.entry(source) {
                    entry.insert(order[done]);
                    order.push(source);
                }
            }
            done += 1;
        }
        (order, toward)
    }

    /// An owner points to the start of a block. A container's nodes point back into the middle of theirs.
    fn cycle_through(&self, member: Node, comes_first: bool) -> Option<Vec<Node>> {
        let (order, toward) = self.ancestors(member, true);
        let owns = |next: &&Node| self.graph.edges(member).iter().any(|edge| edge.node() == **next && edge.is_exact());
        let mut cycle = chain(*order[1..].iter().find(owns)?, &toward);
        cycle.insert(if comes_first { 0 } else { cycle.len() }, member);
        Some(cycle)
    }
}

/// From an ancestor up to, and not including, the node that it is one of.
fn chain(from: Node, toward: &FxHashMap<Node, Node>) -> Vec<Node> {
    let mut nodes: Vec<Node> = std::iter::successors(Some(from), |node| toward.get(node).copied()).collect();
    nodes.pop();
    nodes
}
