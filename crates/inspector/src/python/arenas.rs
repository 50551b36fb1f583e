//! The objects that the interpreter made before its allocator was wrapped. Its free lists hand them out for the rest
//! of the run, so any list or dictionary may be one.

use super::Python;
use leakline_collector::{Census, Live};
use rustc_hash::FxHashSet;

const ARENA_BYTES: [u32; 2] = [1 << 18, 1 << 20];
const POOL_HEADER_BYTES: u64 = 48;

impl Python<'_> {
    /// Puts the blocks that are in use in place of the arenas that the census has as mappings.
    pub fn split_arenas(&self, census: &mut Census) {
        let pool_bytes = self.pool_bytes();
        // Most of them were seen being made, and listing those twice would double the census.
        census.blocks.sort_by_key(|live| live.address);
        let mut unseen = Vec::new();
        census.mappings.retain(|arena| {
            let pools = (arena.address.next_multiple_of(pool_bytes)..arena.end()).step_by(pool_bytes as usize);
            let pools = pools.take_while(|_| ARENA_BYTES.contains(&arena.bytes));
            let mut pools: Vec<_> = pools.map_while(|pool| self.blocks_of(pool)).collect();
            pools.extend(Some(self.blocks_in_segments(arena)).filter(|blocks| !blocks.is_empty()));
            let mut seen = &census.blocks[census.blocks.partition_point(|live| live.address < arena.address)..];
            for block in pools.iter().flatten() {
                seen = &seen[seen.iter().take_while(|live| live.address < block.address).count()..];
                if seen.first().is_none_or(|live| live.address != block.address || live.site == Live::NO_SITE) {
                    unseen.push(*block);
                }
            }
            pools.is_empty()
        });
        census.blocks.append(&mut unseen);
    }

    fn pool_bytes(&self) -> u64 {
        if self.minor >= 10 { 1 << 14 } else { 1 << 12 }
    }

    /// The size of the blocks of a pool with this header.
    fn block_bytes(&self, header: &[u64]) -> Option<u64> {
        let [_, _, _, _, class, offsets, ..] = *header else { return None };
        let bytes = ((class >> 32) + 1) * 16;
        (bytes <= 512 && offsets >> 32 == self.pool_bytes() - bytes).then_some(bytes)
    }

    /// If an address lies in one of the interpreter's pools or pages: the start and the size of its block.
    pub fn block_in_pool(&self, address: u64) -> Option<(u64, u32)> {
        let pool = address - address % self.pool_bytes();
        let Some(bytes) = self.block_bytes(&self.memory.words(pool, POOL_HEADER_BYTES as usize / 8)) else {
            return self.block_in_segment(address);
        };
        Some((address - (address - pool).saturating_sub(POOL_HEADER_BYTES) % bytes, bytes as u32))
    }

    /// Nothing if no pool is there.
    fn blocks_of(&self, pool: u64) -> Option<Vec<Live>> {
        let words = self.memory.direct.words(pool, self.pool_bytes() as usize / 8);
        let [_, first_free, _, _, _, offsets, ..] = words[..] else { return None };
        let (bytes, untouched, last) = (self.block_bytes(&words)?, u64::from(offsets as u32), offsets >> 32);
        let next_free = |block: &u64| words.get(block.checked_sub(pool)? as usize / 8).copied();
        let free: FxHashSet<u64> = std::iter::successors(Some(first_free), next_free).take(words.len()).collect();
        let blocks = (pool + POOL_HEADER_BYTES..pool + untouched.min(last + 1)).step_by(bytes as usize);
        Some(
            blocks
                .filter(|address| !free.contains(address))
                .map(|address| Live { address, bytes: bytes as u32, site: Live::NO_SITE })
                .collect(),
        )
    }
}
