//! From the paths of a sample to the one that most of it shares, in names.

use crate::Answer;
use crate::abi;
use crate::graph::Node;
use crate::modules::Module;
use crate::paths::{Path, Paths};
use crate::roots::{Kind, Rank, Root};
use crate::search::Search;
use leakline_recording::{Frame, FrameId, FrameKind, HeldBy, HolderKind, Origin, Step, StepKind, Unnamed, file_name};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;

/// A longer path loses its middle.
const MAX_STEPS: usize = 8;
/// A cycle of up to so many blocks is shown with every one of them, even if they are from one line.
const SHORT_CYCLE: usize = 4;

pub struct Describer<'a> {
    pub search: Search<'a>,
    pub roots: &'a [Root],
}

/// What tells one holder from another. The elements of an array are one, and so are the stacks of all threads. Of two
/// that have as much of a sample, the earlier is named.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Start {
    Python,
    Global { module: usize, name: Option<String> },
    ThreadLocal,
    Stack,
    Cycle,
    Lost,
}

/// The largest group of items that have one key. Of groups of one size, it is that with the least key.
pub fn largest_group<K: Ord, T>(items: Vec<T>, key: impl Fn(&T) -> K) -> Vec<T> {
    let mut groups = BTreeMap::<K, Vec<T>>::new();
    for item in items {
        groups.entry(key(&item)).or_default().push(item);
    }
    groups.into_values().rev().max_by_key(Vec::len).unwrap_or_default()
}

impl Describer<'_> {
    /// What holds most of a site's sample.
    pub fn holder(&self, sample: &[Node], paths: &Paths) -> Answer {
        let ways = sample.iter().map(|&object| (object, paths.to(object, |node| self.order_as_owner(node)))).collect();
        let same_start = largest_group(ways, |(_, path)| self.start(path));
        let (sampled, agreeing) = (sample.len() as u32, same_start.len() as u32);
        let same_path = largest_group(same_start, |(object, path)| self.places(path, *object));
        let (object, path) = same_path.get(same_path.len() / 2).ok_or(Unnamed::OnlyGuesses)?;
        let (kind, path) = self.steps(path, *object, paths)?;
        Ok(HeldBy { kind, path, sampled, agreeing, ..HeldBy::default() })
    }

    /// Sorts the likeliest owners first: those that were made furthest out in the program.
    fn order_as_owner(&self, node: Node) -> impl Ord + use<> {
        let offsets: Vec<u64> = self.frames(node).map(|frame| frame.offset).collect();
        (offsets.is_empty(), offsets.len(), offsets)
    }

    /// The kind of holder that a path to an object starts at, and its steps in names.
    fn steps(&self, path: &Path, object: Node, paths: &Paths) -> Result<(HolderKind, Vec<Step>), Unnamed> {
        if !matches!(path, Path::Rooted { .. })
            && let Some(cycle) = self.python_cycle(object, paths)
        {
            return Ok((HolderKind::Cycle, cycle));
        }
        let has_unread_python = self.search.python.is_none() && self.search.leaks.process.python.is_some();
        if has_unread_python && self.depends_on_python(path) {
            return Err(Unnamed::OnlyGuesses);
        }
        Ok(match path {
            Path::Rooted { root, place, nodes } => self.rooted(&self.roots[*root], *place, nodes, object)?,
            Path::Cycle(nodes) if nodes.len() <= SHORT_CYCLE => {
                (HolderKind::Cycle, nodes.iter().map(|&node| self.block(node, false)).collect())
            }
            Path::Cycle(nodes) => (HolderKind::Cycle, self.blocks(nodes, nodes[0])),
            Path::Lost(nodes) => (HolderKind::Nothing, self.blocks(nodes, object)),
        })
    }

    /// Whether a path means nothing unless the interpreter's objects can be read. Its cycle collector links them all, and
    /// those from its start are in no list, so any of those may hold what no root seems to reach.
    fn depends_on_python(&self, path: &Path) -> bool {
        let is_interpreters = |&node: &Node| {
            let maker = self.frames(node).next().and_then(|frame| frame.module);
            maker.is_some_and(|module| self.search.recording.modules[module as usize].origin == Origin::Interpreter)
        };
        matches!(path, Path::Cycle(_)) || path.nodes().iter().any(is_interpreters)
    }

    /// The cycle of Python objects that keeps an object which no root reaches.
    fn python_cycle(&self, object: Node, paths: &Paths) -> Option<Vec<Step>> {
        let python = self.search.python?;
        let knot = paths.lost.topmost_knot(object);
        python.cycle_among(self.search.leaks.graph, knot.into_iter(), |_| true, |_| true)
    }

    fn start(&self, path: &Path) -> Start {
        match *path {
            Path::Rooted { root, place, .. } => match self.roots[root].kind {
                Kind::Python => Start::Python,
                Kind::Global(_) if self.roots[root].rank == Rank::Python => Start::Python,
                Kind::Global(module) => {
                    Start::Global { module, name: self.search.loaded.modules[module].global(place) }
                }
                Kind::ThreadLocal(_) => Start::ThreadLocal,
                Kind::Stack(_) => Start::Stack,
            },
            Path::Cycle(_) => Start::Cycle,
            Path::Lost(_) => Start::Lost,
        }
    }

    /// Names a path that starts with the pointer at `place` in a root.
    fn rooted(
        &self,
        root: &Root,
        place: u64,
        nodes: &[Node],
        object: Node,
    ) -> Result<(HolderKind, Vec<Step>), Unnamed> {
        if root.rank == Rank::Driver
            && let Some(&last) = nodes.last()
            && self.is_command(last)
        {
            return Ok((HolderKind::Command, self.blocks(&[last], object)));
        }
        let (kind, first) = match root.kind {
            // What Python's variables really hold, the walk has named already.
            Kind::Python => return Err(Unnamed::OnlyGuesses),
            Kind::Global(_) if root.rank == Rank::Python => return Err(Unnamed::OnlyGuesses),
            Kind::Global(module) => (HolderKind::Global, self.global(&self.search.loaded.modules[module], place)),
            Kind::ThreadLocal(start) => (HolderKind::Stack, self.thread_local(start, place)),
            Kind::Stack(thread) => (HolderKind::Stack, self.stack_of(thread)),
        };
        Ok((kind, [vec![first], self.blocks(nodes, object)].concat()))
    }

    pub fn global(&self, module: &Module, place: u64) -> Step {
        let name = module.global(place).unwrap_or_else(|| format!("at {:#x}", module.offset(place)));
        Step { kind: StepKind::Global, name: Some(name), module: Some(self.name_of(module)), ..Step::default() }
    }

    /// Only the program's own thread-local variables have names. `start` is where those start.
    fn thread_local(&self, start: Option<u64>, place: u64) -> Step {
        let mut step = Step { kind: StepKind::ThreadLocal, ..Step::default() };
        let executable = &self.search.leaks.process.executable;
        if let Some(program) = self.search.loaded.modules.iter().find(|module| module.path == *executable)
            && let Some(offset) = start.map(|start| place.wrapping_sub(start))
            && offset < program.thread_local_bytes
        {
            step.name = program.thread_local(offset);
            step.module = Some(self.name_of(program));
        }
        step
    }

    fn stack_of(&self, thread: u64) -> Step {
        let is_main = thread == u64::from(self.search.census.pid);
        let name = if is_main { "the main thread".into() } else { format!("thread {thread}") };
        Step { kind: StepKind::Stack, name: Some(name), ..Step::default() }
    }

    /// The name that a module has in the recording's frames, or else that of its file.
    fn name_of(&self, module: &Module) -> String {
        match self.search.loaded.index_in_recording(module) {
            Some(index) => self.search.recording.modules[index].name().to_owned(),
            None => file_name(&module.path).to_owned(),
        }
    }

    fn stack(&self, node: Node) -> &[FrameId] {
        self.search.leaks.stack(Some(node))
    }

    fn frames(&self, node: Node) -> impl Iterator<Item = &Frame> {
        self.stack(node).iter().map(|&id| &self.search.recording.frames[id as usize])
    }

    /// A node's stack up to the line that asked for it.
    fn place(&self, node: Node) -> &[FrameId] {
        let stack = self.stack(node);
        let own = stack.iter().position(|&frame| !self.search.request.plumbing[frame as usize]);
        own.map_or(stack, |own| &stack[..=own])
    }

    /// The places of the steps that a path would be shown with.
    fn places(&self, path: &Path, object: Node) -> Vec<&[FrameId]> {
        self.collapse(path.nodes(), object).into_iter().map(|(node, _)| self.place(node)).collect()
    }

    /// Whether a driver made a block for a command, or for a callback that waits for one.
    fn is_command(&self, node: Node) -> bool {
        let calls = self.frames(node).filter(|frame| frame.kind == FrameKind::Api);
        let mut names = calls.filter_map(|frame| frame.function.as_deref());
        names.any(|name| self.search.request.libraries.command_functions.has(name))
    }

    /// Makes one step of each stretch that begins and ends with nodes from one place, as a linked list has. Each step
    /// comes with whether it stands for several such nodes, the object included.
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
        let name = abi::class_of(self.search.memory, self.search.leaks.graph.addresses(node).start);
        Step { kind: StepKind::Block, name, module: None, stack: self.stack(node).to_vec(), repeats }
    }
}
