//! The blocks that a process had before it was attached to. No census lists them, and the container of a leak is often one.

use crate::Answers;
use crate::abi::glibc_malloc;
use crate::abi::pointers::{WORD_BYTES, with_places};
use crate::cached::Cached;
use crate::graph::Node;
use crate::leaks::Samples;
use crate::memory::Memory;
use crate::modules::Module;
use crate::paths::Paths;
use crate::roots::{Rank, Root};
use crate::search::Search;
use crate::unreferenced::ranges_to_read;
use leakline_collector::{Census, Live};
use leakline_recording::{HolderKind, Unnamed};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::VecDeque;
use std::ops::Range;

/// No more blocks are looked for, and no more of one block is read for pointers to others. Those that are nearest to a
/// variable come first, and a leak's container is seldom far from one.
const MAX_BLOCKS: usize = 500_000;
const MAX_WORDS_OF_A_BLOCK: usize = 8192;
/// No more memory is read to prove that nothing points to some objects.
const MAX_BYTES_READ: u64 = 4 << 30;

/// Adds the blocks that can be reached from variables and stacks. One is known by the words that glibc keeps around it,
/// and only through a pointer to its start.
pub fn add_blocks(census: &mut Census, memory: &Memory, modules: &[Module]) {
    let known: FxHashMap<u64, u32> = census.blocks.iter().map(|live| (live.address, live.bytes)).collect();
    let stack_of = |top: u64| Some(memory.region(top.wrapping_sub(WORD_BYTES))?.addresses.clone());
    let stacks = census.threads.iter().filter_map(|thread| stack_of(thread.stack_top));
    let (mut met, mut open) = (FxHashSet::default(), VecDeque::new());
    let mut meet = |words: &[u64], open: &mut VecDeque<u64>| {
        let is_in_heap = |word: u64| memory.region(word).is_some_and(|region| region.path.is_empty());
        let may_be_block = |&word: &u64| word.is_multiple_of(glibc_malloc::ALIGNMENT) && is_in_heap(word);
        open.extend(words.iter().copied().filter(may_be_block).filter(|&word| met.insert(word)));
    };
    for range in modules.iter().flat_map(|module| module.data.clone()).chain(stacks) {
        memory.scan(range, |_, words| {
            meet(words, &mut open);
            true
        });
    }
    let cached = Cached::new(memory);
    for _ in 0..MAX_BLOCKS {
        let Some(address) = open.pop_front() else { break };
        let Some(bytes) = known.get(&address).copied().or_else(|| glibc_malloc::block_bytes(&cached, address)) else {
            continue;
        };
        if !known.contains_key(&address) {
            census.blocks.push(Live { address, bytes, site: Live::NO_SITE });
        }
        meet(&cached.words(address, (bytes as usize / WORD_BYTES as usize).min(MAX_WORDS_OF_A_BLOCK)), &mut open);
    }
}

/// An object that no root seems to reach may be in a block that was not found. So the answers which say that objects
/// are lost stand only if most of their sample has no pointer to it in all of the memory, but for the leaks' own blocks,
/// the drivers' and the heap's free room.
pub fn withdraw_unproven_losses(
    answers: &mut Answers,
    samples: &Samples,
    paths: &Paths,
    roots: &[Root],
    search: &Search,
) {
    let says_lost = |kind| matches!(kind, HolderKind::Cycle | HolderKind::Nothing);
    let mut losses: Vec<_> =
        answers.iter_mut().filter(|(_, answer)| answer.as_ref().is_ok_and(|held_by| says_lost(held_by.kind))).collect();
    if losses.is_empty() {
        return;
    }
    let with_all_above = |object: Node| [paths.to(object, |node| node).nodes(), &[object]].concat();
    let lost = losses.iter().flat_map(|(site, _)| &samples[site]).flat_map(|&object| with_all_above(object)).collect();
    let held = held_from_outside(&lost, roots, search);
    for (site, answer) in &mut losses {
        let is_held = |&&object: &&Node| with_all_above(object).iter().any(|node| held.contains(node));
        if samples[site].iter().filter(is_held).count() * 2 >= samples[site].len() {
            *answer = Err(Unnamed::WasMoving);
        }
    }
}

/// Those of some nodes that a word may point to which is in use, and neither theirs, a leak's nor a driver's.
fn held_from_outside(
    lost: &FxHashSet<Node>,
    roots: &[Root],
    &Search { leaks, memory, .. }: &Search,
) -> FxHashSet<Node> {
    let (graph, of_drivers) = (leaks.graph, roots.iter().filter(|root| root.rank == Rank::Driver));
    let span_of = |&node: &Node| {
        let Range { start, end } = graph.addresses(node);
        start..end.max(start + 1)
    };
    let span =
        lost.iter().map(span_of).reduce(|all, one| all.start.min(one.start)..all.end.max(one.end)).unwrap_or(0..0);
    let is_outside = |place: u64| {
        let node = graph.holding(place);
        let is_drivers = leaks.is_drivers(node) || of_drivers.clone().any(|root| root.words.contains(&place));
        !(leaks.is_leaked(node) || is_drivers || node.is_some_and(|node| lost.contains(&node)))
    };
    let (cached, mut walk) = (Cached::new(memory), glibc_malloc::Walk::default());
    let (mut held, mut bytes_read) = (FxHashSet::default(), 0);
    for range in ranges_to_read(memory) {
        let mut is_free = |place: u64| {
            let block = graph.last_before(place).filter(|block| block.address >= range.start && block.end() <= place);
            block.is_some_and(|block| walk.is_free(&cached, block.address, place, range.end))
        };
        memory.scan(range.clone(), |start, words| {
            for (place, word) in with_places(start, words).filter(|(_, word)| span.contains(word)) {
                graph.resolve(word, |edge| {
                    held.extend(
                        Some(edge.node()).filter(|to| lost.contains(to) && is_outside(place) && !is_free(place)),
                    )
                });
            }
            bytes_read += size_of_val(words) as u64;
            bytes_read <= MAX_BYTES_READ
        });
    }
    if bytes_read > MAX_BYTES_READ { lost.clone() } else { held }
}
