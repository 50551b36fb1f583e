//! What points to what. A node is a heap block, a mapping or a device object.

use crate::abi::pointers::{LEAST_ADDRESS, WORD_BYTES};
use crate::links::Links;
use crate::lookup::Lookup;
use crate::memory::Memory;
use leakline_collector::{Census, Live};
use rustc_hash::FxHashMap;
use std::ops::Range;
use std::sync::OnceLock;

/// An index into [`Graph::nodes`].
pub type Node = u32;

/// A pointer to a node, and whether it points to its start.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Edge(u32);

impl Edge {
    #[inline(always)]
    fn new(node: Node, is_exact: bool) -> Edge {
        Edge(node << 1 | u32::from(is_exact))
    }

    pub fn node(self) -> Node {
        self.0 >> 1
    }

    pub fn is_exact(self) -> bool {
        self.0 & 1 == 1
    }
}

/// The live objects of one process, and once it is [linked](Graph::link), the pointers between them.
pub struct Graph {
    /// The blocks and mappings come first, in the order of their addresses. The rest are handles.
    pub nodes: Vec<Live>,
    /// How many of the nodes are blocks or mappings.
    pub with_memory: usize,
    lookup: Lookup,
    /// The nodes that have each handle.
    handles: FxHashMap<u64, Vec<Node>>,
    /// The least and the greatest word that can point to anything.
    bounds: (u64, u64),
    /// What the nodes with memory point to, once that has been read.
    links: OnceLock<Links>,
}

/// Sorts by address. Of two that overlap, one that has a site stays.
fn without_overlaps(mut nodes: Vec<Live>) -> Vec<Live> {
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
    /// Takes the nodes out of a census. They have no edges yet.
    pub fn new(census: &mut Census) -> Graph {
        let mut nodes = without_overlaps(std::mem::take(&mut census.blocks));
        // A mapping that has blocks in it is an allocator's arena, and full of what has been freed.
        let is_arena = |mapping: &Live| {
            let next = nodes.get(nodes.partition_point(|block| block.address < mapping.address));
            next.is_some_and(|block| block.address < mapping.end())
        };
        let mappings: Vec<Live> = census.mappings.iter().filter(|mapping| !is_arena(mapping)).copied().collect();
        nodes.extend(mappings);
        let mut nodes = without_overlaps(nodes);

        let lookup = Lookup::new(&nodes);
        let (with_memory, mut handles) = (nodes.len(), FxHashMap::<u64, Vec<Node>>::default());
        // A small number, such as a pool's offset, would be found everywhere.
        for &handle in census.handles.iter().filter(|handle| handle.address > LEAST_ADDRESS) {
            handles.entry(handle.address).or_default().push(nodes.len() as Node);
            nodes.push(handle);
        }
        let bounds =
            nodes.iter().fold((u64::MAX, 0), |(low, high), live| (low.min(live.address), high.max(live.end())));
        Graph { nodes, with_memory, lookup, handles, bounds, links: OnceLock::new() }
    }

    /// The addresses of a block or a mapping.
    pub fn addresses(&self, node: Node) -> Range<u64> {
        let live = &self.nodes[node as usize];
        live.address..live.end()
    }

    /// The block or mapping that a word points into.
    #[inline]
    pub fn holding(&self, word: u64) -> Option<Node> {
        self.lookup.holding(&self.nodes, word)
    }

    /// The last block or mapping that starts before an address.
    pub fn last_before(&self, address: u64) -> Option<&Live> {
        let with_memory = &self.nodes[..self.with_memory];
        with_memory[..with_memory.partition_point(|live| live.address < address)].last()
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
            for &node in self.handles_at(word) {
                found(Edge::new(node, true));
            }
            if let Some(node) = self.holding(word) {
                found(Edge::new(node, self.nodes[node as usize].address == word));
            }
        }
    }

    /// What a node points to, in the order of its words.
    pub fn edges(&self, node: Node) -> &[Edge] {
        self.links.get().map_or(&[], |links| &links.edges[links.range_of(node)])
    }

    /// Takes in what the nodes with memory point to.
    pub fn link(&self, mut links: Links, memory: &Memory) {
        for part in std::mem::take(&mut links.spare) {
            self.cut_off(&mut links, memory, part);
        }
        self.links.get_or_init(|| links);
    }

    /// Takes away the edges that come from a part of a block.
    fn cut_off(&self, links: &mut Links, memory: &Memory, part: Range<u64>) {
        let Some(node) = self.holding(part.start).or(self.holding(part.start.wrapping_sub(WORD_BYTES))) else { return };
        let block_end = self.addresses(node).end;
        let part_end = part.end.max(part.start).min(block_end);
        // An edge does not say where it comes from, so the part's are found by counting from the end of the block.
        let own = links.range_of(node);
        let later = self.count_edges(node, part_end..block_end, memory).min(own.len());
        let stale = self.count_edges(node, part.start..part_end, memory).min(own.len() - later);
        // An edge from a node to itself leads nowhere.
        links.edges[own.end - later - stale..own.end - later].fill(Edge::new(node, false));
    }

    /// How many edges come from some addresses of a node.
    fn count_edges(&self, node: Node, addresses: Range<u64>, memory: &Memory) -> usize {
        let mut count = 0;
        memory.scan(addresses, |_, words| {
            for &word in words {
                self.resolve(word, |edge| count += usize::from(edge.node() != node));
            }
            true
        });
        count
    }
}
