//! Finds where a program keeps the objects whose handles are small numbers, as OpenGL's are.
//!
//! One such number can't be told from other data. All of a site's numbers together can: they lie one in each block of a
//! site that leaks too, or in one array in the order in which they were made. What holds those blocks holds the objects.

use crate::abi::pointers::WORD_BYTES;
use crate::graph::Node;
use crate::leaks::Leaks;
use crate::memory::Memory;
use crate::python::Python;
use leakline_recording::SiteId;
use rustc_hash::{FxHashMap, FxHashSet};
use std::ops::Range;

/// Fewer numbers than this could lie in a row by chance.
const FEWEST_NUMBERS: usize = 8;
/// A number lies within this many bytes of the start of its block, or of its element in an array.
const RECORD_BYTES: usize = 512;
const NUMBER_BYTES: usize = size_of::<u32>();
/// One search reads at most this much for one site.
const MAX_READ_BYTES: u64 = 128 << 20;

/// Where the numbers of one site were found.
pub enum Found {
    Blocks(Vec<Node>),
    /// In an array of global variables that starts at this address, in the module with this index.
    Global(usize, u64),
}

pub struct Numbers<'a> {
    pub leaks: &'a Leaks<'a>,
    pub memory: &'a Memory,
    pub python: Option<&'a Python<'a>>,
    /// The program's global variables, each range with the index of its module.
    pub globals: Vec<(usize, Range<u64>)>,
}

impl Numbers<'_> {
    /// `numbers` are those of a site's live objects, oldest first.
    pub fn find(&self, numbers: &[u32]) -> Option<Found> {
        if numbers.len() < FEWEST_NUMBERS {
            return None;
        }
        let in_array = || self.array_with(numbers).map(|node| vec![node]);
        self.one_in_each_block(numbers).or_else(in_array).map(Found::Blocks).or_else(|| self.global_with(numbers))
    }

    fn read(&self, range: Range<u64>) -> Vec<u32> {
        let mut room = vec![0; (range.end - range.start) as usize];
        let (numbers, _) = self.memory.bytes(range.start, &mut room).as_chunks::<NUMBER_BYTES>();
        numbers.iter().map(|&bytes| u32::from_ne_bytes(bytes)).collect()
    }

    fn blocks(&self) -> impl Iterator<Item = Node> {
        (0..self.leaks.graph.with_memory as Node).filter(|&node| !self.leaks.is_opaque(Some(node)))
    }

    /// The blocks of one leaking site that have all the numbers between them, each at the same place.
    fn one_in_each_block(&self, numbers: &[u32]) -> Option<Vec<Node>> {
        let wanted: FxHashSet<u32> = numbers.iter().copied().collect();
        let mut by_place = FxHashMap::<(SiteId, usize), FxHashMap<u32, Node>>::default();
        let leaked = self.blocks().filter(|&node| self.leaks.is_leaked(Some(node)));
        for node in leaked.take(MAX_READ_BYTES as usize / RECORD_BYTES) {
            let (Range { start, end }, site) =
                (self.leaks.graph.addresses(node), self.leaks.graph.nodes[node as usize].site);
            let values = self.read(start..end.min(start + RECORD_BYTES as u64));
            for (index, value) in values.into_iter().enumerate().filter(|(_, value)| wanted.contains(value)) {
                by_place.entry((site, index)).or_default().insert(value, node);
            }
        }
        let complete = by_place.into_iter().filter(|(_, blocks)| blocks.len() == wanted.len());
        let (_, blocks) = complete.min_by_key(|&(place, _)| place)?;
        Some(numbers.iter().map(|number| blocks[number]).collect())
    }

    /// The block that has the numbers in a row, or in Python, the integers that stand for them.
    fn array_with(&self, numbers: &[u32]) -> Option<Node> {
        let mut left = MAX_READ_BYTES;
        self.blocks().find(|&node| {
            let range = self.leaks.graph.addresses(node);
            let bytes = range.end - range.start;
            if bytes < size_of_val(numbers) as u64 || bytes > left {
                return false;
            }
            left -= bytes;
            let is_leaked = self.leaks.is_leaked(Some(node));
            // A program that runs has added to its array since the numbers were listed.
            let may_go_on = is_leaked && self.leaks.is_moving;
            let has_integers = |python: &Python| {
                let objects = self.memory.words(range.start, (bytes / WORD_BYTES) as usize);
                let values: Vec<u32> = objects.iter().map(|&object| python.integer(object).unwrap_or(0)).collect();
                row_in(&values, numbers, may_go_on).is_some()
            };
            row_in(&self.read(range.clone()), numbers, may_go_on).is_some()
                || is_leaked && self.python.is_some_and(has_integers)
        })
    }

    fn global_with(&self, numbers: &[u32]) -> Option<Found> {
        let mut small = self.globals.iter().filter(|(_, range)| range.end - range.start <= MAX_READ_BYTES);
        small.find_map(|(module, range)| {
            let start = range.start.next_multiple_of(NUMBER_BYTES as u64).min(range.end);
            let index = row_in(&self.read(start..range.end), numbers, false)?;
            Some(Found::Global(*module, start + (index * NUMBER_BYTES) as u64))
        })
    }
}

/// Where all the numbers stand among the values, in their order and at even steps. Drivers count up from 1, and so do
/// many tables of other things. So a row that goes on past the last number is not taken, unless it `may_go_on`.
fn row_in(values: &[u32], numbers: &[u32], may_go_on: bool) -> Option<usize> {
    let (&first, &last, &before_last) = (numbers.first()?, numbers.last()?, numbers.iter().nth_back(1)?);
    let next = last.wrapping_add(last.wrapping_sub(before_last));
    let is_row = |start: usize, step: usize| {
        let mut row = values[start..].iter().step_by(step);
        numbers.iter().all(|number| row.next() == Some(number)) && (may_go_on || row.next() != Some(&next))
    };
    let mut starts = (0..values.len()).filter(|&start| values[start] == first);
    starts.find(|&start| (1..=RECORD_BYTES / NUMBER_BYTES).any(|step| is_row(start, step)))
}

#[cfg(test)]
mod tests {
    use super::row_in;

    #[test]
    fn a_row_is_found_among_other_fields_and_a_table_that_merely_counts_is_not() {
        let numbers: Vec<u32> = (1..=8).collect();
        let records: Vec<u32> = numbers.iter().flat_map(|&number| [640, number, 1]).collect();
        assert_eq!(row_in(&records, &numbers, false), Some(1));
        let (longer, from_zero): (Vec<u32>, Vec<u32>) = ((0..100).collect(), (0..8).collect());
        assert_eq!(row_in(&longer, &numbers, false), None);
        assert_eq!(row_in(&longer, &numbers, true), Some(1));
        assert_eq!(row_in(&from_zero, &numbers, true), None);
    }
}
