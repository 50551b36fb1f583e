//! Where paths begin, the most telling first.

use crate::graph::{Graph, Node};
use crate::memory::Memory;
use crate::modules::Module;
use crate::python::Python;
use leakline_collector::Thread;
use rustc_hash::FxHashSet;
use std::ops::Range;

/// The part of a thread's descriptor that has the values of `pthread_setspecific`.
const SPECIFIC: Range<u64> = 0x310..0x610;
const SINGLETON_BYTES: u32 = 256;
const MAX_STACK_BYTES: u64 = 1 << 30;
const MAX_THREAD_LOCAL_BYTES: u64 = 1 << 24;

/// Roots of one rank are walked to the end before any of the next.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rank {
    Variable,
    /// Python's variables and the interpreter's own. What they really hold has been found by then, with its name.
    Python,
    /// It has stale words too, so it says the least.
    Stack,
    Driver,
}

pub enum Kind {
    Python,
    /// The index of its module.
    Global(usize),
    /// Where the program's own thread-local variables start.
    ThreadLocal(Option<u64>),
    /// The thread's id.
    Stack(u64),
}

pub struct Root {
    pub rank: Rank,
    pub kind: Kind,
    pub words: Range<u64>,
}

pub fn globals(modules: &[Module], rank: impl Fn(&Module) -> Rank) -> Vec<Root> {
    let of = |(index, module): (usize, &Module)| {
        let rank = rank(module);
        module.data.clone().into_iter().map(move |words| Root { rank, kind: Kind::Global(index), words })
    };
    modules.iter().enumerate().flat_map(of).collect()
}

/// The blocks that global variables have, directly or in a small object such as a singleton.
pub fn blocks_of_globals(modules: &[Module], memory: &Memory, graph: &Graph) -> FxHashSet<u64> {
    let blocks_in = |ranges: &mut dyn Iterator<Item = Range<u64>>| {
        let is_in_heap = |word: &&u64| memory.region(**word).is_some_and(|region| region.path.is_empty());
        let mut blocks = FxHashSet::<u64>::default();
        for range in ranges {
            memory.scan(range, |_, words| {
                blocks.extend(words.iter().filter(|&&word| word != 0 && word.is_multiple_of(16)).filter(is_in_heap));
                true
            });
        }
        blocks
    };
    let direct = blocks_in(&mut modules.iter().flat_map(|module| module.data.clone()));
    let small_object = |&address: &u64| {
        let live = graph.nodes[graph.holding(address)? as usize];
        (live.address == address && live.bytes <= SINGLETON_BYTES).then_some(address..live.end())
    };
    let inside = blocks_in(&mut direct.iter().filter_map(small_object));
    direct.into_iter().chain(inside).collect()
}

/// The variables of Python's modules and running functions, and the nodes that make up the modules' namespaces. Any
/// Python object leads to those, so no path may pass through them.
pub fn of_python(python: &Python, graph: &Graph) -> (Vec<Root>, Vec<Node>) {
    let (mut places, mut namespaces) = (Vec::new(), Vec::new());
    for module in python.imported() {
        let table = python.table_of(module.namespace).and_then(|table| graph.holding(table));
        places.extend(table.map(|node| graph.nodes[node as usize]).map(|live| live.address..live.end()));
        namespaces.extend([graph.holding(module.object), graph.holding(module.namespace), table].into_iter().flatten());
    }
    places.extend(python.running_frames().into_iter().filter_map(|frame| python.slots_of(frame)));
    (places.into_iter().map(|words| Root { rank: Rank::Python, kind: Kind::Python, words }).collect(), namespaces)
}

/// A stack is read below its pointer too: `main` has returned by the time of the last search.
pub fn of_thread(thread: &Thread, memory: &Memory, graph: &Graph) -> Vec<Root> {
    let pointer = thread.descriptor;
    // The stack of a thread that has ended may have been unmapped, and something else be there.
    if memory.word(pointer) != Some(pointer) {
        return Vec::new();
    }
    // Its table has a length, a generation, and two words for each module: where its variables are, and what to free.
    let table = memory.field(pointer, 8).unwrap_or(0);
    let length = memory.word(table.wrapping_sub(16)).unwrap_or(0).min(1024);
    let places: Vec<u64> = memory.words(table.wrapping_add(16), length as usize * 2).into_iter().step_by(2).collect();
    let is_static = |place: &u64| {
        (1..MAX_THREAD_LOCAL_BYTES).contains(&pointer.wrapping_sub(*place))
            && memory.region(*place).is_some_and(|region| region.addresses.contains(&pointer))
    };
    let lowest = places.iter().copied().filter(is_static).min().unwrap_or(pointer);
    let thread_local = |words| Root { rank: Rank::Variable, kind: Kind::ThreadLocal(places.first().copied()), words };

    let mut roots = vec![thread_local(lowest..pointer), thread_local(pointer + SPECIFIC.start..pointer + SPECIFIC.end)];
    let dynamic = places.iter().filter(|place| !is_static(place)).filter_map(|&place| graph.holding(place));
    roots.extend(dynamic.map(|node| graph.nodes[node as usize]).map(|live| thread_local(live.address..live.end())));
    if let Some(region) = memory.region(thread.stack_top.wrapping_sub(8)) {
        let top = if thread.stack_top == pointer { lowest } else { thread.stack_top };
        // A stack that the program supplied lies in a block or a mapping of its own.
        let bottom = graph
            .holding(top.wrapping_sub(8))
            .map_or(region.addresses.start, |node| graph.nodes[node as usize].address);
        let words = bottom.max(top.saturating_sub(MAX_STACK_BYTES))..top;
        roots.push(Root { rank: Rank::Stack, kind: Kind::Stack(thread.id), words });
    }
    roots
}
