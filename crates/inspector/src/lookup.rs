//! Finds the block that an address lies in. A search asks that of every word of every block.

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

struct Stretch {
    first: Node,
    end: Node,
    /// For each cell, how many of the blocks start before it.
    table: Option<Box<[u16; CELLS]>>,
}

#[derive(Default)]
pub struct Lookup {
    stretches: FxHashMap<u64, Stretch>,
    large: Vec<Node>,
}

fn holds(live: &Live, word: u64) -> bool {
    // glibc points to a free chunk by its header, which shares 8 bytes with the block before it.
    let is_next_chunk = word.is_multiple_of(16) && word.saturating_add(8) >= live.end();
    word == live.address || word < live.end() && !is_next_chunk && word - live.address < REACH_BYTES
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
                lookup.stretches.entry(number).or_insert(Stretch { first: node, end: node, table: None }).end =
                    node + 1;
            }
        }
        for (number, stretch) in lookup.stretches.iter_mut().filter(|(_, one)| one.end - one.first > FEW_BLOCKS) {
            let (inside, mut before) = (&blocks[stretch.first as usize..stretch.end as usize], 0);
            stretch.table = Some(Box::new(std::array::from_fn(|cell| {
                let start = number << STRETCH_BITS | (cell as u64) << CELL_BITS;
                before += inside[before..].iter().take_while(|live| live.address < start).count();
                before as u16
            })));
        }
        lookup
    }

    /// The one of the same `blocks` that a word points into.
    #[inline]
    pub fn holding(&self, blocks: &[Live], word: u64) -> Option<Node> {
        let small = self.stretches.get(&(word >> STRETCH_BITS)).and_then(|Stretch { first, end, table }| {
            let cell = (word >> CELL_BITS) as usize % CELLS;
            let from = first + table.as_ref().map_or(0, |table| table[cell].into());
            let after = from
                + blocks[from as usize..*end as usize].iter().take_while(|live| live.address <= word).count() as Node;
            (after > *first).then(|| after - 1)
        });
        small.filter(|&node| holds(&blocks[node as usize], word)).or_else(|| {
            let before = self.large.partition_point(|&node| blocks[node as usize].address <= word);
            self.large[..before].last().copied().filter(|&node| holds(&blocks[node as usize], word))
        })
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
