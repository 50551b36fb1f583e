//! The blocks that frameworks hand out from their pools of device memory, such as PyTorch's tensors.

use super::placement::Placement;
use crate::census::Live;
use crate::process::sites::{Booking, Place, Sites};
use leakline_model::{Api, Role, Trait};

use rustc_hash::FxHashMap;

/// What a pool has handed out.
#[derive(Clone, Copy)]
pub struct Block {
    pub api: Api,
    /// What the block's owner keeps.
    pub address: u64,
    pub bytes: u64,
    /// Nothing for pinned host memory.
    pub device: Option<u32>,
}

#[derive(Default)]
pub struct FrameworkPools {
    /// By the key that the pool will get back.
    blocks: FxHashMap<u64, (Block, Booking)>,
    /// Some pool knows its blocks by a host address, which lies in no segment, as JAX's does.
    pub has_unplaced_blocks: bool,
}

impl FrameworkPools {
    /// Books a block. Whatever it lies in is its pool's capacity.
    pub fn take(&mut self, key: u64, block: Block, place: Place, placement: &Placement, sites: &mut Sites) {
        self.give_back(key, sites);
        let role = if block.device.is_some() { Role::Memory } else { Role::Pinned };
        let Some(resource) = block.api.kinds().find(|kind| kind.role() == role && kind.has(Trait::Pooled)) else {
            return;
        };
        let extent = if self.has_unplaced_blocks { 1 } else { block.bytes };
        for segment in placement.sites_behind(block.address..block.address.saturating_add(extent)) {
            sites.make_capacity(segment);
        }
        let site = sites.find(place, resource);
        let booking = sites.add_object(site, block.bytes);
        sites[site].device = block.device;
        self.blocks.insert(key, (block, booking));
    }

    pub fn give_back(&mut self, key: u64, sites: &mut Sites) {
        if let Some((block, booking)) = self.blocks.remove(&key) {
            sites.remove_object(booking, block.bytes);
        }
    }

    pub fn has(&self, key: u64) -> bool {
        self.blocks.contains_key(&key)
    }

    pub fn all(&self) -> impl Iterator<Item = Live> {
        self.blocks.values().map(|(block, booking)| Live::new(block.address, block.bytes, booking.site))
    }

    /// The bytes of the blocks on one device.
    pub fn bytes_on(&self, api: Api, device: Option<u32>) -> u64 {
        let blocks = self.blocks.values().map(|(block, _)| block);
        let on_it = blocks.filter(|block| (block.api, block.device) == (api, device));
        on_it.map(|block| block.bytes).fold(0, u64::saturating_add)
    }
}
