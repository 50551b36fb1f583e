//! Where the heap lies, or has lain.
//!
//! An allocator keeps the memory of freed blocks, so resident memory near any block that there has been is put down to
//! it. The address space is cut into *grains*, and each grain in which a block has lain is noted.

use leakline_platform::machine::page_bytes;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

/// The size of a grain. A heap of a gigabyte is 16,384 of them.
const GRAIN_BYTES: u64 = 1 << 16;
/// A block this large may be a mapping of its own, which goes when it is freed.
const LARGE_BYTES: u64 = 1 << 17;
/// glibc raises its threshold for giving a block a mapping of its own, but never past this size.
const ALWAYS_MAPPED_BYTES: u64 = 1 << 25;
/// A mapping that glibc makes for one block starts this many bytes before the block.
const MAPPED_HEADER_BYTES: u64 = 16;
/// The size of the cache that spares nearly every allocation a look into the set of grains.
const RECENT_GRAINS: usize = 1024;

/// The addresses that the heap of one process has used.
pub struct Extent {
    /// The number of each grain, which is its address divided by its size.
    grains: BTreeSet<u64>,
    /// Grains that are known to be in the set.
    recent: Box<[u64; RECENT_GRAINS]>,
    /// The sizes of the large blocks that are alive, by address.
    large: BTreeMap<u64, u64>,
}

impl Default for Extent {
    fn default() -> Extent {
        Extent { grains: BTreeSet::new(), recent: Box::new([0; RECENT_GRAINS]), large: BTreeMap::new() }
    }
}

/// The grains that lie wholly inside a range of addresses.
fn grains_inside(range: &Range<u64>) -> Range<u64> {
    let first = range.start.div_ceil(GRAIN_BYTES);
    first..first.max(range.end / GRAIN_BYTES)
}

impl Extent {
    /// Whether any block has been seen.
    pub fn any(&self) -> bool {
        !self.grains.is_empty() || !self.large.is_empty()
    }

    /// Notes a new block. This runs for every allocation.
    #[inline(always)]
    pub fn add(&mut self, address: u64, bytes: u64) {
        let last = address.wrapping_add(bytes) / GRAIN_BYTES;
        if bytes >= GRAIN_BYTES || self.recent[last as usize % RECENT_GRAINS] != last {
            self.add_new(address, bytes, last);
        }
    }

    #[cold]
    fn add_new(&mut self, address: u64, bytes: u64, last: u64) {
        if bytes >= LARGE_BYTES {
            self.large.insert(address, bytes);
        }
        // A block with a mapping of its own leaves nothing behind. Other large blocks lie in an arena, which keeps
        // them.
        let has_own_mapping =
            bytes >= LARGE_BYTES && (address % page_bytes() == MAPPED_HEADER_BYTES || bytes >= ALWAYS_MAPPED_BYTES);
        if !has_own_mapping {
            self.grains.extend(address / GRAIN_BYTES..=last);
            self.recent[last as usize % RECENT_GRAINS] = last;
        }
    }

    /// Notes that a block was freed. Its grains stay, since the allocator may keep their memory.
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
            self.recent[grain as usize % RECENT_GRAINS] = 0;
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
