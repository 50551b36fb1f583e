//! The blocks that the program's own pools have declared.

use super::misuse::{Life, Misuses};
use super::sites::{Booking, Place, Sites};
use crate::census::Live;
use crate::stacks::StackId;
use leakline_recording::{Amount, MisuseKind, Resource};
use leakline_wire::Handle;
use std::collections::BTreeMap;

/// A pool, and an address or offset in it.
type Key = (u64, u64);

struct Block {
    bytes: u64,
    booking: Booking,
    stack: StackId,
}

#[derive(Default)]
pub struct Pools(BTreeMap<Key, Block>);

/// Stands for the block among the released handles.
fn handle((pool, address): Key) -> Handle {
    Handle::new(Resource::Pool, (pool.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 8 ^ address) | 1 << 55)
}

impl Pools {
    pub fn allocate(&mut self, key: Key, bytes: u64, place: Place, sites: &mut Sites, misuses: &mut Misuses) {
        let (pool, address) = key;
        let before_end = self.0.range((pool, 0)..(pool, address.saturating_add(bytes))).next_back();
        if let Some((_, other)) = before_end
            .filter(|((_, start), other)| bytes > 0 && other.bytes > 0 && start.saturating_add(other.bytes) > address)
        {
            misuses.note(MisuseKind::Overlap, handle(key), place.stack, StackId::default(), other.stack);
        }
        misuses.forget(handle(key));
        let site = sites.find(place, Resource::Pool);
        if let Some(old) = self.0.remove(&key) {
            sites.remove(old.booking, Amount::one(old.bytes));
        }
        self.0.insert(key, Block { bytes, booking: sites.add(site, Amount::one(bytes)), stack: place.stack });
    }

    pub fn all(&self) -> impl Iterator<Item = Live> {
        self.0.iter().map(|(&(_, address), block)| Live::new(address, 0, block.booking.site))
    }

    pub fn free(&mut self, key: Key, stack: StackId, sites: &mut Sites, misuses: &mut Misuses) {
        if let Some(block) = self.0.remove(&key) {
            sites.remove(block.booking, Amount::one(block.bytes));
            misuses.remember(handle(key), Life { created: block.stack, released: stack });
        } else if let Some(life) = misuses.life_of(handle(key)) {
            misuses.note(MisuseKind::ReleasedTwice, handle(key), stack, life.created, life.released);
        }
    }
}
