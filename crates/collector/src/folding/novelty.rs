//! Counts the stacks that are new, in bounded room. A compiler meets new ones all the time, and a loop does not.

use crate::process::Identity;
use rustc_hash::FxHashSet;

/// At this many stacks, half are forgotten and each of the others counts twice as much.
const MOST_REMEMBERED: usize = 1 << 14;

/// Remembers a sample of the stacks: those whose identity ends in at least `zeros` zero bits. Each stands for two to
/// that power.
#[derive(Default)]
pub struct Novelty {
    seen: FxHashSet<Identity>,
    zeros: u32,
}

impl Novelty {
    /// How many new stacks to count for one that has no site.
    pub fn count(&mut self, identity: Identity) -> u32 {
        if identity.0.trailing_zeros() < self.zeros || !self.seen.insert(identity) {
            return 0;
        }
        let count = 1 << self.zeros;
        if self.seen.len() >= MOST_REMEMBERED && self.zeros < u32::BITS - 1 {
            self.zeros += 1;
            self.seen.retain(|identity| identity.0.trailing_zeros() >= self.zeros);
        }
        count
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use leakline_wire::frame::mix;

    #[test]
    fn a_million_stacks_are_counted_once_however_often_they_come() {
        let mut novelty = Novelty::default();
        let mut pass = || (0..1_000_000).map(|n| novelty.count(Identity(mix(mix(n, 1), 2)))).sum::<u32>();
        assert!(pass().abs_diff(1_000_000) < 30_000);
        assert_eq!(pass(), 0);
    }
}
