//! Tells the stacks that come again soon from the rest of a storm.

use crate::process::Identity;

const PLACES: usize = 1 << 16;

/// The latest stacks that were given no site. One that takes another's place makes that one be forgotten.
#[derive(Default)]
pub struct Door(Vec<u32>);

impl Door {
    /// Whether a stack is here for the second time.
    pub fn admits(&mut self, identity: Identity) -> bool {
        self.0.resize(PLACES, 0);
        let (place, tag) = ((identity.0 >> 32) as usize % PLACES, identity.0 as u32 | 1);
        let was_here = self.0[place] == tag;
        self.0[place] = if was_here { 0 } else { tag };
        was_here
    }
}
