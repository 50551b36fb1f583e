//! Tells the stacks that come again soon from the rest of a storm.

use crate::process::Identity;

/// About this many stacks are remembered.
const PLACES: usize = 1 << 16;
/// What a place holds when it has no stack. No tag is like it.
const EMPTY: u32 = 0;

/// The latest stacks that were given no site. One that takes another's place makes that one be forgotten.
#[derive(Default)]
pub struct SecondVisits {
    /// The high half of an identity chooses the place, and the low half is the tag that is kept there.
    tags: Vec<u32>,
}

impl SecondVisits {
    /// Notes a visit of a stack, and says whether it is the second.
    pub fn is_second_visit(&mut self, identity: Identity) -> bool {
        self.tags.resize(PLACES, EMPTY);
        let place = (identity.0 >> 32) as usize % PLACES;
        let tag = identity.0 as u32 | 1;
        let was_here = self.tags[place] == tag;
        self.tags[place] = if was_here { EMPTY } else { tag };
        was_here
    }
}
