//! Reads every block and notes what it points to. That is most of a search, so several threads share it.

use crate::Failure;
use crate::abi::pointers::WORD_BYTES;
use crate::graph::{Edge, Graph, Node};
use crate::memory::Memory;
use crate::python::Python;
use leakline_collector::Live;
use leakline_platform::threads;
use rayon::iter::{IntoParallelIterator, ParallelIterator};
use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

/// A search fails for good if reading takes longer than this, or finds more pointers than the next.
const TIME_LIMIT: Duration = Duration::from_secs(10);
const MAX_EDGES: usize = 48_000_000;
/// A thread takes this many nodes at a time.
const PART_NODES: usize = 1 << 16;
/// Small nodes are read together, up to this many bytes at once.
const WINDOW_BYTES: u64 = 1 << 18;
/// A node of more than this is read by itself.
const LARGE_BYTES: u64 = WINDOW_BYTES / 4;
/// A node whose first so many words that are not zero point nowhere is taken for an array of numbers.
const DATA_WORDS: usize = 1 << 17;

/// What some neighbouring nodes point to.
#[derive(Default)]
pub struct Links {
    pub edges: Vec<Edge>,
    /// For each node, the index at which its edges end.
    pub ends: Vec<u32>,
    /// The unused parts of Python's containers.
    pub spare: Vec<Range<u64>>,
}

impl Links {
    /// Where a node's edges are.
    pub fn range_of(&self, node: Node) -> Range<usize> {
        let start = node.checked_sub(1).and_then(|before| self.ends.get(before as usize)).copied().unwrap_or(0);
        self.ends.get(node as usize).map_or(0..0, |&end| start as usize..end as usize)
    }

    fn append(&mut self, next: Links) {
        let before = self.edges.len() as u32;
        self.ends.extend(next.ends.iter().map(|end| before + end));
        self.edges.extend(next.edges);
        self.spare.extend(next.spare);
    }
}

pub struct Reader<'a> {
    pub graph: &'a Graph,
    pub memory: &'a Memory,
    /// Tells the large nodes that are not worth reading.
    pub is_data: &'a (dyn Fn(Node) -> bool + Sync),
    pub is_too_late: &'a (dyn Fn() -> bool + Sync),
    /// How many cores to leave alone.
    pub spare_cores: usize,
}

/// What all threads have spent.
struct Spent {
    started: Instant,
    edges: AtomicUsize,
}

impl Reader<'_> {
    /// Reads all nodes that have memory. It fails if that is past a limit.
    pub fn read(&self, python: Option<&Python>) -> Result<Links, Failure> {
        let spent = Spent { started: Instant::now(), edges: AtomicUsize::new(0) };
        let count = self.graph.with_memory;
        let parts: Vec<_> = (0..count).step_by(PART_NODES).map(|first| first..count.min(first + PART_NODES)).collect();
        let read = |python: &mut Option<Python>, part| self.read_part(part, python.as_ref(), &spent);
        let parts: Result<Vec<Links>, Failure> =
            match (parts.len() > 1).then(|| threads::pool(self.spare_cores)).flatten() {
                Some(threads) => {
                    let python = python.cloned();
                    threads.install(move || parts.into_par_iter().map_with(python, read).collect())
                }
                None => parts.into_iter().map(|part| self.read_part(part, python, &spent)).collect(),
            };
        let mut all = Links { edges: Vec::with_capacity(spent.edges.into_inner()), ..Links::default() };
        for part in parts? {
            all.append(part);
        }
        Ok(all)
    }

    /// Fails if the reading has to stop. `new_edges` are those that this thread has not added to what is `spent`.
    fn check(&self, spent: &Spent, new_edges: usize) -> Result<(), Failure> {
        if (self.is_too_late)() {
            return Err(Failure::Passing);
        }
        if spent.started.elapsed() > TIME_LIMIT || spent.edges.load(Relaxed) + new_edges > MAX_EDGES {
            let (seconds, millions) = (TIME_LIMIT.as_secs(), MAX_EDGES / 1_000_000);
            return Err(Failure::Lasting(format!(
                "its memory could not be read in {seconds} s and {millions} million pointers"
            )));
        }
        Ok(())
    }

    fn read_part(&self, part: Range<usize>, python: Option<&Python>, spent: &Spent) -> Result<Links, Failure> {
        let (nodes, mut links) = (&self.graph.nodes[..part.end], Links::default());
        // The window has the words that were read last, which start at the address `from`.
        let (mut window, mut from) = (Vec::new(), 0);
        for index in part {
            let live = &nodes[index];
            let is_large = u64::from(live.bytes) > LARGE_BYTES;
            if is_large && !(self.is_data)(index as Node) {
                self.check(spent, links.edges.len())?;
                self.read_large(index as Node, &mut links.edges);
            } else if !is_large && live.address.is_multiple_of(WORD_BYTES) {
                if live.end() > from + window.len() as u64 * WORD_BYTES {
                    self.check(spent, links.edges.len())?;
                    let near = nodes[index..].iter().map(Live::end);
                    let end = near.take_while(|&end| end <= live.address + WINDOW_BYTES).last().unwrap_or(0);
                    from = live.address;
                    self.memory.read_words(from, end.saturating_sub(from).div_ceil(WORD_BYTES) as usize, &mut window);
                }
                let first = ((live.address - from) / WORD_BYTES) as usize;
                let words = window.get(first..first + live.bytes as usize / WORD_BYTES as usize).unwrap_or_default();
                let object = python.and_then(|python| python.object(words, self.graph)).unwrap_or_default();
                links.spare.extend(object.spare_room.into_iter().flatten());
                self.add(index as Node, &words[..object.idle.start], &mut links.edges);
                self.add(index as Node, &words[object.idle.end..], &mut links.edges);
            }
            links.ends.push(links.edges.len() as u32);
        }
        spent.edges.fetch_add(links.edges.len(), Relaxed);
        Ok(links)
    }

    /// Reads a node piece by piece, and stops if it seems to have only numbers.
    fn read_large(&self, node: Node, edges: &mut Vec<Edge>) {
        let (live, before, mut used) = (&self.graph.nodes[node as usize], edges.len(), 0);
        self.memory.scan(live.address..live.end(), |_, words| {
            self.add(node, words, edges);
            used += words.iter().filter(|&&word| word != 0).count();
            (edges.len() > before || used < DATA_WORDS) && edges.len() <= MAX_EDGES
        });
    }

    /// Adds the edges from some words of a node, but for those to the node itself.
    #[inline(always)]
    fn add(&self, node: Node, words: &[u64], edges: &mut Vec<Edge>) {
        for &word in words {
            self.graph.resolve(word, |edge| edges.extend((edge.node() != node).then_some(edge)));
        }
    }
}
