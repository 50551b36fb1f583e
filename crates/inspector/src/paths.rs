//! The shortest way to each node from the best root that reaches it.

use crate::abi::pointers::with_places;
use crate::graph::{Graph, Node};
use crate::lost::{Lost, LostEdge};
use crate::memory::Memory;
use crate::roots::{Rank, Root};

// A *link* says what a node was reached from. It is one number, since there is one for each of millions of nodes.
/// The link of a node that has not been reached.
const UNREACHED: u32 = u32::MAX;
/// The link of a node that no path may pass through.
const BARRED: u32 = u32::MAX - 1;
/// A link below this is a node. From this on, it is an index into `starts` with this added.
const START: u32 = 1 << 31;
/// After so many nodes, a walk looks whether it has reached all that are wanted.
const CHECK_EVERY: usize = 4096;

/// What leads to an object.
pub enum Path {
    /// A root does, through some nodes.
    Rooted {
        /// The index of the root.
        root: usize,
        /// The address of the pointer in it.
        place: u64,
        /// The nodes before the object.
        nodes: Vec<Node>,
    },
    /// No root does, but this cycle keeps it.
    Cycle(Vec<Node>),
    /// Only these nodes do, which are lost too.
    Lost(Vec<Node>),
}

impl Path {
    pub fn nodes(&self) -> &[Node] {
        let (Path::Rooted { nodes, .. } | Path::Cycle(nodes) | Path::Lost(nodes)) = self;
        nodes
    }
}

pub struct Paths<'a> {
    graph: &'a Graph,
    /// For each node, what it was reached from.
    links: Vec<u32>,
    /// For each node that a root points to, the index of that root and the address of the pointer.
    starts: Vec<(usize, u64)>,
    /// The wanted nodes that had not been reached at the last check.
    missing: Vec<Node>,
    pub lost: Lost<'a>,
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
            lost: Lost::new(graph, Vec::new()),
        };
        for &node in barred {
            paths.links[node as usize] = BARRED;
        }
        let mut index = 0;
        for same_rank in roots.chunk_by(|a, b| a.rank == b.rank) {
            let admits = |node: Node| match same_rank[0].rank {
                Rank::Driver => (node as usize) < graph.with_memory,
                _ => !is_drivers(node),
            };
            if paths.is_done() {
                return paths;
            }
            let mut queue = Vec::new();
            for root in same_rank {
                paths.start(index, root, memory, admits, &mut queue);
                index += 1;
            }
            paths.spread(queue, admits);
        }
        // What remains are the driver's nodes that only the program's point to, such as the one behind a handle.
        let reached = (0..graph.with_memory as Node).filter(|&node| paths.links[node as usize] < BARRED).collect();
        paths.spread(reached, |to| (to as usize) < graph.with_memory);

        if paths.is_done() {
            return paths;
        }
        let is_lost = |node: Node| paths.links[node as usize] == UNREACHED;
        let mut edges = Vec::new();
        for from in (0..graph.with_memory as Node).filter(|&node| is_lost(node)) {
            for edge in graph.edges(from) {
                let to = edge.node();
                if is_lost(to) && (is_drivers(to) || !is_drivers(from)) {
                    edges.push(LostEdge { to, from, is_exact: edge.is_exact() });
                }
            }
        }
        Paths { lost: Lost::new(graph, edges), ..paths }
    }

    /// Adds to the queue the nodes that the root with this index is the first to point to.
    fn start(
        &mut self,
        index: usize,
        root: &Root,
        memory: &Memory,
        admits: impl Fn(Node) -> bool,
        queue: &mut Vec<Node>,
    ) {
        let visit = |start: u64, words: &[u64]| {
            for (place, word) in with_places(start, words) {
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
        memory.scan(root.words.clone(), visit);
    }

    /// Whether all the wanted nodes have been reached. The way to a node never changes once it is known.
    fn is_done(&mut self) -> bool {
        self.missing.retain(|&node| self.links[node as usize] >= BARRED);
        self.missing.is_empty()
    }

    /// Goes on from the nodes of the queue, breadth first, to all others that it `admits`.
    fn spread(&mut self, mut queue: Vec<Node>, admits: impl Fn(Node) -> bool) {
        let mut done = 0;
        while let Some(&from) = queue.get(done) {
            if done % CHECK_EVERY == 0 && self.is_done() {
                break;
            }
            for to in self.graph.edges(from).iter().map(|edge| edge.node()) {
                if self.links[to as usize] == UNREACHED && admits(to) {
                    self.links[to as usize] = from;
                    queue.push(to);
                }
            }
            done += 1;
        }
    }

    /// The path to a wanted object. See [`Lost::path_to`] for the `order`.
    pub fn to<K: Ord>(&self, object: Node, order: impl Fn(Node) -> K) -> Path {
        let (mut nodes, mut link) = (Vec::new(), self.links[object as usize]);
        while link < START {
            nodes.push(link);
            link = self.links[link as usize];
        }
        nodes.reverse();
        match self.starts.get((link - START) as usize) {
            Some(&(root, place)) => Path::Rooted { root, place, nodes },
            None => self.lost.path_to(object, order),
        }
    }
}
