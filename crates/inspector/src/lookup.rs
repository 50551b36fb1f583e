//! Finds the block that an address lies in. A search asks that of every word of every block.

use crate::abi::glibc_malloc::may_be_next_chunk;
use crate::graph::Node;
use leakline_collector::Live;
use rustc_hash::FxHashMap;

/// Small blocks are found by the stretch of addresses that they lie in, and large ones by a search.
const STRETCH_BITS: u32 = 16;
const LARGE_BYTES: u32 = 1 << 16;
/// A stretch with more blocks than this has a table, with an entry for each cell of it.
const FEW_BLOCKS: Node = 16;
const CELL_BITS: u32 = 8;
const CELLS: usize = 1 << (STRETCH_BITS - CELL_BITS);
/// Of a huge block only the start counts, or any number would point into it.
const REACH_BYTES: u64 = 1 << 26;

/// The range of nodes that has all the small blocks which lie in one stretch of addresses.
struct Stretch {
    first: Node,
    end: Node,
    /// For each cell, how many of the blocks start before it.
    table: Option<Box<[u16; CELLS]>>,
}

/// An index of blocks by address.
#[derive(Default)]
pub struct Lookup {
    /// The stretches that have small blocks, by the high bits of their addresses.
    stretches: FxHashMap<u64, Stretch>,
    /// The large blocks, in order.
    large: Vec<Node>,
}

/// Whether a word counts as a pointer to a block. The word is not below the block's start.
fn holds(live: &Live, word: u64) -> bool {
    let is_inside = word < live.end() && word - live.address < REACH_BYTES;
    word == live.address || is_inside && !may_be_next_chunk(word, live.end())
}

impl Stretch {
    /// Makes the table for the stretch that starts at this address.
    fn make_table(&mut self, blocks: &[Live], start: u64) {
        let inside = &blocks[self.first as usize..self.end as usize];
        let mut before = 0;
        let mut table = Box::new([0; CELLS]);
        for (cell, entry) in (0u64..).zip(table.iter_mut()) {
            let cell_start = start | cell << CELL_BITS;
            before += inside[before..].iter().take_while(|live| live.address < cell_start).count();
            *entry = before as u16;
        }
        self.table = Some(table);
    }

    /// The last of its blocks that starts at or before an address in it.
    #[inline]
    fn last_up_to(&self, blocks: &[Live], address: u64) -> Option<Node> {
        let cell = (address >> CELL_BITS) as usize % CELLS;
        let from = self.first + self.table.as_ref().map_or(0, |table| table[cell].into());
        let rest = &blocks[from as usize..self.end as usize];
        let after = from + rest.iter().take_while(|live| live.address <= address).count() as Node;
        (after > self.first).then(|| after - 1)
    }
}

impl Lookup {
    /// `blocks` are in the order of their addresses, and do not overlap.
    pub fn new(blocks: &[Live]) -> Lookup {
        let mut lookup = Lookup::default();
        for (node, live) in (0..).zip(blocks) {
            if live.bytes >= LARGE_BYTES {
                lookup.large.push(node);
                continue;
            }
            for number in live.address >> STRETCH_BITS..=live.end() >> STRETCH_BITS {
                let stretch = lookup.stretches.entry(number).or_insert(Stretch { first: node, end: node, table: None });
                stretch.end = node + 1;
            }
        }
        for (number, stretch) in &mut lookup.stretches {
            if stretch.end - stretch.first > FEW_BLOCKS {
                stretch.make_table(blocks, number << STRETCH_BITS);
            }
        }
        lookup
    }

    /// The block that a word points into. `blocks` are those that the lookup was made from.
    #[inline]
    pub fn holding(&self, blocks: &[Live], word: u64) -> Option<Node> {
        if let Some(stretch) = self.stretches.get(&(word >> STRETCH_BITS))
            && let Some(node) = stretch.last_up_to(blocks, word)
            && holds(&blocks[node as usize], word)
        {
            return Some(node);
        }
        let before = self.large.partition_point(|&node| blocks[node as usize].address <= word);
        self.large[..before].last().copied().filter(|&node| holds(&blocks[node as usize], word))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_a_search_of_every_block() {
        let (mut blocks, mut address) = (Vec::new(), 1 << 20);
        for index in 0..3000u32 {
            let bytes = if index % 700 == 699 { 70_000 } else { [0, 24, 56, 300][index as usize * 7 % 11 % 4] };
            blocks.push(Live { address, bytes, site: 0 });
            address += u64::from(bytes).next_multiple_of(16) + if index > 2900 { 9008 } else { 16 };
        }
        let lookup = Lookup::new(&blocks);
        for word in (1 << 19..address + 64).step_by(8) {
            let last = blocks.partition_point(|live| live.address <= word).checked_sub(1);
            let expected = last.filter(|&node| holds(&blocks[node], word));
            assert_eq!(lookup.holding(&blocks, word), expected.map(|node| node as Node), "{word:#x}");
        }
    }
}
