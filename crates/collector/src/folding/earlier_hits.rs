//! Remembers how often the stacks that were folded had been hit, to know them if they come back.

use crate::process::Identity;

/// There are this many places for each site that the process has room for.
const PLACES_FOR_A_SITE: usize = 32;
/// Each place has the lowest bits of an identity, above a count that stops at its greatest value.
const HIT_BITS: u32 = 12;
const MOST_HITS: u32 = (1 << HIT_BITS) - 1;

/// A table of hits by stack. A stack that takes another's place makes that one be forgotten. The table takes no room
/// until the first is folded.
#[derive(Default)]
pub struct EarlierHits {
    places: Vec<u32>,
}

impl EarlierHits {
    /// Makes the places, unless that has been done.
    pub fn begin(&mut self, room: usize) {
        if self.places.is_empty() {
            self.places = vec![0; (room * PLACES_FOR_A_SITE).next_power_of_two()];
        }
    }

    fn place_and_tag(&self, identity: Identity) -> (usize, u32) {
        ((identity.0 >> 32) as usize & self.places.len().wrapping_sub(1), (identity.0 as u32) << HIT_BITS)
    }

    /// Remembers a stack that is being folded. [`EarlierHits::begin`] must have been called.
    pub fn note(&mut self, identity: Identity, hits: u64) {
        let (place, tag) = self.place_and_tag(identity);
        self.places[place] = tag | hits.min(MOST_HITS.into()) as u32;
    }

    /// How often a stack had been hit when it was folded. Zero for one that is new, or has been forgotten.
    pub fn of(&self, identity: Identity) -> u32 {
        let (place, tag) = self.place_and_tag(identity);
        self.places.get(place).filter(|&&entry| entry & !MOST_HITS == tag).map_or(0, |entry| entry & MOST_HITS)
    }
}
