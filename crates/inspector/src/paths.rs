//! The shortest way to each node from the best root that reaches it.

use crate::graph::{Graph, Node};
use crate::lost::Lost;
use crate::memory::Memory;
use crate::roots::{Rank, Root};

const UNREACHED: u32 = u32::MAX;
const BARRED: u32 = u32::MAX - 1;
/// Below this a link is a node, and from it on an index into `starts`.
const START: u32 = 1 << 31;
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
        barred.iter().for_each(|&node| paths.links[node as usize] = BARRED);
        let mut index = 0;
        for same in roots.chunk_by(|a, b| a.rank == b.rank) {
            let admits = |node: Node| match same[0].rank {
                Rank::Driver => (node as usize) < graph.with_memory,
                _ => !is_drivers(node),
            };
            if paths.is_done() {
                return paths;
            }
            let mut queue = Vec::new();
            for root in same {
                paths.start(index, root, memory, admits, &mut queue);
                index += 1;
            }
            paths.spread(queue, admits);
        }
        // The driver's nodes that only the program's point to, such as the one behind a handle.
        let reached = (0..graph.with_memory as Node).filter(|&node| paths.links[node as usize] < BARRED).collect();
        paths.spread(reached, |to| (to as usize) < graph.with_memory);

        if paths.is_done() {
            return paths;
        }
        let is_lost = |node: Node| paths.links[node as usize] == UNREACHED;
        let sources = (0..graph.with_memory as Node).filter(|&node| is_lost(node));
        let edges =
            sources.flat_map(|from| graph.edges(from).iter().map(move |edge| (edge.node(), from, edge.is_exact())));
        let edges = edges.filter(|&(to, from, _)| is_lost(to) && (is_drivers(to) || !is_drivers(from)));
        Paths { lost: Lost::new(graph, edges.collect()), ..paths }
    }

    fn start(
        &mut self,
        index: usize,
        root: &Root,
        memory: &Memory,
        admits: impl Fn(Node) -> bool,
        queue: &mut Vec<Node>,
    ) {
        let visit = |start: u64, words: &[u64]| {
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
        memory.scan(root.words.clone(), visit);
    }

    /// Whether all the wanted nodes have been reached. The way to a node never changes once it is known.
    fn is_done(&mut self) -> bool {
        self.missing.retain(|&node| self.links[node as usize] >= BARRED);
        self.missing.is_empty()
    }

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

    /// See [`Lost::path_to`] for the `order`.
    pub fn to<K: Ord>(&self, object: Node, order: impl Fn(Node) -> K) -> Path {
        let (mut nodes, mut link) = (Vec::new(), self.links[object as usize]);
        while link < START {
            nodes.push(link);
            link = self.links[link as usize];
        }
        nodes.reverse();
        match self.starts.get((link - START) as usize) {
            Some(&(root, place)) => Path::Rooted(root, place, nodes),
            None => self.lost.path_to(object, order),
        }
    }
}
