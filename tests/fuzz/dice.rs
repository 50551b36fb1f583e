//! Chance from a seed.

use std::panic::{AssertUnwindSafe, catch_unwind};

pub struct Dice(u64);

impl Dice {
    pub fn word(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let product = u128::from(self.0) * u128::from(self.0 ^ 0x243f_6a88_85a3_08d3);
        product as u64 ^ (product >> 64) as u64
    }

    pub fn below(&mut self, end: usize) -> usize {
        self.word() as usize % end
    }

    pub fn one_in(&mut self, chances: usize) -> bool {
        self.below(chances) == 0
    }

    pub fn pick<T: Copy>(&mut self, from: &[T]) -> T {
        from[self.below(from.len())]
    }

    /// A number at which arithmetic tends to go wrong.
    pub fn edge(&mut self) -> u64 {
        let (power, any) = (1u64 << self.pick(&[0, 8, 16, 31, 32, 40, 47, 53, 62, 63]), self.word());
        self.pick(&[0, 1, power - 1, power, u64::MAX, u64::MAX - any % 5000, any])
    }
}

/// Runs `case` for the first `usual` seeds and for those that once failed, or for the seeds that are asked for.
pub fn for_seeds(usual: u64, once_failed: &[u64], mut case: impl FnMut(&mut Dice)) {
    let asked = std::env::var("LEAKLINE_FUZZ_SEEDS").ok().map(|range| {
        let (start, end) = range.split_once("..").expect("seeds such as 0..1000");
        start.parse().unwrap()..end.parse().unwrap()
    });
    let seeds = asked.unwrap_or(0..usual).chain(once_failed.iter().copied());
    let failed = seeds.filter(|&seed| catch_unwind(AssertUnwindSafe(|| case(&mut Dice(seed)))).is_err());
    let failed: Vec<u64> = failed.inspect(|seed| eprintln!("that was seed {seed}")).collect();
    assert!(failed.is_empty(), "these seeds fail: {failed:?}");
}
