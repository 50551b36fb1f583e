//! From the paths of a sample to the one that most of it shares, in names.

use crate::graph::{Graph, Node};
use crate::memory::Memory;
use crate::modules::{self, Module};
use crate::paths::Path;
use crate::python::Python;
use crate::roots::{Kind, Rank, Root};
use leakline_recording::{
    FrameId, FrameKind, HeldBy, HolderKind, Process, Recording, SiteId, Step, StepKind, file_name,
};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;

/// A longer path loses its middle.
const MAX_STEPS: usize = 8;
/// Only so many nodes of a path are looked at for Python's names.
const MAX_NAMED: usize = 64;
/// An old pointer in a block's unused room can lead to some of a container's entries first. The container's bound still
/// counts if that happens to at most one part in this many of the sample.
const STRAY_PART: u32 = 4;

pub struct Describer<'a> {
    pub recording: &'a Recording,
    pub plumbing: &'a [bool],
    pub process: &'a Process,
    /// Each of the census's sites in `process`.
    pub ids: &'a [Option<SiteId>],
    pub pid: u32,
    pub memory: &'a Memory,
    pub graph: &'a Graph,
    pub modules: &'a [Module],
    /// The recording's modules, by their real paths.
    pub known: &'a FxHashMap<String, usize>,
    pub roots: &'a [Root],
    pub python: Option<&'a Python<'a>>,
}

/// The value that comes most often, with all that have it.
fn commonest<K: Ord, T>(items: impl Iterator<Item = (K, T)>) -> Option<(K, Vec<T>)> {
    let mut groups = BTreeMap::<K, Vec<T>>::new();
    items.for_each(|(key, item)| groups.entry(key).or_default().push(item));
    groups.into_iter().rev().max_by_key(|(_, items)| items.len())
}

/// The nodes with which all paths begin. Nothing if one of them has no root.
fn common_start(sample: &[(Node, Path)]) -> Option<&[Node]> {
    let mut common: Option<&[Node]> = None;
    for (_, path) in sample {
        let Path::Rooted(.., nodes) = path else { return None };
        let length = common.unwrap_or(nodes).iter().zip(nodes).take_while(|(a, b)| a == b).count();
        common = Some(&nodes[..length]);
    }
    common
}

impl Describer<'_> {
    /// `sample` is each object with its path.
    pub fn holder(&self, sample: impl ExactSizeIterator<Item = (Node, Path)>) -> Option<HeldBy> {
        let sampled = sample.len() as u32;
        let (_, same_start) = commonest(sample.map(|(object, path)| (self.start(&path), (object, path))))?;
        let agreeing = same_start.len() as u32;
        let is_one_holder = sampled - agreeing <= sampled / STRAY_PART;
        let python = self.python.filter(|_| is_one_holder);
        let bound = python.and_then(|python| python.bound(common_start(&same_start)?, self.graph));
        let places = |(object, path): &(Node, Path)| {
            let (Path::Rooted(.., nodes) | Path::Cycle(nodes) | Path::Lost(nodes)) = path;
            self.collapse(nodes, *object).into_iter().map(|(node, _)| self.place(node)).collect::<Vec<_>>()
        };
        let (_, mut same_path) = commonest(same_start.into_iter().map(|one| (places(&one), one)))?;
        let (object, path) = same_path.swap_remove(same_path.len() / 2);
        let (kind, path) = match &path {
            Path::Rooted(root, place, nodes) => self.rooted(&self.roots[*root], *place, nodes, object)?,
            Path::Cycle(nodes) if nodes.len() <= 4 => {
                (HolderKind::Cycle, nodes.iter().map(|&node| self.block(node, false)).collect())
            }
            Path::Cycle(nodes) => (HolderKind::Cycle, self.blocks(nodes, object)),
            Path::Lost(nodes) => (HolderKind::Nothing, self.blocks(nodes, object)),
        };
        Some(HeldBy { kind, path, sampled, agreeing, bound })
    }

    /// What tells one holder from another. The elements of an array are one, and so are the stacks of all threads.
    fn start(&self, path: &Path) -> (u8, usize, Option<String>) {
        match path {
            Path::Rooted(root, place, _) => match self.roots[*root].kind {
                Kind::Python(_) => (0, *root, None),
                Kind::PythonFrames => (1, 0, None),
                Kind::Global(module) => (2, module, self.modules[module].global(*place)),
                Kind::ThreadLocal(_) => (3, 0, None),
                Kind::Stack(_) => (4, 0, None),
            },
            Path::Cycle(_) => (5, 0, None),
            Path::Lost(_) => (6, 0, None),
        }
    }

    /// Nothing, if the program has changed the path since it was found.
    fn rooted(&self, root: &Root, place: u64, nodes: &[Node], object: Node) -> Option<(HolderKind, Vec<Step>)> {
        let variable = match (&root.kind, self.python) {
            (Kind::Python(variable), Some(python)) => Some(python.variable_name(variable)),
            _ => None,
        };
        if let Some(python) = self.python
            && let Some((name, covered)) = python.name(variable.as_ref(), &self.pointers(python, place, nodes, object)?)
        {
            let rest = if nodes.len() > MAX_NAMED { nodes.len() } else { covered };
            let first = Step { kind: StepKind::Python, name: Some(name), ..Step::default() };
            // What a wrapper made on the object's own line is a part of the object.
            let is_apart = |node: &Node| self.place(*node).last() != self.place(object).last();
            let rest: Vec<Node> = nodes[rest.min(nodes.len())..].iter().copied().filter(is_apart).collect();
            return Some((HolderKind::Python, [vec![first], self.blocks(&rest, object)].concat()));
        }
        let (kind, step, name, module) = match root.kind {
            Kind::Python(_) => (HolderKind::Python, StepKind::Python, variable, None),
            Kind::PythonFrames => (HolderKind::Stack, StepKind::Stack, Some("a Python function".into()), None),
            Kind::Global(module) => {
                let module = &self.modules[module];
                let name = module.global(place).unwrap_or_else(|| format!("at {:#x}", module.offset(place)));
                (HolderKind::Global, StepKind::Global, Some(name), Some(module))
            }
            Kind::ThreadLocal(start) => {
                let program = self.modules.iter().find(|module| module.path == self.process.executable);
                let offset = start.map(|start| place.wrapping_sub(start));
                let named = program.zip(offset).filter(|(program, offset)| *offset < program.thread_local_bytes);
                (
                    HolderKind::Stack,
                    StepKind::ThreadLocal,
                    named.and_then(|(program, at)| program.thread_local(at)),
                    named.map(|(program, _)| program),
                )
            }
            Kind::Stack(id) => {
                let name = if id == u64::from(self.pid) { "the main thread".into() } else { format!("thread {id}") };
                (HolderKind::Stack, StepKind::Stack, Some(name), None)
            }
        };
        if root.rank == Rank::Driver && nodes.last().is_some_and(|&node| self.is_command(node)) {
            return Some((HolderKind::Command, self.blocks(&nodes[nodes.len() - 1..], object)));
        }
        let module = module.map(|module| {
            self.known
                .get(&module.path)
                .map_or(file_name(&module.path), |&at| self.recording.modules[at].name())
                .to_owned()
        });
        Some((kind, [vec![Step { kind: step, name, module, ..Step::default() }], self.blocks(nodes, object)].concat()))
    }

    /// The place and the value of each pointer along a path.
    fn pointers(&self, python: &Python, place: u64, nodes: &[Node], object: Node) -> Option<Vec<(u64, u64)>> {
        let links = nodes.iter().zip(nodes.iter().skip(1).chain([&object])).take(MAX_NAMED);
        let pointers = links.map(|(&from, &to)| self.graph.pointer(self.memory, python, from, to));
        [self.memory.word(place).map(|word| (place, word))].into_iter().chain(pointers).collect()
    }

    fn stack(&self, node: Node) -> &[FrameId] {
        let id = self.ids.get(self.graph.nodes[node as usize].site as usize).copied().flatten();
        id.map_or(&[], |id| &self.process.sites[id as usize].stack)
    }

    /// A node's stack up to the line that asked for it.
    fn place(&self, node: Node) -> &[FrameId] {
        let stack = self.stack(node);
        stack.iter().position(|&frame| !self.plumbing[frame as usize]).map_or(stack, |own| &stack[..=own])
    }

    fn is_command(&self, node: Node) -> bool {
        let mut frames = self.stack(node).iter().map(|&id| &self.recording.frames[id as usize]);
        let waits = |name: &str| name.starts_with("clEnqueue") || name == "clSetEventCallback";
        frames.any(|frame| frame.kind == FrameKind::Api && frame.function.as_deref().is_some_and(waits))
    }

    /// Makes one node of each stretch that begins and ends with nodes from one place, and says which those are.
    fn collapse(&self, nodes: &[Node], object: Node) -> Vec<(Node, bool)> {
        let last: FxHashMap<_, usize> = nodes.iter().enumerate().map(|(at, &node)| (self.place(node), at)).collect();
        let (mut steps, mut at) = (Vec::new(), 0);
        while let Some(&node) = nodes.get(at) {
            let end = last[self.place(node)];
            steps.push((node, end > at || self.place(node) == self.place(object)));
            at = end + 1;
        }
        if steps.len() > MAX_STEPS {
            steps.drain(MAX_STEPS / 2..steps.len() - MAX_STEPS / 2);
        }
        steps
    }

    fn blocks(&self, nodes: &[Node], object: Node) -> Vec<Step> {
        self.collapse(nodes, object).into_iter().map(|(node, repeats)| self.block(node, repeats)).collect()
    }

    fn block(&self, node: Node, repeats: bool) -> Step {
        let name = modules::class_of(self.memory, self.graph.nodes[node as usize].address);
        Step { kind: StepKind::Block, name, module: None, stack: self.stack(node).to_vec(), repeats }
    }
}
