//! The live heap blocks. A free of a block that is not here is one from before the agent started, or before a fork.

use super::addresses::Addresses;
use super::ages::Birth;
use super::resident::Extent;
use super::sites::{Booking, Sites};
use crate::census::Live;
use leakline_recording::{Amount, SiteId, sampling};
use rustc_hash::{FxBuildHasher, FxHashMap};
use std::hash::BuildHasher;
use std::num::NonZeroU64;
use std::ops::Range;

/// A live block.
#[derive(Clone, Copy)]
pub struct Block {
    pub booking: Booking,
    bytes: u64,
}

/// The table has one word for a block, since there can be many millions: its site, its birth and its size.
const SIZE_BITS: u32 = 30;
const SITE_SHIFT: u32 = SIZE_BITS + Birth::BITS;
/// A block of this size or more has its size elsewhere.
const HUGE_BYTES: u64 = (1 << SIZE_BITS) - 2;
/// A size over 1 TiB counts as that.
const MAX_BYTES: u64 = 1 << 40;
/// The ids of sites are below this.
pub const MAX_SITES: usize = 1 << (u64::BITS - SITE_SHIFT);

/// The word is one more than its fields, so that it is never zero.
#[inline(always)]
fn pack(Block { booking, bytes }: Block) -> NonZeroU64 {
    let word = u64::from(booking.site) << SITE_SHIFT | u64::from(booking.birth.0) << SIZE_BITS | bytes.min(HUGE_BYTES);
    NonZeroU64::MIN.saturating_add(word)
}

#[inline(always)]
fn unpack(word: NonZeroU64) -> Block {
    let word = word.get() - 1;
    let birth = Birth((word >> SIZE_BITS) as u16 % (1 << Birth::BITS));
    Block { booking: Booking { site: (word >> SITE_SHIFT) as SiteId, birth }, bytes: word % (1 << SIZE_BITS) }
}

/// The live heap blocks of one process.
pub struct Blocks {
    live: Addresses,
    /// The sizes of the huge ones, by address.
    huge: FxHashMap<u64, u64>,
    count: usize,
    pub extent: Extent,
    pub is_sampled: bool,
}

impl Blocks {
    pub fn new(is_sampled: bool) -> Blocks {
        Blocks {
            live: Addresses::default(),
            huge: FxHashMap::default(),
            count: 0,
            extent: Extent::default(),
            is_sampled,
        }
    }

    /// Whether the heap is being watched, and has been used.
    pub fn any(&self) -> bool {
        self.extent.any()
    }

    pub fn count(&self) -> usize {
        self.count
    }

    /// Every live block.
    pub fn all(&self) -> Vec<Live> {
        let mut all = Vec::with_capacity(self.count);
        self.live.iter().for_each(|(address, word)| {
            let block = unpack(word);
            all.push(Live::new(address, block.bytes, block.booking.site));
        });
        all
    }

    /// About a million blocks, spread evenly, and all those that could be a long container's.
    pub fn thinned(&self) -> Vec<Live> {
        const WANTED: usize = 1 << 20;
        const CONTAINER_BYTES: u64 = 1 << 16;
        let (mut kept, one_in) = (Vec::new(), self.count.div_ceil(WANTED) as u64);
        self.live.iter().for_each(|(address, word)| {
            let block = unpack(word);
            // Taking every so many in turn could keep step with the loop, and miss a site altogether.
            if block.bytes >= CONTAINER_BYTES || FxBuildHasher.hash_one(address).is_multiple_of(one_in) {
                kept.push(Live::new(address, block.bytes, block.booking.site));
            }
        });
        kept
    }

    /// The addresses and the site of each large block.
    pub fn large(&self) -> impl Iterator<Item = (Range<u64>, SiteId)> {
        self.extent.large_blocks().filter_map(|range| {
            let site = unpack(self.live.of_large(range.start)?).booking.site;
            Some((range, site))
        })
    }

    /// Counts each block under the site that `moved` gives for its own.
    pub fn rebook(&mut self, moved: impl Fn(SiteId) -> SiteId) {
        self.live.change(|word| {
            let mut block = unpack(word);
            block.booking.site = moved(block.booking.site);
            pack(block)
        });
    }

    /// What a block counts as. One block of a sample has the bytes of all that it stands for.
    #[inline(always)]
    fn amount(&self, bytes: u64) -> Amount {
        Amount::one(if self.is_sampled { (bytes as f64 / sampling::chance(bytes)).round() as u64 } else { bytes })
    }

    /// As [`Blocks::amount`], for a block that is new. Its site also counts the hits that the sample left out.
    #[inline(always)]
    fn new_amount(&self, bytes: u64, site: SiteId, sites: &mut Sites) -> Amount {
        if self.is_sampled {
            sites[site].unseen_hits += 1.0 / sampling::chance(bytes) - 1.0;
        }
        self.amount(bytes)
    }

    #[inline(always)]
    pub fn allocate(&mut self, address: u64, bytes: u64, site: SiteId, sites: &mut Sites) {
        let bytes = bytes.min(MAX_BYTES);
        let amount = self.new_amount(bytes, site, sites);
        let booking = sites.add(site, amount);
        self.insert(address, Block { booking, bytes }, sites);
    }

    /// Counts a block that is freed at once, without listing it.
    #[inline(always)]
    pub fn come_and_go(&mut self, address: u64, bytes: u64, site: SiteId, sites: &mut Sites) {
        let bytes = bytes.min(MAX_BYTES);
        self.extent.add(address, bytes);
        self.extent.remove(address, bytes);
        let amount = self.new_amount(bytes, site, sites);
        let booking = sites.add(site, amount);
        sites.remove(booking, amount);
    }

    /// Lists a block. One that is still listed at this address was freed unseen, as from a signal handler inside a
    /// hook.
    #[inline(always)]
    fn insert(&mut self, address: u64, block: Block, sites: &mut Sites) {
        self.extent.add(address, block.bytes);
        self.count += 1;
        // The blocks of a sample lie far apart.
        let spacing = if self.is_sampled { u64::MAX } else { block.bytes };
        if let Some(old) = self.live.insert(address, spacing, pack(block)) {
            let old = self.unlist(address, old);
            sites.remove(old.booking, self.amount(old.bytes));
        }
        if block.bytes >= HUGE_BYTES {
            self.huge.insert(address, block.bytes);
        }
    }

    /// The block for a word that has been taken out of the table.
    #[inline(always)]
    fn unlist(&mut self, address: u64, word: NonZeroU64) -> Block {
        self.count -= 1;
        let mut block = unpack(word);
        if block.bytes == HUGE_BYTES {
            block.bytes = self.huge.remove(&address).unwrap_or(HUGE_BYTES);
        }
        block
    }

    /// Returns whether the block was known.
    #[inline(always)]
    pub fn free(&mut self, address: u64, sites: &mut Sites) -> bool {
        let Some(block) = self.take(address) else { return false };
        sites.remove(block.booking, self.amount(block.bytes));
        true
    }

    /// Takes a block out of the table, and leaves it counted at its site.
    #[inline(always)]
    pub fn take(&mut self, address: u64) -> Option<Block> {
        let word = self.live.remove(address)?;
        let block = self.unlist(address, word);
        self.extent.remove(address, block.bytes);
        Some(block)
    }

    /// Ends a resize of a block from [`Blocks::take`]. `site` is asked only if there is a new block.
    pub fn resize(
        &mut self,
        old: Option<(u64, Block)>,
        (address, bytes): (u64, u64),
        site: impl FnOnce(&mut Sites) -> SiteId,
        sites: &mut Sites,
    ) {
        match (old, address) {
            // The new address is 0 if the resize failed, or if it freed the block by asking for no bytes.
            (None, 0) => {}
            (None, _) => self.allocate(address, bytes, site(sites), sites),
            (Some((_, old)), 0) if bytes == 0 => sites.remove(old.booking, self.amount(old.bytes)),
            (Some((unchanged, old)), 0) => self.insert(unchanged, old, sites),
            (Some((_, old)), _) => {
                let (site, bytes) = (site(sites), bytes.min(MAX_BYTES));
                let new = self.new_amount(bytes, site, sites);
                let booking = sites.replace((old.booking, self.amount(old.bytes)), site, new);
                self.insert(address, Block { booking, bytes }, sites);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::sites::Place;
    use super::*;
    use leakline_recording::Resource;

    #[test]
    fn blocks_of_any_size_come_back_with_all_their_bytes() {
        let (mut blocks, mut sites) = (Blocks::new(false), Sites::default());
        let site = sites.find(Place::default(), Resource::Heap);
        let sizes = [0, 48, HUGE_BYTES - 1, HUGE_BYTES, HUGE_BYTES + 1, 5 << 30];
        (1..).zip(sizes).for_each(|(index, bytes)| blocks.allocate(index << 34, bytes, site, &mut sites));
        assert_eq!((sites[site].series.live().bytes, blocks.count()), (sizes.iter().sum(), sizes.len()));
        for (index, bytes) in (1..).zip(sizes) {
            let before = sites[site].series.live().bytes;
            blocks.free(index << 34, &mut sites);
            assert_eq!(before - sites[site].series.live().bytes, bytes);
        }
    }
}
