//! The live heap blocks. A free of a block that is not here is one from before the agent started, or before a fork.

use super::addresses::Addresses;
use super::resident::Extent;
use super::sites::Sites;
use leakline_recording::{Amount, SiteId};
use std::num::NonZeroU64;

/// A site and a size in one word, since there can be many millions. A size over 1 TiB counts as that.
#[derive(Clone, Copy)]
pub struct Block(NonZeroU64);

impl Block {
    const SIZE_BITS: u32 = 40;
    const MAX_BYTES: u64 = (1 << Self::SIZE_BITS) - 1;

    fn new(site: SiteId, bytes: u64) -> Block {
        Block(NonZeroU64::MIN.saturating_add(u64::from(site) << Self::SIZE_BITS | bytes.min(Self::MAX_BYTES)))
    }

    fn site(self) -> SiteId {
        ((self.0.get() - 1) >> Self::SIZE_BITS) as SiteId
    }

    fn bytes(self) -> u64 {
        (self.0.get() - 1) & Self::MAX_BYTES
    }
}

#[derive(Default)]
pub struct Blocks {
    live: Addresses,
    pub extent: Extent,
}

impl Blocks {
    /// Whether the heap is being watched, and has been used.
    pub fn any(&self) -> bool {
        self.extent.any()
    }

    #[inline(always)]
    pub fn allocate(&mut self, address: u64, bytes: u64, site: SiteId, sites: &mut Sites) {
        self.insert(address, Block::new(site, bytes), sites);
        sites.add(site, Amount::one(bytes));
    }

    /// A block that is still listed at this address was freed unseen, as from a signal handler inside a hook.
    #[inline(always)]
    fn insert(&mut self, address: u64, block: Block, sites: &mut Sites) {
        self.extent.add(address, block.bytes());
        if let Some(old) = self.live.insert(address, block.bytes(), block.0).map(Block) {
            sites.remove(old.site(), Amount::one(old.bytes()));
        }
    }

    #[inline(always)]
    pub fn free(&mut self, address: u64, sites: &mut Sites) {
        if let Some(block) = self.take(address) {
            sites.remove(block.site(), Amount::one(block.bytes()));
        }
    }

    /// Frees the address, and leaves the block counted.
    #[inline(always)]
    pub fn take(&mut self, address: u64) -> Option<Block> {
        self.live.remove(address).map(Block).inspect(|block| self.extent.remove(address, block.bytes()))
    }

    /// Ends a resize of a block from [`Blocks::take`].
    pub fn resize(&mut self, old: Option<(u64, Block)>, address: u64, bytes: u64, site: SiteId, sites: &mut Sites) {
        match (old, address) {
            (None, 0) => {}
            (None, _) => self.allocate(address, bytes, site, sites),
            (Some((_, old)), 0) if bytes == 0 => sites.remove(old.site(), Amount::one(old.bytes())),
            (Some((unchanged, old)), 0) => self.insert(unchanged, old, sites),
            (Some((_, old)), _) => {
                self.insert(address, Block::new(site, bytes), sites);
                sites.replace((old.site(), Amount::one(old.bytes())), site, Amount::one(bytes));
            }
        }
    }
}
