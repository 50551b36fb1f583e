//! Reads the heap of the mimalloc that CPython has built in since 3.13, and that a free-threaded build always uses.
//!
//! A *segment* is cut into *slices*, and starts with a table that has an entry for each. A run of slices is a *page* of
//! equal blocks, and is described by the entry of its first slice.

use super::Python;
use leakline_collector::Live;
use rustc_hash::FxHashSet;
use std::ops::Range;

/// CPython 3.13 is the first that has it.
const FIRST_MINOR: u32 = 13;
/// A segment is aligned to its size.
const SEGMENT_BYTES: u64 = 32 << 20;
const SLICE_BYTES: u64 = 64 << 10;
const SLICES: u64 = SEGMENT_BYTES / SLICE_BYTES;
/// Where a segment has its size, the number of its slices, and its table.
const SEGMENT_SIZE: u64 = 32;
const SEGMENT_SLICES: u64 = 224;
const SEGMENT_TABLE: u64 = 264;
/// The size of an entry of the table, with the GIL and without.
const ENTRY_BYTES: [u64; 2] = [80, 96];

struct Page {
    /// The blocks that have been handed out at some time.
    blocks: Range<u64>,
    block_bytes: u64,
    /// The first blocks of its lists of free ones: those that are ready, and those that its own and other threads freed.
    free_lists: [u64; 3],
}

impl Python<'_> {
    /// The blocks that are in use in the segments of a mapping, in order.
    pub(super) fn blocks_in_segments(&self, mapping: &Live) -> Vec<Live> {
        let segments = (mapping.address.next_multiple_of(SEGMENT_BYTES)..mapping.end()).step_by(SEGMENT_BYTES as usize);
        let mut blocks = Vec::new();
        for segment in segments.filter(|&address| self.is_segment(address)) {
            for page in (0..SLICES).filter_map(|slice| self.page_from(segment, slice)) {
                blocks.extend(self.blocks_of_page(&page));
            }
        }
        blocks
    }

    /// The start and the size of the block that an address lies in, if that is in a page.
    pub(super) fn block_in_segment(&self, address: u64) -> Option<(u64, u32)> {
        let segment = Some(address - address % SEGMENT_BYTES).filter(|&segment| self.is_segment(segment))?;
        let slice = (address - segment) / SLICE_BYTES;
        let bytes_to_first_entry = self.memory.word(self.entry(segment, slice))? >> 32;
        let page = self.page_from(segment, slice.checked_sub(bytes_to_first_entry / self.entry_bytes())?)?;
        let start = || address - (address - page.blocks.start) % page.block_bytes;
        page.blocks.contains(&address).then(|| (start(), page.block_bytes as u32))
    }

    fn is_segment(&self, address: u64) -> bool {
        self.minor >= FIRST_MINOR
            && self.memory.field(address, SEGMENT_SIZE) == Some(SEGMENT_BYTES)
            && self.memory.field(address, SEGMENT_SLICES) == Some(SLICES)
    }

    fn entry_bytes(&self) -> u64 {
        ENTRY_BYTES[usize::from(self.layout.is_free_threaded())]
    }

    /// The address of a slice's entry in the table.
    fn entry(&self, segment: u64, slice: u64) -> u64 {
        segment + SEGMENT_TABLE + slice * self.entry_bytes()
    }

    /// The page that starts with this slice, if one does.
    fn page_from(&self, segment: u64, slice: u64) -> Option<Page> {
        /// The lowest bits of the list of other threads are flags.
        const FLAGS: u64 = 3;
        let [place, counts, ready, sizes, own, others] = self.memory.words(self.entry(segment, slice), 6)[..] else {
            return None;
        };
        let (slices, is_first) = (u64::from(place as u32), place >> 32 == 0);
        let (handed_out, block_bytes) = (counts >> 16 & 0xffff, sizes >> 32);
        // Small blocks start a little way in, so that those of different pages do not compete for the cache.
        let skipped = match block_bytes {
            ..=64 => 3,
            65..=512 => 1,
            _ => 0,
        };
        let fits = slice + slices <= SLICES && (skipped + handed_out) * block_bytes <= slices * SLICE_BYTES;
        let first = segment + slice * SLICE_BYTES + skipped * block_bytes;
        (is_first && fits && block_bytes >= 8).then_some(Page {
            blocks: first..first + handed_out * block_bytes,
            block_bytes,
            free_lists: [ready, own, others & !FLAGS],
        })
    }

    fn blocks_of_page(&self, page: &Page) -> Vec<Live> {
        let mut free = FxHashSet::default();
        for mut block in page.free_lists {
            while page.blocks.contains(&block) && free.insert(block) {
                block = self.memory.word(block).unwrap_or(0);
            }
        }
        let in_use = page.blocks.clone().step_by(page.block_bytes as usize).filter(|block| !free.contains(block));
        in_use.map(|address| Live { address, bytes: page.block_bytes as u32, site: Live::NO_SITE }).collect()
    }
}
