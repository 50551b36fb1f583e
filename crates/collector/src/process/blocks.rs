//! The live heap blocks. A free of a block that is not here is one from before the agent started, or before a fork.

use super::addresses::Addresses;
use super::resident::Extent;
use super::sites::Sites;
use crate::census::Live;
use leakline_recording::{Amount, SiteId, sampling};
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

pub struct Blocks {
    live: Addresses,
    pub extent: Extent,
    pub is_sampled: bool,
}

impl Blocks {
    pub fn new(is_sampled: bool) -> Blocks {
        Blocks { live: Addresses::default(), extent: Extent::default(), is_sampled }
    }

    /// Whether the heap is being watched, and has been used.
    pub fn any(&self) -> bool {
        self.extent.any()
    }

    pub fn all(&self, room: usize) -> Vec<Live> {
        let mut all = Vec::with_capacity(room);
        all.extend(self.live.iter().map(|(address, word)| Live::new(address, Block(word).bytes(), Block(word).site())));
        all
    }

    /// One block of a sample has the bytes of all that it stands for.
    #[inline(always)]
    fn amount(&self, block: Block) -> Amount {
        let bytes = block.bytes();
        Amount::one(if self.is_sampled { (bytes as f64 / sampling::chance(bytes)).round() as u64 } else { bytes })
    }

    #[inline(always)]
    pub fn allocate(&mut self, address: u64, bytes: u64, site: SiteId, sites: &mut Sites) {
        let amount = self.insert_new(address, bytes, site, sites);
        sites.add(site, amount);
    }

    /// A block that is freed at once.
    #[inline(always)]
    pub fn come_and_go(&mut self, address: u64, bytes: u64, site: SiteId, sites: &mut Sites) {
        let block = Block::new(site, bytes);
        self.extent.add(address, block.bytes());
        self.extent.remove(address, block.bytes());
        let amount = self.count(block, sites);
        sites.add(site, amount);
        sites.remove(site, amount);
    }

    #[inline(always)]
    fn insert_new(&mut self, address: u64, bytes: u64, site: SiteId, sites: &mut Sites) -> Amount {
        let block = Block::new(site, bytes);
        self.insert(address, block, sites);
        self.count(block, sites)
    }

    #[inline(always)]
    fn count(&self, block: Block, sites: &mut Sites) -> Amount {
        if self.is_sampled {
            sites[block.site()].unseen_hits += 1.0 / sampling::chance(block.bytes()) - 1.0;
        }
        self.amount(block)
    }

    /// A block that is still listed at this address was freed unseen, as from a signal handler inside a hook.
    #[inline(always)]
    fn insert(&mut self, address: u64, block: Block, sites: &mut Sites) {
        self.extent.add(address, block.bytes());
        // The blocks of a sample lie far apart.
        let spacing = if self.is_sampled { u64::MAX } else { block.bytes() };
        if let Some(old) = self.live.insert(address, spacing, block.0).map(Block) {
            sites.remove(old.site(), self.amount(old));
        }
    }

    #[inline(always)]
    pub fn free(&mut self, address: u64, sites: &mut Sites) {
        if let Some(block) = self.take(address) {
            sites.remove(block.site(), self.amount(block));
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
            (Some((_, old)), 0) if bytes == 0 => sites.remove(old.site(), self.amount(old)),
            (Some((unchanged, old)), 0) => self.insert(unchanged, old, sites),
            (Some((_, old)), _) => {
                let new = self.insert_new(address, bytes, site, sites);
                sites.replace((old.site(), self.amount(old)), site, new);
            }
        }
    }
}
