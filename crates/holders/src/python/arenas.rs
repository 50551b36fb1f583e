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
        let pool_bytes: u64 = if self.minor >= 10 { 1 << 14 } else { 1 << 12 };
        // Most of them were seen being made, and listing those twice would double the census.
        census.blocks.sort_by_key(|live| live.address);
        let mut unseen = Vec::new();
        census.mappings.retain(|arena| {
            let pools = (arena.address.next_multiple_of(pool_bytes)..arena.end()).step_by(pool_bytes as usize);
            let pools = pools.take_while(|_| ARENA_BYTES.contains(&arena.bytes));
            let pools: Vec<_> = pools.map_while(|pool| self.blocks_of(pool, pool_bytes)).collect();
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

    /// Nothing if no pool is there.
    fn blocks_of(&self, pool: u64, pool_bytes: u64) -> Option<Vec<Live>> {
        let words = self.memory.direct.words(pool, pool_bytes as usize / 8);
        let [_, first_free, _, _, class, offsets, ..] = words[..] else { return None };
        let (bytes, untouched, last) = (((class >> 32) + 1) * 16, u64::from(offsets as u32), offsets >> 32);
        (bytes <= 512 && last == pool_bytes - bytes).then_some(())?;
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
