//! What a search knows about the nodes of the graph from their sites: which of them are the leaks'.

use crate::graph::{Graph, Node};
use leakline_recording::{FrameId, Process, Resource, Site, SiteId};
use rustc_hash::FxHashSet;
use std::collections::BTreeMap;

/// How many objects of a site are followed.
const SAMPLE: usize = 24;

/// Some objects of each of some sites.
pub type Samples = BTreeMap<SiteId, Vec<Node>>;

/// The graph of a process, with the site of each node. Its methods take an optional node, since a walk also comes to
/// blocks that are in no list.
pub struct Leaks<'a> {
    pub graph: &'a Graph,
    pub process: &'a Process,
    /// For each of the census's sites, its id in `process`.
    pub ids: &'a [Option<SiteId>],
    /// For each site, whether it is a driver's bookkeeping.
    pub drivers: &'a [bool],
    /// The sites of all the process's leaks.
    pub growing: FxHashSet<SiteId>,
    /// Whether the graph has a node for every block of the heap.
    pub lists_all_blocks: bool,
    /// The program runs, so its memory may have changed since the census.
    pub is_moving: bool,
}

impl<'a> Leaks<'a> {
    fn id(&self, node: Option<Node>) -> Option<SiteId> {
        *self.ids.get(self.graph.nodes[node? as usize].site as usize)?
    }

    pub fn site(&self, node: Option<Node>) -> Option<&'a Site> {
        Some(&self.process.sites[self.id(node)? as usize])
    }

    pub fn stack(&self, node: Option<Node>) -> &'a [FrameId] {
        self.site(node).map_or(&[], |site| &site.stack)
    }

    /// Whether a node is from the site of a leak.
    pub fn grows(&self, node: Option<Node>) -> bool {
        self.id(node).is_some_and(|id| self.growing.contains(&id))
    }

    /// Whether a node is surely a part of a leak. A folded site that grows also has much that was there all along.
    pub fn is_leaked(&self, node: Option<Node>) -> bool {
        self.grows(node) && self.site(node).is_some_and(|site| site.folded.is_none())
    }

    pub fn is_drivers(&self, node: Option<Node>) -> bool {
        self.id(node).is_some_and(|id| self.drivers[id as usize])
    }

    /// Whether a node's words say nothing about who owns what. A driver knows of all its objects, and a mapping may be
    /// an allocator's, full of what has been freed.
    pub fn is_opaque(&self, node: Option<Node>) -> bool {
        self.is_drivers(node) || self.site(node).is_some_and(|site| site.resource != Resource::Heap)
    }

    /// Takes some objects of each wanted site, spread evenly over all that it has.
    pub fn sample(&self, wanted: &[SiteId]) -> Samples {
        let mut objects = self.objects_of(wanted);
        objects.values_mut().for_each(|nodes| *nodes = sample_of(nodes));
        objects
    }

    /// All objects of each wanted site that has any.
    pub fn objects_of(&self, wanted: &[SiteId]) -> Samples {
        if wanted.is_empty() {
            return Samples::new();
        }
        let mut objects: Samples = wanted.iter().map(|&id| (id, Vec::new())).collect();
        for node in 0..self.graph.nodes.len() as Node {
            if let Some(nodes) = self.id(Some(node)).and_then(|id| objects.get_mut(&id)) {
                nodes.push(node);
            }
        }
        objects.retain(|_, nodes| !nodes.is_empty());
        objects
    }
}

/// The nodes are cut into equal parts, and the middle one of each is taken.
pub fn sample_of(nodes: &[Node]) -> Vec<Node> {
    let count = nodes.len().min(SAMPLE);
    (0..count).map(|part| nodes[(2 * part + 1) * nodes.len() / (2 * count)]).collect()
}
