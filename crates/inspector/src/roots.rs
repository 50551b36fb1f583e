//! The *roots*: the places outside the heap at which paths begin, such as variables and stacks.

use crate::abi::pointers::WORD_BYTES;
use crate::abi::{self, glibc_malloc};
use crate::graph::{Graph, Node};
use crate::memory::Memory;
use crate::modules::Module;
use crate::python::Python;
use leakline_collector::Thread;
use rustc_hash::FxHashSet;
use std::ops::Range;

/// An object of up to this size that a global points to counts as a part of that global.
const SINGLETON_BYTES: u32 = 256;
/// No more of a stack is read.
const MAX_STACK_BYTES: u64 = 1 << 30;

/// How much a root tells, the most telling first. Roots of one rank are walked to the end before any of the next.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rank {
    /// A global or a thread-local variable.
    Variable,
    /// Python's variables and the interpreter's own. What they really hold has been found by then, with its name.
    Python,
    /// A thread's stack has stale words too, so it says less.
    Stack,
    /// A driver's variables lead to all its objects, so they say the least.
    Driver,
}

/// What a root is.
pub enum Kind {
    /// The variables of a Python module or of a running function.
    Python,
    /// The global variables of the module with this index.
    Global(usize),
    /// Thread-local variables. The address is where the program's own start in that thread.
    ThreadLocal(Option<u64>),
    /// The stack of the thread with this id.
    Stack(u64),
}

/// A range of addresses, any word of which may hold a block.
pub struct Root {
    pub rank: Rank,
    pub kind: Kind,
    pub words: Range<u64>,
}

/// The global variables of all modules.
pub fn globals(modules: &[Module], rank_of: impl Fn(&Module) -> Rank) -> Vec<Root> {
    let mut roots = Vec::new();
    for (index, module) in modules.iter().enumerate() {
        let rank = rank_of(module);
        roots.extend(module.data.iter().map(|words| Root { rank, kind: Kind::Global(index), words: words.clone() }));
    }
    roots
}

/// The blocks that global variables have, directly or in a small object such as a singleton.
pub fn blocks_of_globals(modules: &[Module], memory: &Memory, graph: &Graph) -> FxHashSet<u64> {
    let direct = pointers_to_blocks(modules.iter().flat_map(|module| module.data.clone()), memory);
    let small_object = |&address: &u64| {
        let live = graph.nodes[graph.holding(address)? as usize];
        (live.address == address && live.bytes <= SINGLETON_BYTES).then_some(address..live.end())
    };
    let inside = pointers_to_blocks(direct.iter().filter_map(small_object), memory);
    direct.into_iter().chain(inside).collect()
}

/// The words in some ranges that could be the address of a block.
fn pointers_to_blocks(ranges: impl Iterator<Item = Range<u64>>, memory: &Memory) -> FxHashSet<u64> {
    let is_in_heap = |word: u64| memory.region(word).is_some_and(|region| region.path.is_empty());
    let may_be_block = |&word: &u64| word != 0 && word.is_multiple_of(glibc_malloc::ALIGNMENT) && is_in_heap(word);
    let mut blocks = FxHashSet::default();
    for range in ranges {
        memory.scan(range, |_, words| {
            blocks.extend(words.iter().copied().filter(may_be_block));
            true
        });
    }
    blocks
}

/// The variables of Python's modules and running functions, and the nodes that make up the modules' namespaces. Any
/// Python object leads to those, so no path may pass through them.
pub fn of_python(python: &Python, graph: &Graph) -> (Vec<Root>, Vec<Node>) {
    let (mut places, mut namespaces) = (Vec::new(), Vec::new());
    for module in python.imported() {
        let table = python.table_of(module.namespace).and_then(|table| graph.holding(table));
        places.extend(table.map(|node| graph.addresses(node)));
        namespaces.extend([graph.holding(module.object), graph.holding(module.namespace), table].into_iter().flatten());
    }
    places.extend(python.running_frames().into_iter().filter_map(|frame| python.slots_of(frame)));
    let roots = places.into_iter().map(|words| Root { rank: Rank::Python, kind: Kind::Python, words });
    (roots.collect(), namespaces)
}

/// A thread's own variables and its stack. The stack is read below its pointer too, since `main` has returned by the
/// time of the last search.
pub fn of_thread(thread: &Thread, modules: &[Module], memory: &Memory, graph: &Graph) -> Vec<Root> {
    let Some(locals) = abi::thread_locals(thread.descriptor, modules, memory) else { return Vec::new() };
    let thread_local = |words| Root { rank: Rank::Variable, kind: Kind::ThreadLocal(locals.of_program), words };
    let mut roots = vec![thread_local(locals.statics.clone())];
    roots.extend(locals.others.iter().cloned().map(thread_local));
    let blocks = locals.in_blocks.iter().filter_map(|&address| graph.holding(address));
    roots.extend(blocks.map(|node| thread_local(graph.addresses(node))));

    if let Some(region) = memory.region(thread.stack_top.wrapping_sub(WORD_BYTES)) {
        let is_below_descriptor = thread.stack_top == thread.descriptor;
        let top = if is_below_descriptor { locals.statics.start.min(thread.descriptor) } else { thread.stack_top };
        // A stack that the program supplied lies in a block or a mapping of its own.
        let supplied = graph.holding(top.wrapping_sub(WORD_BYTES));
        let bottom = supplied.map_or(region.addresses.start, |node| graph.addresses(node).start);
        let words = bottom.max(top.saturating_sub(MAX_STACK_BYTES))..top;
        roots.push(Root { rank: Rank::Stack, kind: Kind::Stack(thread.id), words });
    }
    roots
}
