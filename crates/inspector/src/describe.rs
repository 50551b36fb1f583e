//! From the paths of a sample to the one that most of it shares, in names.

use crate::graph::Node;
use crate::leaks::Leaks;
use crate::memory::Memory;
use crate::modules;
use crate::paths::{Path, Paths};
use crate::python::Python;
use crate::roots::{Kind, Rank, Root};
use crate::search::Loaded;
use leakline_recording::{
    FrameId, FrameKind, HeldBy, HolderKind, Origin, Recording, Step, StepKind, Unnamed, file_name,
};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;

/// A longer path loses its middle.
const MAX_STEPS: usize = 8;

pub struct Describer<'a> {
    pub recording: &'a Recording,
    pub plumbing: &'a [bool],
    pub leaks: &'a Leaks<'a>,
    pub pid: u32,
    pub memory: &'a Memory,
    pub loaded: &'a Loaded,
    pub roots: &'a [Root],
    pub python: Option<&'a Python<'a>>,
}

/// The value that comes most often, with all that have it.
fn commonest<K: Ord, T>(items: impl Iterator<Item = (K, T)>) -> Option<(K, Vec<T>)> {
    let mut groups = BTreeMap::<K, Vec<T>>::new();
    items.for_each(|(key, item)| groups.entry(key).or_default().push(item));
    groups.into_iter().rev().max_by_key(|(_, items)| items.len())
}

impl Describer<'_> {
    pub fn holder(&self, sample: &[Node], paths: &Paths) -> Result<HeldBy, Unnamed> {
        // What was made furthest out in the program is the likeliest owner.
        let order = |node: Node| {
            let offsets: Vec<u64> =
                self.stack(node).iter().map(|&id| self.recording.frames[id as usize].offset).collect();
            (offsets.is_empty(), offsets.len(), offsets)
        };
        let ways = sample.iter().map(|&object| (object, paths.to(object, order)));
        let (_, same_start) = commonest(ways.map(|way| (self.start(&way.1), way))).ok_or(Unnamed::OnlyGuesses)?;
        let (sampled, agreeing) = (sample.len() as u32, same_start.len() as u32);
        let places = |(object, path): &(Node, Path)| {
            let (Path::Rooted(.., nodes) | Path::Cycle(nodes) | Path::Lost(nodes)) = path;
            self.collapse(nodes, *object).into_iter().map(|(node, _)| self.place(node)).collect::<Vec<_>>()
        };
        let (_, mut same_path) =
            commonest(same_start.into_iter().map(|one| (places(&one), one))).ok_or(Unnamed::OnlyGuesses)?;
        let (object, path) = same_path.swap_remove(same_path.len() / 2);
        if let Some(path) = self.python_cycle(object, paths).filter(|_| !matches!(path, Path::Rooted(..))) {
            return Ok(HeldBy { kind: HolderKind::Cycle, path, sampled, agreeing, ..HeldBy::default() });
        }
        if self.python.is_none() && self.leaks.process.python.is_some() && self.depends_on_python(&path) {
            return Err(Unnamed::OnlyGuesses);
        }
        let (kind, path) = match &path {
            Path::Rooted(root, place, nodes) => self.rooted(&self.roots[*root], *place, nodes, object)?,
            Path::Cycle(nodes) if nodes.len() <= 4 => {
                (HolderKind::Cycle, nodes.iter().map(|&node| self.block(node, false)).collect())
            }
            Path::Cycle(nodes) => (HolderKind::Cycle, self.blocks(nodes, nodes[0])),
            Path::Lost(nodes) => (HolderKind::Nothing, self.blocks(nodes, object)),
        };
        Ok(HeldBy { kind, path, sampled, agreeing, ..HeldBy::default() })
    }

    /// Whether a path means nothing unless the interpreter's objects can be read. Its cycle collector links them all, and
    /// those from its start are in no list, so any of those may hold what no root seems to reach.
    fn depends_on_python(&self, path: &Path) -> bool {
        let is_interpreters = |&node: &Node| {
            let maker = self.stack(node).first().and_then(|&id| self.recording.frames[id as usize].module);
            maker.is_some_and(|module| self.recording.modules[module as usize].origin == Origin::Interpreter)
        };
        match path {
            Path::Rooted(_, _, nodes) | Path::Lost(nodes) => nodes.iter().any(is_interpreters),
            Path::Cycle(_) => true,
        }
    }

    /// The cycle of Python objects that keeps an object which no root reaches.
    fn python_cycle(&self, object: Node, paths: &Paths) -> Option<Vec<Step>> {
        Some(self.python?.cycle_among(self.leaks.graph, paths.lost.topmost_knot(object).into_iter(), |_| true)?.0)
    }

    /// What tells one holder from another. The elements of an array are one, and so are the stacks of all threads.
    fn start(&self, path: &Path) -> (u8, usize, Option<String>) {
        match path {
            Path::Rooted(root, place, _) => match self.roots[*root].kind {
                Kind::Python => (0, 0, None),
                Kind::Global(_) if self.roots[*root].rank == Rank::Python => (0, 0, None),
                Kind::Global(module) => (2, module, self.loaded.modules[module].global(*place)),
                Kind::ThreadLocal(_) => (3, 0, None),
                Kind::Stack(_) => (4, 0, None),
            },
            Path::Cycle(_) => (5, 0, None),
            Path::Lost(_) => (6, 0, None),
        }
    }

    fn rooted(
        &self,
        root: &Root,
        place: u64,
        nodes: &[Node],
        object: Node,
    ) -> Result<(HolderKind, Vec<Step>), Unnamed> {
        let (kind, step, name, module) = match root.kind {
            Kind::Python => return Err(Unnamed::OnlyGuesses),
            Kind::Global(_) if root.rank == Rank::Python => return Err(Unnamed::OnlyGuesses),
            Kind::Global(module) => {
                let module = &self.loaded.modules[module];
                let name = module.global(place).unwrap_or_else(|| format!("at {:#x}", module.offset(place)));
                (HolderKind::Global, StepKind::Global, Some(name), Some(module))
            }
            Kind::ThreadLocal(start) => {
                let program = self.loaded.modules.iter().find(|module| module.path == self.leaks.process.executable);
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
            return Ok((HolderKind::Command, self.blocks(&nodes[nodes.len() - 1..], object)));
        }
        let module = module.map(|module| {
            self.loaded
                .known
                .get(&module.path)
                .map_or(file_name(&module.path), |&at| self.recording.modules[at].name())
                .to_owned()
        });
        Ok((kind, [vec![Step { kind: step, name, module, ..Step::default() }], self.blocks(nodes, object)].concat()))
    }

    fn stack(&self, node: Node) -> &[FrameId] {
        self.leaks.stack(Some(node))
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
        let name = modules::class_of(self.memory, self.leaks.graph.nodes[node as usize].address);
        Step { kind: StepKind::Block, name, module: None, stack: self.stack(node).to_vec(), repeats }
    }
}
