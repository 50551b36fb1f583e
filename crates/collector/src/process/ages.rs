//! How old a site's live objects are.
//!
//! Its hits are cut into at most [`COHORTS`] cohorts of equal length. When those are used up, neighbours are joined and
//! the length doubles. The newest cohort is not stored, since it has whatever the others do not. So an object that dies
//! young costs one comparison.

use leakline_recording::{self as recording, Amount};

const COHORT_BITS: u32 = 4;
/// More cohorts would tell ages apart better, and take more bits in the word of every live block.
const COHORTS: u64 = 1 << COHORT_BITS;

/// When an object was made: how often the length of cohorts had doubled by then, and the index of its cohort.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Birth(pub u16);

impl Birth {
    /// How many of its low bits are used: 6 for the doublings of a 64-bit count, and those of the cohort.
    pub const BITS: u32 = 6 + COHORT_BITS;

    fn doublings(self) -> u32 {
        u32::from(self.0) >> COHORT_BITS
    }

    /// The index of its cohort after so many doublings.
    fn cohort(self, doublings: u32) -> u64 {
        (u64::from(self.0) % COHORTS) >> doublings.saturating_sub(self.doublings())
    }
}

/// The objects that were made in one stretch of a site's hits.
#[derive(Clone)]
struct Cohort {
    index: u64,
    alive: Amount,
    /// What was freed since the site was hit for the `hits`th time.
    freed: Amount,
    hits: u64,
}

/// The live objects of one site, by cohort.
#[derive(Clone, Default)]
pub struct Ages {
    /// The birth that a new object gets.
    newest: Birth,
    /// The older cohorts of which something is alive.
    older: Vec<Cohort>,
}

impl Ages {
    /// Counts a new object at a site that has had so many `hits` before, and holds `live` without it.
    #[inline(always)]
    pub fn add(&mut self, hits: u64, live: Amount) -> Birth {
        if hits.trailing_zeros() >= self.newest.doublings() && hits > 0 {
            self.begin_cohort(hits, live);
        }
        self.newest
    }

    /// Stores the newest cohort among the older ones, and joins neighbours if the cohorts are used up.
    #[inline(never)]
    fn begin_cohort(&mut self, hits: u64, live: Amount) {
        let mut doublings = self.newest.doublings();
        self.older.retain(|cohort| cohort.alive != Amount::default());
        let alive = live - self.older.iter().map(|cohort| cohort.alive).sum();
        if alive != Amount::default() {
            self.older.push(Cohort { index: self.newest.cohort(doublings), alive, freed: Amount::default(), hits: 0 });
        }
        if hits >> doublings >= COHORTS {
            doublings += 1;
            self.older.iter_mut().for_each(|cohort| cohort.index /= 2);
            self.older.dedup_by(|next, kept| {
                let is_same = next.index == kept.index;
                if is_same {
                    kept.alive = kept.alive + next.alive;
                }
                is_same
            });
        }
        self.newest = Birth((doublings << COHORT_BITS) as u16 | (hits >> doublings) as u16);
    }

    /// Counts more bytes for a live object.
    pub fn enlarge(&mut self, birth: Birth, more: Amount) {
        let index = birth.cohort(self.newest.doublings());
        if let Some(cohort) = self.older.iter_mut().rfind(|cohort| cohort.index == index && birth != self.newest) {
            cohort.alive = cohort.alive + more;
        }
    }

    /// Counts the end of an object, at a site that has had so many `hits`.
    #[inline(always)]
    pub fn remove(&mut self, birth: Birth, amount: Amount, hits: u64) {
        if birth != self.newest {
            self.remove_older(birth, amount, hits);
        }
    }

    #[inline(never)]
    fn remove_older(&mut self, birth: Birth, amount: Amount, hits: u64) {
        let index = birth.cohort(self.newest.doublings());
        if let Some(cohort) = self.older.iter_mut().rfind(|cohort| cohort.index == index) {
            let freed_before = if cohort.hits == hits { cohort.freed } else { Amount::default() };
            (cohort.alive, cohort.freed, cohort.hits) = (cohort.alive - amount, freed_before + amount, hits);
        }
    }

    /// The ages for the recording. The site held `then` at the last of its `hits`, and holds `now`. Both are recorded,
    /// since what was freed between the two may be tear-down.
    pub fn recorded(&self, hits: u64, then: Amount, now: Amount) -> recording::Ages {
        let at_last_hit =
            |cohort: &Cohort| if cohort.hits == hits { cohort.alive + cohort.freed } else { cohort.alive };
        recording::Ages {
            cohort_hits: 1 << self.newest.doublings(),
            survivors: self.survivors(then, at_last_hit),
            left: (now != then).then(|| self.survivors(now, |cohort| cohort.alive)),
        }
    }

    /// How `live` is spread over the cohorts, given what is `alive` of each older one.
    fn survivors(&self, live: Amount, alive: impl Fn(&Cohort) -> Amount) -> Vec<(u64, Amount)> {
        let mut survivors: Vec<_> = self.older.iter().map(|cohort| (cohort.index, alive(cohort))).collect();
        let newest = live - survivors.iter().map(|&(_, amount)| amount).sum();
        survivors.push((self.newest.cohort(self.newest.doublings()), newest));
        survivors.retain(|&(_, amount)| amount != Amount::default());
        survivors
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use std::collections::BTreeMap;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn it_agrees_with_a_list_of_the_objects(steps in prop::collection::vec((0..5, any::<usize>(), 1u64..99), 1..400)) {
            let (mut ages, mut hits) = (Ages::default(), 0);
            let (mut objects, mut at_last_hit) = (Vec::<(u64, Birth, Amount)>::new(), Vec::new());
            let total = |objects: &[(u64, Birth, Amount)]| objects.iter().map(|object| object.2).sum();
            for (choice, which, bytes) in steps {
                if choice < 3 || objects.is_empty() {
                    objects.push((hits, ages.add(hits, total(&objects)), Amount::one(bytes)));
                    (hits, at_last_hit) = (hits + 1, objects.clone());
                } else {
                    let (_, birth, amount) = objects.swap_remove(which % objects.len());
                    ages.remove(birth, amount, hits);
                }
            }
            let found = ages.recorded(hits, total(&at_last_hit), total(&objects));
            let by_cohort = |objects: &[(u64, Birth, Amount)]| {
                let mut sums = BTreeMap::<u64, Amount>::new();
                for &(hit, _, amount) in objects {
                    let sum = sums.entry(hit / found.cohort_hits).or_default();
                    *sum = *sum + amount;
                }
                Vec::from_iter(sums)
            };
            prop_assert!(hits.div_ceil(found.cohort_hits) <= COHORTS && (found.cohort_hits == 1 || hits > found.cohort_hits * 8));
            prop_assert_eq!(&found.survivors, &by_cohort(&at_last_hit));
            prop_assert_eq!(&found.left, &(objects.len() < at_last_hit.len()).then(|| by_cohort(&objects)));
        }
    }
}
