//! What points to what. A node is a heap block, a mapping or a device object.

use crate::links::Links;
use crate::lookup::Lookup;
use crate::memory::Memory;
use leakline_collector::{Census, Live};
use rustc_hash::FxHashMap;
use std::ops::Range;
use std::sync::OnceLock;

pub type Node = u32;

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
    lookup: Lookup,
    handles: FxHashMap<u64, Vec<Node>>,
    /// The least and the greatest word that can point to anything.
    bounds: (u64, u64),
    /// What the nodes with memory point to, once that has been read.
    links: OnceLock<Links>,
}

/// Sorts by address. Of two that overlap, one that has a site stays.
fn apart(mut nodes: Vec<Live>) -> Vec<Live> {
    // They come in long runs that are in order already, which this sort makes use of.
    nodes.sort_by_key(|live| (live.address, live.site));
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

        let lookup = Lookup::new(&nodes);
        let (with_memory, mut handles) = (nodes.len(), FxHashMap::<u64, Vec<Node>>::default());
        // A small number, such as a pool's offset, would be found everywhere.
        for &handle in census.handles.iter().filter(|handle| handle.address > 1 << 16) {
            handles.entry(handle.address).or_default().push(nodes.len() as Node);
            nodes.push(handle);
        }
        let bounds =
            nodes.iter().fold((u64::MAX, 0), |(low, high), live| (low.min(live.address), high.max(live.end())));
        Graph { nodes, with_memory, lookup, handles, bounds, links: OnceLock::new() }
    }

    /// The block or mapping that a word points into.
    #[inline]
    pub fn holding(&self, word: u64) -> Option<Node> {
        self.lookup.holding(&self.nodes, word)
    }

    /// The device objects that a word is the handle of.
    #[inline(always)]
    pub fn handles_at(&self, word: u64) -> &[Node] {
        self.handles.get(&word).map_or(&[], Vec::as_slice)
    }

    /// Gives `found` what a word refers to. A handle is often the address of a driver's block as well.
    #[inline(always)]
    pub fn resolve(&self, word: u64, mut found: impl FnMut(Edge)) {
        if (self.bounds.0..=self.bounds.1).contains(&word) {
            self.handles_at(word).iter().for_each(|node| found(Edge(node << 1 | 1)));
            if let Some(node) = self.holding(word) {
                found(Edge(node << 1 | u32::from(self.nodes[node as usize].address == word)));
            }
        }
    }

    pub fn edges(&self, node: Node) -> &[Edge] {
        self.links.get().map_or(&[], |links| &links.edges[links.range_of(node)])
    }

    /// Takes in what the nodes with memory point to.
    pub fn link(&self, mut links: Links, memory: &Memory) {
        std::mem::take(&mut links.spare).into_iter().for_each(|part| self.cut_off(&mut links, memory, part));
        self.links.get_or_init(|| links);
    }

    /// Takes away the edges that come from a part of a block.
    fn cut_off(&self, links: &mut Links, memory: &Memory, part: Range<u64>) {
        let Some(node) = self.holding(part.start).or(self.holding(part.start.wrapping_sub(8))) else { return };
        let count_edges = |addresses: Range<u64>| {
            let mut count = 0;
            memory.scan(addresses, |_, words| {
                words.iter().for_each(|&word| self.resolve(word, |edge| count += usize::from(edge.node() != node)));
                true
            });
            count
        };
        let (block_end, own) = (self.nodes[node as usize].end(), links.range_of(node));
        let part_end = part.end.max(part.start).min(block_end);
        let later = count_edges(part_end..block_end).min(own.len());
        let stale = count_edges(part.start..part_end).min(own.len() - later);
        links.edges[own.end - later - stale..own.end - later].fill(Edge(node << 1));
    }
}
