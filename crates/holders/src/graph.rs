//! What points to what. A node is a heap block, a mapping or a device object.

use crate::memory::Memory;
use crate::python::Python;
use leakline_collector::{Census, Live};
use rustc_hash::FxHashMap;
use std::time::{Duration, Instant};

pub type Node = u32;

pub const TIME_LIMIT: Duration = Duration::from_secs(10);
const MAX_EDGES: usize = 48_000_000;
/// Nodes are found by the stretch of addresses that a word lies in, and large ones by a search.
const STRETCH_BITS: u32 = 14;
const LARGE_BYTES: u32 = 1 << 16;
/// Of a huge node only the start counts, or any number would point into it.
const REACH_BYTES: u64 = 1 << 26;
/// Small nodes are read together, up to this many bytes at once.
const WINDOW_BYTES: u64 = 1 << 18;
/// A node whose first so many words that are not zero point nowhere is taken for an array of numbers.
const DATA_WORDS: usize = 1 << 17;

/// A pointer to a node, and whether it points to its start.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Edge(u32);

impl Edge {
    pub fn node(self) -> Node {
        self.0 >> 1
    }

    pub fn is_exact(self) -> bool {
        self.0 & 1 == 1
    }
}

pub struct Graph {
    /// Those with memory come first, by address. The rest are handles.
    pub nodes: Vec<Live>,
    pub with_memory: usize,
    /// The blocks that are Python's frames.
    pub frames: Vec<Live>,
    /// By node: whether it is a Python object. Empty without Python.
    pub objects: Vec<bool>,
    stretches: FxHashMap<u64, (Node, Node)>,
    large: Vec<Node>,
    handles: FxHashMap<u64, Vec<Node>>,
    /// The least and the greatest word that can point to anything.
    bounds: (u64, u64),
    /// Each node's edges end here.
    ends: Vec<u32>,
    edges: Vec<Edge>,
}

/// Sorts by address. Of two that overlap, one that has a site stays.
fn apart(mut nodes: Vec<Live>) -> Vec<Live> {
    nodes.sort_unstable_by_key(|live| (live.address, live.site));
    nodes.dedup_by(|next, kept| {
        let overlaps = next.address < kept.end() || next.address == kept.address;
        if overlaps && kept.site == Live::NO_SITE && next.site != Live::NO_SITE {
            *kept = *next;
        }
        overlaps
    });
    nodes
}

impl Graph {
    /// The nodes, with no edges yet.
    pub fn new(census: &mut Census) -> Graph {
        let mut nodes = apart(std::mem::take(&mut census.blocks));
        // A mapping that has blocks in it is an allocator's arena, and full of what has been freed.
        let is_arena = |mapping: &Live| {
            let next = nodes.get(nodes.partition_point(|block| block.address < mapping.address));
            next.is_some_and(|block| block.address < mapping.end())
        };
        let mappings: Vec<Live> = census.mappings.iter().filter(|mapping| !is_arena(mapping)).copied().collect();
        nodes.extend(mappings);
        let mut nodes = apart(nodes);

        let (mut stretches, mut large) = (FxHashMap::<u64, (Node, Node)>::default(), Vec::new());
        for (node, live) in (0..).zip(&nodes) {
            if live.bytes >= LARGE_BYTES {
                large.push(node);
                continue;
            }
            for stretch in live.address >> STRETCH_BITS..=live.end() >> STRETCH_BITS {
                stretches.entry(stretch).or_insert((node, node)).1 = node + 1;
            }
        }
        let (with_memory, mut handles) = (nodes.len(), FxHashMap::<u64, Vec<Node>>::default());
        // A small number, such as a pool's offset, would be found everywhere.
        for &handle in census.handles.iter().filter(|handle| handle.address > 1 << 16) {
            handles.entry(handle.address).or_default().push(nodes.len() as Node);
            nodes.push(handle);
        }
        let bounds =
            nodes.iter().fold((u64::MAX, 0), |(low, high), live| (low.min(live.address), high.max(live.end())));
        Graph {
            nodes,
            with_memory,
            frames: Vec::new(),
            objects: Vec::new(),
            stretches,
            large,
            handles,
            bounds,
            ends: Vec::new(),
            edges: Vec::new(),
        }
    }

    /// The block or mapping that a word points into.
    pub fn holding(&self, word: u64) -> Option<Node> {
        let holds = |&node: &Node| {
            let live = &self.nodes[node as usize];
            // glibc points to a free chunk by its header, which shares 8 bytes with the block before it.
            let is_next_chunk = word.is_multiple_of(16) && word.saturating_add(8) >= live.end();
            word == live.address || word < live.end() && !is_next_chunk && word - live.address < REACH_BYTES
        };
        let small = self.stretches.get(&(word >> STRETCH_BITS)).and_then(|&(first, end)| {
            let before = self.nodes[first as usize..end as usize].partition_point(|live| live.address <= word);
            Some(first + before.checked_sub(1)? as Node)
        });
        small.filter(holds).or_else(|| {
            let before = self.large.partition_point(|&node| self.nodes[node as usize].address <= word);
            self.large[..before].last().copied().filter(holds)
        })
    }

    /// Gives `found` what a word refers to. A handle is often the address of a driver's block as well.
    #[inline(always)]
    pub fn resolve(&self, word: u64, mut found: impl FnMut(Edge)) {
        if (self.bounds.0..=self.bounds.1).contains(&word) {
            self.handles.get(&word).into_iter().flatten().for_each(|node| found(Edge(node << 1 | 1)));
            if let Some(node) = self.holding(word) {
                found(Edge(node << 1 | u32::from(self.nodes[node as usize].address == word)));
            }
        }
    }

    pub fn edges(&self, node: Node) -> &[Edge] {
        let start = node.checked_sub(1).and_then(|before| self.ends.get(before as usize)).copied().unwrap_or(0);
        self.ends.get(node as usize).map_or(&[], |&end| &self.edges[start as usize..end as usize])
    }

    /// Reads the nodes, but for the large ones that `is_data`. Returns why not, if that is past a limit.
    pub fn link(
        &mut self,
        memory: &Memory,
        python: Option<&Python>,
        is_data: impl Fn(&Live) -> bool,
    ) -> Result<(), String> {
        let (started, mut edges, mut ends) = (Instant::now(), Vec::new(), Vec::with_capacity(self.with_memory));
        let (mut window, mut from, mut frames, mut spare) = (Vec::new(), 0, Vec::new(), Vec::new());
        let mut objects = vec![false; python.map_or(0, |_| self.nodes.len())];
        for (node, live) in (0..).zip(&self.nodes[..self.with_memory]) {
            let add = |words: &[u64], edges: &mut Vec<Edge>| {
                let mut add = |edge: Edge| edges.extend((edge.node() != node).then_some(edge));
                words.iter().for_each(|&word| self.resolve(word, &mut add));
            };
            let is_large = u64::from(live.bytes) > WINDOW_BYTES / 4;
            let is_read = !is_large && live.end() <= from + window.len() as u64 * 8;
            if !is_read && (started.elapsed() > TIME_LIMIT || edges.len() > MAX_EDGES) {
                return Err(format!(
                    "its memory could not be read in {} s and {} million pointers",
                    TIME_LIMIT.as_secs(),
                    MAX_EDGES / 1_000_000
                ));
            }
            if is_large && !is_data(live) {
                let (before, mut used) = (edges.len(), 0);
                memory.scan(live.address..live.end(), |_, words| {
                    add(words, &mut edges);
                    used += words.iter().filter(|&&word| word != 0).count();
                    (edges.len() > before || used < DATA_WORDS) && edges.len() <= MAX_EDGES
                });
            } else if !is_large && live.address.is_multiple_of(8) {
                if !is_read {
                    let near = self.nodes[node as usize..self.with_memory].iter().map(Live::end);
                    let end = near.take_while(|&end| end <= live.address + WINDOW_BYTES).last().unwrap_or(0);
                    (window, from) = (
                        memory.words(live.address, end.saturating_sub(live.address).div_ceil(8) as usize),
                        live.address,
                    );
                }
                let first = ((live.address - from) / 8) as usize;
                let words = window.get(first..first + live.bytes as usize / 8).unwrap_or_default();
                let skipped = python.and_then(|python| python.idle_words(words));
                let skipped = skipped.inspect(|_| objects[node as usize] = true).unwrap_or(0..0);
                frames.extend(python.filter(|python| python.is_frame(words)).map(|_| *live));
                spare.extend(python.and_then(|python| python.spare_room(words)));
                add(&words[..skipped.start], &mut edges);
                add(&words[skipped.end..], &mut edges);
            }
            ends.push(edges.len() as u32);
        }
        (self.edges, self.ends, self.frames, self.objects) = (edges, ends, frames, objects);
        spare.into_iter().for_each(|start| self.cut_off(memory, start));
        Ok(())
    }

    /// Takes away the edges that come from a block's words from `start` on.
    fn cut_off(&mut self, memory: &Memory, start: u64) {
        let Some(node) = self.holding(start).or(self.holding(start.wrapping_sub(8))) else { return };
        let mut stale = 0;
        memory.scan(start..self.nodes[node as usize].end(), |_, words| {
            words.iter().for_each(|&word| self.resolve(word, |edge| stale += usize::from(edge.node() != node)));
            true
        });
        let (end, count) = (self.ends[node as usize] as usize, stale.min(self.edges(node).len()));
        self.edges[end - count..end].fill(Edge(node << 1));
    }

    /// The place and the value of the first word by which one node of a Python process refers to another.
    pub fn pointer(&self, memory: &Memory, python: &Python, from: Node, to: Node) -> Option<(u64, u64)> {
        let (live, mut found) = (&self.nodes[from as usize], None);
        memory.scan(live.address..live.end(), |start, words| {
            let idle = python.idle_words(words).filter(|_| start == live.address).unwrap_or(0..0);
            let refers = |index: &usize| {
                let mut refers = false;
                self.resolve(words[*index], |edge| refers |= edge.node() == to);
                refers && !idle.contains(index)
            };
            found = (0..words.len()).find(refers).map(|index| (start + index as u64 * 8, words[index]));
            found.is_none()
        });
        found
    }
}
