//! Remembers how often the stacks that were folded had been hit, to know them if they come back.

use crate::process::Identity;

/// There are this many places for each site that the process has room for.
const PLACES_FOR_A_SITE: usize = 32;
/// Each place has the lowest bits of an identity, above a count that stops at its greatest value.
const HIT_BITS: u32 = 12;
const MOST_HITS: u32 = (1 << HIT_BITS) - 1;

/// A stack that takes another's place makes that one be forgotten. It is empty until the first is folded.
#[derive(Default)]
pub struct Returns(Vec<u32>);

impl Returns {
    /// Makes the places, unless that has been done.
    pub fn begin(&mut self, room: usize) {
        if self.0.is_empty() {
            self.0 = vec![0; (room * PLACES_FOR_A_SITE).next_power_of_two()];
        }
    }

    fn place_and_tag(&self, identity: Identity) -> (usize, u32) {
        ((identity.0 >> 32) as usize & self.0.len().wrapping_sub(1), (identity.0 as u32) << HIT_BITS)
    }

    pub fn note(&mut self, identity: Identity, hits: u64) {
        let (place, tag) = self.place_and_tag(identity);
        self.0[place] = tag | hits.min(MOST_HITS.into()) as u32;
    }

    /// Zero for a stack that is new.
    pub fn earlier_hits(&self, identity: Identity) -> u32 {
        let (place, tag) = self.place_and_tag(identity);
        self.0.get(place).filter(|&&entry| entry & !MOST_HITS == tag).map_or(0, |entry| entry & MOST_HITS)
    }
}
