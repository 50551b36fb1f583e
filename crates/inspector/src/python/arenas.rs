//! The objects that the interpreter made before its allocator was wrapped. Its free lists hand them out for the rest
//! of the run, so any list or dictionary may be one.

use super::Python;
use leakline_collector::{Census, Live};
use rustc_hash::FxHashSet;

/// The size of an arena before 3.10, and since.
const ARENA_BYTES: [u32; 2] = [1 << 18, 1 << 20];
/// An arena is cut into pools. Each starts with a header, and has blocks of one size after that.
const POOL_HEADER_BYTES: u64 = 48;
/// The sizes of blocks are the multiples of the first of these, up to the second.
const SIZE_STEP_BYTES: u64 = 16;
const MAX_BLOCK_BYTES: u64 = 512;

impl Python<'_> {
    /// Puts the blocks that are in use in place of the arenas that the census has as mappings.
    pub fn split_arenas(&self, census: &mut Census) {
        // Most of them were seen being made, and listing those twice would double the census.
        census.blocks.sort_by_key(|live| live.address);
        let mut unseen = Vec::new();
        census.mappings.retain(|mapping| {
            let pools = self.pools_in(mapping);
            let mut seen = &census.blocks[census.blocks.partition_point(|live| live.address < mapping.address)..];
            for block in pools.iter().flatten() {
                let passed = seen.iter().take_while(|live| live.address < block.address).count();
                seen = &seen[passed..];
                if seen.first().is_none_or(|live| live.address != block.address || live.site == Live::NO_SITE) {
                    unseen.push(*block);
                }
            }
            pools.is_empty()
        });
        census.blocks.append(&mut unseen);
    }

    /// The blocks that are in use in each pool of a mapping. There are no pools unless it is an arena. All of mimalloc's
    /// pages count as one pool.
    fn pools_in(&self, mapping: &Live) -> Vec<Vec<Live>> {
        let mut pools = Vec::new();
        if ARENA_BYTES.contains(&mapping.bytes) {
            let first = mapping.address.next_multiple_of(self.pool_bytes());
            let starts = (first..mapping.end()).step_by(self.pool_bytes() as usize);
            pools.extend(starts.map_while(|pool| self.blocks_of(pool)));
        }
        let in_segments = self.blocks_in_segments(mapping);
        if !in_segments.is_empty() {
            pools.push(in_segments);
        }
        pools
    }

    /// The size of a pool, which is also its alignment.
    fn pool_bytes(&self) -> u64 {
        if self.minor >= 10 { 1 << 14 } else { 1 << 12 }
    }

    /// The size of the blocks of a pool with this header. Nothing if the words can't be a pool's header.
    fn block_bytes(&self, header: &[u64]) -> Option<u64> {
        let [_, _, _, _, indices, offsets, ..] = *header else { return None };
        let (size_class, last_offset) = (indices >> 32, offsets >> 32);
        let bytes = (size_class + 1) * SIZE_STEP_BYTES;
        (bytes <= MAX_BLOCK_BYTES && last_offset == self.pool_bytes() - bytes).then_some(bytes)
    }

    /// The start and the size of the block that an address lies in, if that is in one of the interpreter's pools or pages.
    pub fn block_in_pool(&self, address: u64) -> Option<(u64, u32)> {
        let pool = address - address % self.pool_bytes();
        let Some(bytes) = self.block_bytes(&self.memory.words(pool, POOL_HEADER_BYTES as usize / 8)) else {
            return self.block_in_segment(address);
        };
        let offset_in_block = (address - pool).saturating_sub(POOL_HEADER_BYTES) % bytes;
        Some((address - offset_in_block, bytes as u32))
    }

    /// The blocks that are in use in the pool at an address. Nothing if no pool is there.
    fn blocks_of(&self, pool: u64) -> Option<Vec<Live>> {
        let words = self.memory.direct.words(pool, self.pool_bytes() as usize / 8);
        let [_, first_free, _, _, _, offsets, ..] = words[..] else { return None };
        let bytes = self.block_bytes(&words)?;
        let (untouched_offset, last_offset) = (u64::from(offsets as u32), offsets >> 32);
        let next_free = |block: &u64| words.get(block.checked_sub(pool)? as usize / 8).copied();
        let free: FxHashSet<u64> = std::iter::successors(Some(first_free), next_free).take(words.len()).collect();
        let handed_out = pool + POOL_HEADER_BYTES..pool + untouched_offset.min(last_offset + 1);
        let in_use = handed_out.step_by(bytes as usize).filter(|address| !free.contains(address));
        Some(in_use.map(|address| Live { address, bytes: bytes as u32, site: Live::NO_SITE }).collect())
    }
}
