//! Names a cycle of Python objects.

use super::{Link, Python, Reference, Shape};
use crate::graph::{Edge, Graph, Node};
use leakline_recording::{Step, StepKind};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::{BTreeMap, VecDeque};

/// How many classes, and how many instances of each, are tried as the start of a cycle.
const STARTS_TRIED: usize = 8;
/// A class is common if it has at least one instance for this many of the commonest.
const COMMON_PART: usize = 4;

impl Python<'_> {
    /// The shortest cycle of real references among some nodes, through an instance of the commonest class of those that
    /// `may_start` it. That instance `is_wanted`, by its address. Each step is an object's class and its link to the
    /// next: `Request.on_done`, `method.__self__`.
    pub fn cycle_among(
        &self,
        graph: &Graph,
        nodes: impl Iterator<Item = Node>,
        may_start: impl Fn(&Node) -> bool,
        is_wanted: impl Fn(u64) -> bool,
    ) -> Option<Vec<Step>> {
        let found: BTreeMap<u64, Node> = nodes.filter_map(|node| Some((self.object_of(node, graph)?, node))).collect();
        let objects: Vec<u64> = found.keys().copied().collect();
        let starts = found.iter().filter(|(_, node)| may_start(node)).map(|(&object, _)| object);
        let classes = self.instances_by_class(starts);
        let mut tried = classes.iter().take(STARTS_TRIED).flat_map(|instances| instances.iter().take(STARTS_TRIED));
        let cycle = tried.find_map(|&start| self.cycle_through(start, &objects).filter(|_| is_wanted(start)))?;
        cycle.into_iter().map(|(object, link)| self.step_of_cycle(object, link)).collect()
    }

    /// Whether an object leads to a node by way of some others. Of a Python object only the real references count. Its
    /// other words can look like pointers: a type's flags are an address in the heap of an interpreter that is no PIE.
    pub fn leads_to(&self, object: u64, target: Node, among: &FxHashSet<Node>, graph: &Graph) -> bool {
        let mut open = Vec::from_iter(graph.holding(object));
        let mut reached = FxHashSet::from_iter(open.clone());
        while let Some(from) = open.pop() {
            let mut follow = |edge: Edge| {
                if among.contains(&edge.node()) && reached.insert(edge.node()) {
                    open.push(edge.node());
                }
            };
            match self.object_of(from, graph) {
                Some(object) => self.references_and_variables(object, &mut |reference| {
                    if let Reference::Object(word, _) | Reference::Part(word) | Reference::Word(word) = reference {
                        graph.resolve(word, &mut follow);
                    }
                }),
                None => graph.edges(from).iter().copied().for_each(follow),
            }
        }
        reached.contains(&target)
    }

    /// The address of the object in a node, if it has one.
    fn object_of(&self, node: Node, graph: &Graph) -> Option<u64> {
        let live = graph.nodes[..graph.with_memory].get(node as usize)?;
        self.object_in((live.address, live.bytes), graph)
    }

    /// Gives `found` all that an object holds, with the variables of a frame in place of that frame.
    fn references_and_variables(&self, object: u64, found: &mut dyn FnMut(Reference)) {
        let Some(class) = self.class_of(object).filter(|class| class.shape != Shape::Leaf) else { return };
        self.references(object, &class, &mut |reference| match reference {
            Reference::Frame(frame) => self.frame_references(frame, found),
            other => found(other),
        });
    }

    /// Groups objects by class. The common classes come first. Among those, the program's own come before the built-in
    /// ones, and containers come last.
    fn instances_by_class(&self, objects: impl Iterator<Item = u64>) -> Vec<Vec<u64>> {
        let mut by_class = BTreeMap::<_, Vec<u64>>::new();
        for object in objects {
            if let Some(class) = self.class_of(object) {
                let order = (!class.is_heap_type, class.shape.is_container(), class.name.clone());
                by_class.entry(order).or_default().push(object);
            }
        }
        let mut classes: Vec<Vec<u64>> = by_class.into_values().collect();
        let most = classes.iter().map(Vec::len).max().unwrap_or(0);
        classes.sort_by_key(|instances| instances.len() * COMMON_PART < most);
        classes
    }

    fn step_of_cycle(&self, object: u64, link: Link) -> Option<Step> {
        let class = self.class_of(object)?;
        let name = match (link, self.link_name(link)) {
            (Link::Variable { code, .. }, Some(name)) => format!("{name} in {}()", self.function_name(code)?),
            (_, Some(name)) => format!("{}.{name}", class.short_name()),
            (Link::Item, _) => format!("{}[…]", class.short_name()),
            _ => class.short_name().to_owned(),
        };
        Some(Step { kind: StepKind::Python, name: Some(name), ..Step::default() })
    }

    /// The shortest cycle through `start`: each of its objects, with its link to the next. It stays `among` some
    /// objects, which are sorted.
    fn cycle_through(&self, start: u64, among: &[u64]) -> Option<Vec<(u64, Link)>> {
        let (mut came_from, mut open) = (FxHashMap::<u64, (u64, Link)>::default(), VecDeque::from([start]));
        while !came_from.contains_key(&start) {
            let from = open.pop_front()?;
            self.references_and_variables(from, &mut |reference| {
                if let Reference::Object(to, link) = reference
                    && among.binary_search(&to).is_ok()
                    && !came_from.contains_key(&to)
                {
                    came_from.insert(to, (from, link));
                    open.push_back(to);
                }
            });
        }
        let before = |&(object, _): &(u64, Link)| (object != start).then(|| came_from[&object]);
        let mut cycle: Vec<_> = std::iter::successors(Some(came_from[&start]), before).collect();
        cycle.reverse();
        Some(cycle)
    }
}
