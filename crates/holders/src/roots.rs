//! Where paths begin, the most telling first.

use crate::graph::Graph;
use crate::memory::Memory;
use crate::modules::Module;
use leakline_collector::Thread;
use std::ops::Range;
use std::rc::Rc;

/// The part of a thread's descriptor that has the values of `pthread_setspecific`.
const SPECIFIC: Range<u64> = 0x310..0x610;
const MAX_STACK_BYTES: u64 = 1 << 30;
const MAX_THREAD_LOCAL_BYTES: u64 = 1 << 24;

/// Roots of one rank are walked to the end before any of the next.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rank {
    Script,
    PythonModule,
    /// The variables of Python functions that are running.
    PythonFrame,
    Variable,
    /// It has stale words too, so it says the least.
    Stack,
    /// A framework knows of every array, and keeps none alive.
    Framework,
    Driver,
}

/// A variable of a Python module. There are very many, so its name is read only if a path begins there.
pub struct Variable {
    /// The module's name and a dot, or nothing for the script.
    pub prefix: Rc<str>,
    /// The string that is its name, and the object that it refers to.
    pub key: u64,
    pub value: u64,
}

pub enum Kind {
    Python(Variable),
    PythonFrames,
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

pub fn globals(modules: &[Module], is_drivers: impl Fn(&Module) -> bool) -> Vec<Root> {
    let of = |(index, module): (usize, &Module)| {
        let rank = if is_drivers(module) { Rank::Driver } else { Rank::Variable };
        module.data.clone().into_iter().map(move |words| Root { rank, kind: Kind::Global(index), words })
    };
    modules.iter().enumerate().flat_map(of).collect()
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
