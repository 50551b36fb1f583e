//! Counts the objects to which nothing points, and those that Python has freed, in the frozen copy of a process.
//!
//! That count alone can make a leak of a site, so every doubt counts as a pointer. Unlike the search for holders, this
//! reads all private memory, whoever made it, and passes over only what is known to be free or the allocator's own.

use crate::abi::glibc_malloc::SPARE_BYTES;
use crate::abi::pointers::{ADDRESS_MASK, WORD_BYTES, with_places};
use crate::graph::Graph;
use crate::memory::Memory;
use crate::python::{HEADER_WORDS, Python};
use crate::{allocators, modules};
use leakline_collector::{Census, Live, Snapshot};
use leakline_recording::{Amount, SiteId};
use rustc_hash::FxHashMap;
use std::ops::Range;

/// The headers of neighbouring objects are read together, so many words at once.
const WINDOW_WORDS: usize = 1024;
/// Python's cycle collector keeps flags in these bits of its pointer to the previous object.
const COLLECTORS_FLAGS: u64 = 3;
/// Finding that addresses were never touched costs one part in this many of reading them.
const UNTOUCHED_PART: u64 = 256;

/// The objects of one site that the program no longer has.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Dropped {
    /// Nothing points to these.
    pub unreferenced: Amount,
    /// Python keeps these for reuse until its next full collection, which never comes in a worker that calls `_exit`.
    pub in_free_lists: Amount,
}

/// An object of a wanted site.
struct Target {
    range: Range<u64>,
    site: SiteId,
    /// The places of the two pointers by which Python's cycle collector lists it. Those hold nothing.
    listed_at: [u64; 2],
    is_referenced: bool,
    is_in_free_list: bool,
}

/// Tells the places whose words count from those that are left over in free memory. Each list is in order, and its
/// ranges do not overlap.
struct Places {
    /// The ranges of the heap, in which all that is not in a block is free.
    arenas: Vec<Range<u64>>,
    blocks: Vec<Live>,
    /// Stacks, mappings and variables. They count even if they lie in an arena.
    in_use: Vec<Range<u64>>,
    /// The data of all modules. What of it is not `in_use` is the allocator's state.
    allocators: Vec<Range<u64>>,
}

fn has(ranges: &[Range<u64>], place: u64) -> bool {
    ranges.get(ranges.partition_point(|range| range.end <= place)).is_some_and(|range| range.contains(&place))
}

/// Sorts ranges, and joins those that overlap.
fn joined(ranges: impl Iterator<Item = Range<u64>>) -> Vec<Range<u64>> {
    let mut ranges: Vec<_> = ranges.collect();
    ranges.sort_by_key(|range| range.start);
    ranges.dedup_by(|next, kept| {
        let overlaps = next.start <= kept.end;
        kept.end = if overlaps { kept.end.max(next.end) } else { kept.end };
        overlaps
    });
    ranges
}

impl Places {
    fn new(census: &Census, memory: &Memory) -> Places {
        let mut modules = modules::loaded(memory);
        let data = |modules: &[modules::Module]| joined(modules.iter().flat_map(|module| module.data.clone()));
        let all_data = data(&modules);
        // How much spare room another allocator's blocks have is not known, so none of its memory is taken to be free.
        let has_no_other = allocators::leave_out(&mut modules, &census.allocators, memory).is_empty();
        let is_glibc = has_no_other && !census.allocators.is_empty();
        let stacks =
            census.threads.iter().filter_map(|thread| memory.region(thread.stack_top.wrapping_sub(WORD_BYTES)));
        let mappings = census.mappings.iter().map(|live| live.address..live.end());
        let in_use = joined(stacks.map(|region| region.addresses.clone()).chain(mappings).chain(data(&modules)));
        let mut blocks = census.blocks.clone();
        blocks.sort_by_key(|live| live.address);
        let (arenas, allocators) = if is_glibc { (census.arenas.clone(), all_data) } else { Default::default() };
        Places { arenas, blocks, in_use, allocators }
    }

    fn counts(&self, place: u64) -> bool {
        let before = &self.blocks[..self.blocks.partition_point(|live| live.address <= place)];
        let is_in_block = before.last().is_some_and(|live| place < live.end().saturating_add(SPARE_BYTES));
        is_in_block || has(&self.in_use, place) || !has(&self.arenas, place) && !has(&self.allocators, place)
    }
}

/// The ranges that can have pointers to the heap. Code and constants can't.
pub fn ranges_to_read(memory: &Memory) -> impl Iterator<Item = Range<u64>> {
    let regions = memory.regions.iter().filter(|region| region.is_writable || region.path.is_empty());
    regions.map(|region| region.addresses.clone())
}

/// The objects of the wanted sites, in the order of their addresses.
fn targets(snapshot: &Snapshot, wanted: &[SiteId], census: &Census, memory: &Memory) -> Vec<Target> {
    let id_of = |&name| snapshot.origins[0].find(name).filter(|id| wanted.contains(id));
    let ids: Vec<Option<SiteId>> = census.sites.iter().map(id_of).collect();
    let target = |live: &Live| {
        let range = live.address..live.end().max(live.address.saturating_add(1));
        let site = (*ids.get(live.site as usize)?)?;
        Some(Target { range, site, listed_at: [0; 2], is_referenced: false, is_in_free_list: false })
    };
    let mut targets: Vec<Target> = census.blocks.iter().chain(&census.mappings).filter_map(target).collect();
    targets.sort_by_key(|target| target.range.start);
    // A mapping that has blocks in it is an allocator's, which knows where it is.
    let next_starts: Vec<u64> = targets.iter().skip(1).map(|target| target.range.start).collect();
    for (target, next) in targets.iter_mut().zip(next_starts) {
        target.is_referenced = next < target.range.end;
    }

    let python = snapshot.recording.processes[0].python.as_ref();
    if let Some(python) = python.and_then(|python| Python::new(memory, python, census.python_roots?)) {
        read_headers(&mut targets, &python, memory);
    }
    targets
}

/// Notes which targets are in Python's free lists, and where its cycle collector lists the others.
fn read_headers(targets: &mut [Target], python: &Python, memory: &Memory) {
    let no_blocks = Graph::new(&mut Census::default());
    // The window has the words that were read last, which start at the address `from`.
    let (mut window, mut from) = (Vec::new(), 0);
    for target in targets.iter_mut().filter(|target| target.range.start.is_multiple_of(WORD_BYTES)) {
        let words = (HEADER_WORDS as u64).min((target.range.end - target.range.start) / WORD_BYTES);
        if target.range.start + words * WORD_BYTES > from + window.len() as u64 * WORD_BYTES {
            from = target.range.start;
            memory.read_words(from, WINDOW_WORDS, &mut window);
        }
        let first = ((target.range.start - from) / WORD_BYTES) as usize;
        let header = window.get(first..first + words as usize).unwrap_or_default();
        target.is_in_free_list = python.is_in_free_list(header);
        target.is_referenced |= target.is_in_free_list;
        if let Some(object) = python.object(header, &no_blocks).filter(|object| object.is_listed)
            && let [.., next, previous] = header[..object.start]
        {
            // The next object points back to it with its second word, and the previous one on to it with its first.
            target.listed_at = [next.wrapping_add(WORD_BYTES), previous & !COLLECTORS_FLAGS];
        }
    }
}

/// Marks the targets that words point to.
struct Marker {
    targets: Vec<Target>,
    places: Places,
    /// The addresses from the first target to the end of the last.
    span: Range<u64>,
    /// How many targets are still without a pointer.
    open: usize,
}

impl Marker {
    fn new(targets: Vec<Target>, places: Places) -> Marker {
        let start = targets.first().map_or(0, |first| first.range.start);
        let end = targets.iter().map(|target| target.range.end).max().unwrap_or(0);
        let open = targets.iter().filter(|target| !target.is_referenced).count();
        Marker { targets, places, span: start..end, open }
    }

    /// Takes a word for a pointer. One that the kernel keeps has no place.
    #[inline(always)]
    fn note(&mut self, place: Option<u64>, word: u64) {
        let address = word & ADDRESS_MASK;
        if !self.span.contains(&address) {
            return;
        }
        let index = self.targets.partition_point(|target| target.range.start <= address) - 1;
        let target = &mut self.targets[index];
        let counts =
            |place| !target.range.contains(&place) && !target.listed_at.contains(&place) && self.places.counts(place);
        if !target.is_referenced && target.range.contains(&address) && place.is_none_or(counts) {
            target.is_referenced = true;
            self.open -= 1;
        }
    }

    /// Reads memory until every target has a pointer, or all has been read.
    fn read(&mut self, memory: &Memory) {
        for range in ranges_to_read(memory) {
            if self.open == 0 {
                break;
            }
            memory.scan(range, |start, words| {
                for (place, word) in with_places(start, words) {
                    self.note(Some(place), word);
                }
                self.open > 0
            });
        }
    }
}

/// The memory of the copy that a process left as it began to end. Its methods take a snapshot of that process alone.
pub struct FrozenCopy {
    memory: Memory,
}

impl FrozenCopy {
    /// Opens the copy with this process id. Nothing if it has ended, or may not be read.
    pub fn open(pid: u32) -> Option<FrozenCopy> {
        Some(FrozenCopy { memory: Memory::open(pid).ok()? })
    }

    /// About how many bytes [`FrozenCopy::count_dropped`] has to read.
    pub fn bytes_to_read(&self, snapshot: &Snapshot) -> u64 {
        let addresses: u64 = ranges_to_read(&self.memory).map(|range| range.end - range.start).sum();
        let books = snapshot.recording.processes[0].timeline.iter().rev().find_map(|sample| sample.books);
        books.map_or(addresses, |books| books.anonymous + books.swapped + addresses / UNTOUCHED_PART)
    }

    /// What each of the wanted sites has dropped. Nothing if the copy has ended meanwhile. The census must list exactly
    /// the blocks of the copy.
    pub fn count_dropped(
        &self,
        snapshot: &Snapshot,
        wanted: &[SiteId],
        census: &Census,
    ) -> Option<FxHashMap<SiteId, Dropped>> {
        let memory = &self.memory;
        let mut marker = Marker::new(targets(snapshot, wanted, census, memory), Places::new(census, memory));
        for &word in &census.kept_by_kernel {
            marker.note(None, word);
        }
        marker.read(memory);

        let mut dropped: FxHashMap<SiteId, Dropped> = wanted.iter().map(|&site| (site, Dropped::default())).collect();
        for target in marker.targets.iter().filter(|target| target.is_in_free_list || !target.is_referenced) {
            let of_site = dropped.entry(target.site).or_default();
            let sum = if target.is_in_free_list { &mut of_site.in_free_lists } else { &mut of_site.unreferenced };
            *sum = *sum + Amount::one(target.range.end - target.range.start);
        }
        memory.is_alive().then_some(dropped)
    }
}
