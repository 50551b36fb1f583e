//! Counts the objects to which nothing points, and those that Python has freed, in the frozen copy of a process.
//!
//! That count alone can make a leak of a site, so every doubt counts as a pointer. Unlike the search for holders, this
//! reads all private memory, whoever made it, and passes over only what is known to be free or the allocator's own.

use crate::graph::Graph;
use crate::memory::Memory;
use crate::python::Python;
use crate::{allocators, modules};
use leakline_collector::{Census, Live, Snapshot};
use leakline_recording::{Amount, SiteId};
use rustc_hash::FxHashMap;
use std::ops::Range;

/// Some programs keep a tag in the bits above these.
const ADDRESS_MASK: u64 = (1 << 48) - 1;
/// glibc's blocks can be this much larger than was asked for, and a program may use that room.
const SPARE_BYTES: u64 = 24;
/// Finding that addresses were never touched costs one part in this many of reading them.
const UNTOUCHED_PART: u64 = 256;

/// The objects of one site that the program no longer has.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Dropped {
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

/// Tells the places whose words count from those that are left over in free memory.
struct Places {
    /// Each list is in order, and its ranges do not overlap. What is `in_use` counts even if it lies in an arena.
    arenas: Vec<Range<u64>>,
    blocks: Vec<Live>,
    in_use: Vec<Range<u64>>,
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
        let is_glibc = allocators::leave_out(&mut modules, &census.allocators, memory).is_empty();
        let stacks = census.threads.iter().filter_map(|thread| memory.region(thread.stack_top.wrapping_sub(8)));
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
fn ranges_to_read(memory: &Memory) -> impl Iterator<Item = Range<u64>> {
    let regions = memory.regions.iter().filter(|region| region.is_writable || region.path.is_empty());
    regions.map(|region| region.addresses.clone())
}

/// About how many bytes [`count`] has to read, in the only process of a snapshot.
pub fn cost(snapshot: &Snapshot, memory: &Memory) -> u64 {
    let addresses: u64 = ranges_to_read(memory).map(|range| range.end - range.start).sum();
    let books = snapshot.recording.processes[0].timeline.iter().rev().find_map(|sample| sample.books);
    books.map_or(addresses, |books| books.anonymous + books.swapped + addresses / UNTOUCHED_PART)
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
    targets.iter_mut().zip(next_starts).for_each(|(target, next)| target.is_referenced = next < target.range.end);

    let python = snapshot.recording.processes[0].python.as_ref();
    if let Some(python) = python.and_then(|python| Python::new(memory, python, census.python_roots?)) {
        read_headers(&mut targets, &python, memory);
    }
    targets
}

fn read_headers(targets: &mut [Target], python: &Python, memory: &Memory) {
    const WINDOW_WORDS: usize = 1024;
    const HEADER_WORDS: u64 = 6;
    let (no_blocks, mut window, mut from) = (Graph::new(&mut Census::default()), Vec::new(), 0);
    for target in targets.iter_mut().filter(|target| target.range.start.is_multiple_of(8)) {
        let words = HEADER_WORDS.min((target.range.end - target.range.start) / 8);
        if target.range.start + words * 8 > from + window.len() as u64 * 8 {
            from = target.range.start;
            memory.read_words(from, WINDOW_WORDS, &mut window);
        }
        let first = ((target.range.start - from) / 8) as usize;
        let header = window.get(first..first + words as usize).unwrap_or_default();
        target.is_in_free_list = python.is_in_free_list(header);
        target.is_referenced |= target.is_in_free_list;
        let start =
            python.object(header, &no_blocks).filter(|object| object.is_listed).map_or(0, |object| object.start);
        if let [.., next, previous] = header[..start] {
            target.listed_at = [next.wrapping_add(8), previous & !3];
        }
    }
}

/// For each wanted site of the only process of a snapshot, what it has dropped. Nothing if the copy has ended meanwhile.
pub fn count(
    snapshot: &Snapshot,
    wanted: &[SiteId],
    census: &Census,
    memory: &Memory,
) -> Option<FxHashMap<SiteId, Dropped>> {
    let (mut targets, places) = (targets(snapshot, wanted, census, memory), Places::new(census, memory));
    let span = targets.first().map_or(0, |first| first.range.start)
        ..targets.iter().map(|one| one.range.end).max().unwrap_or(0);
    let mut open = targets.iter().filter(|target| !target.is_referenced).count();
    // Returns whether some target is still without a pointer. A word that the kernel keeps has no place.
    let mut note = |place: Option<u64>, word: u64| {
        let address = word & ADDRESS_MASK;
        if span.contains(&address) {
            let index = targets.partition_point(|target| target.range.start <= address) - 1;
            let target = &mut targets[index];
            let counts =
                |place| !target.range.contains(&place) && !target.listed_at.contains(&place) && places.counts(place);
            if !target.is_referenced && target.range.contains(&address) && place.is_none_or(counts) {
                target.is_referenced = true;
                open -= 1;
            }
        }
        open > 0
    };
    let mut goes_on = census.kept_by_kernel.iter().all(|&word| note(None, word));
    for range in ranges_to_read(memory) {
        memory.scan(range, |start, words| {
            goes_on = goes_on && (start..).step_by(8).zip(words).all(|(place, &word)| note(Some(place), word));
            goes_on
        });
        if !goes_on {
            break;
        }
    }
    let mut dropped: FxHashMap<SiteId, Dropped> = wanted.iter().map(|&site| (site, Dropped::default())).collect();
    for target in targets.iter().filter(|target| target.is_in_free_list || !target.is_referenced) {
        let of_site = dropped.entry(target.site).or_default();
        let sum = if target.is_in_free_list { &mut of_site.in_free_lists } else { &mut of_site.unreferenced };
        *sum = *sum + Amount::one(target.range.end - target.range.start);
    }
    memory.is_alive().then_some(dropped)
}
