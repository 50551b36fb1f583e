//! Where the heap lies, or has lain.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

const GRAIN_BYTES: u64 = 1 << 16;
/// A block this large may be a mapping of its own, which goes when it is freed.
const LARGE_BYTES: u64 = 1 << 17;

pub struct Extent {
    grains: BTreeSet<u64>,
    /// Grains that are known to be in the set.
    recent: Box<[u64; 1024]>,
    /// The sizes of the large blocks that are alive, by address.
    large: BTreeMap<u64, u64>,
}

impl Default for Extent {
    fn default() -> Extent {
        Extent { grains: BTreeSet::new(), recent: Box::new([0; 1024]), large: BTreeMap::new() }
    }
}

/// The grains that lie wholly inside a range of addresses.
fn grains_inside(range: &Range<u64>) -> Range<u64> {
    let first = range.start.div_ceil(GRAIN_BYTES);
    first..first.max(range.end / GRAIN_BYTES)
}

impl Extent {
    pub fn any(&self) -> bool {
        !self.grains.is_empty() || !self.large.is_empty()
    }

    #[inline(always)]
    pub fn add(&mut self, address: u64, bytes: u64) {
        let last = address.wrapping_add(bytes) / GRAIN_BYTES;
        if bytes >= GRAIN_BYTES || self.recent[last as usize % 1024] != last {
            self.add_new(address, bytes, last);
        }
    }

    #[cold]
    fn add_new(&mut self, address: u64, bytes: u64, last: u64) {
        if bytes >= LARGE_BYTES {
            self.large.insert(address, bytes);
        }
        // glibc's own mappings start 16 bytes before their block. Other large blocks lie in an arena, which keeps them.
        if bytes < LARGE_BYTES || address % 4096 != 16 && bytes < 1 << 25 {
            self.grains.extend(address / GRAIN_BYTES..=last);
            self.recent[last as usize % 1024] = last;
        }
    }

    #[inline(always)]
    pub fn remove(&mut self, address: u64, bytes: u64) {
        if bytes >= LARGE_BYTES {
            self.large.remove(&address);
        }
    }

    /// Notes that the program has mapped a range, so that the heap which once lay there is gone.
    pub fn give_up(&mut self, range: Range<u64>) {
        while let Some(&grain) = self.grains.range(grains_inside(&range)).next() {
            self.grains.remove(&grain);
            self.recent[grain as usize % 1024] = 0;
        }
    }

    /// Whether blocks have been made inside a mapping, which is then an allocator's.
    pub fn lies_in(&self, mapping: &Range<u64>) -> bool {
        self.grains.range(grains_inside(mapping)).next().is_some() || self.large.range(mapping.clone()).next().is_some()
    }

    /// The addresses of each large block that is alive.
    pub fn large_blocks(&self) -> impl Iterator<Item = Range<u64>> {
        self.large.iter().map(|(&address, &bytes)| address..address.saturating_add(bytes))
    }

    /// The ranges of the allocator's arenas, in order.
    pub fn arenas(&self) -> Vec<Range<u64>> {
        let mut ranges: Vec<Range<u64>> = Vec::new();
        for start in self.grains.iter().map(|grain| grain * GRAIN_BYTES) {
            match ranges.last_mut().filter(|last| last.end == start) {
                Some(last) => last.end = start.saturating_add(GRAIN_BYTES),
                None => ranges.push(start..start.saturating_add(GRAIN_BYTES)),
            }
        }
        ranges
    }

    /// At most how many bytes of a range are in an allocator's arenas.
    pub fn arenas_within(&self, range: &Range<u64>) -> u64 {
        self.grains.range(range.start / GRAIN_BYTES..range.end.div_ceil(GRAIN_BYTES)).count() as u64 * GRAIN_BYTES
    }
}
