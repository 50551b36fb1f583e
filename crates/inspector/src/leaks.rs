//! What a search knows about the nodes of the graph from their sites: which of them are the leaks'.

use crate::graph::{Graph, Node};
use leakline_recording::{FrameId, Process, Resource, Site, SiteId};
use rustc_hash::FxHashSet;
use std::collections::BTreeMap;

/// How many objects of a site are followed.
const SAMPLE: usize = 24;

/// Some objects of each of some sites.
pub type Samples = BTreeMap<SiteId, Vec<Node>>;

pub struct Leaks<'a> {
    pub graph: &'a Graph,
    pub process: &'a Process,
    /// Each of the census's sites in `process`.
    pub ids: &'a [Option<SiteId>],
    /// By site: it is a driver's.
    pub drivers: &'a [bool],
    /// The sites of all the process's leaks.
    pub growing: &'a FxHashSet<SiteId>,
    /// Whether the graph has a node for every block of the heap.
    pub lists_all_blocks: bool,
    /// The program runs, so its memory may have changed since the census.
    pub is_moving: bool,
    pub samples: Samples,
    /// The samples of the sites that are wanted for their garbage.
    pub garbage: Samples,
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

    /// The same, but a folded site has much that was there all along too.
    pub fn is_leaked(&self, node: Option<Node>) -> bool {
        self.grows(node) && self.site(node).is_some_and(|site| site.folded.is_none())
    }

    pub fn is_drivers(&self, node: Option<Node>) -> bool {
        self.id(node).is_some_and(|id| self.drivers[id as usize])
    }

    /// Whether its words say nothing about who owns what. A driver knows of all its objects, and a mapping may be an
    /// allocator's, full of what has been freed.
    pub fn is_opaque(&self, node: Option<Node>) -> bool {
        self.is_drivers(node) || self.site(node).is_some_and(|site| site.resource != Resource::Heap)
    }

    /// Takes some objects of each wanted site, spread evenly over all that it has.
    pub fn sample(&self, wanted: &[SiteId]) -> Samples {
        if wanted.is_empty() {
            return Samples::new();
        }
        let mut objects: Samples = wanted.iter().map(|&id| (id, Vec::new())).collect();
        for node in 0..self.graph.nodes.len() as Node {
            self.id(Some(node)).and_then(|id| objects.get_mut(&id)).into_iter().for_each(|nodes| nodes.push(node));
        }
        objects.retain(|_, nodes| !nodes.is_empty());
        for nodes in objects.values_mut() {
            let count = nodes.len().min(SAMPLE);
            *nodes = (0..count).map(|part| nodes[(2 * part + 1) * nodes.len() / (2 * count)]).collect();
        }
        objects
    }
}
