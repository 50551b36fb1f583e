//! Which heap blocks are recorded when the heap is sampled.
//!
//! A large block always is. Among the bytes of the small ones, points fall at random, and a block is recorded if one
//! falls in it. The collector divides each by its chance, so that sums have no bias.

/// Blocks of this size or more are always recorded.
pub const EXACT_BYTES: u64 = 2048;
/// The mean distance between two points.
pub const MEAN_BYTES: f64 = 4096.0;

/// The chance that a block is recorded. An empty block counts as one byte.
pub fn chance(bytes: u64) -> f64 {
    if bytes >= EXACT_BYTES { 1.0 } else { -(-(bytes.max(1) as f64) / MEAN_BYTES).exp_m1() }
}

/// One thread's distance to the next point.
pub struct Sampler {
    left: u64,
    random: u64,
}

impl Sampler {
    /// Any seed will do.
    pub fn new(seed: u64) -> Sampler {
        let mut sampler = Sampler { left: 0, random: seed };
        sampler.draw();
        sampler
    }

    /// Whether to record a block of this size.
    #[inline(always)]
    pub fn takes(&mut self, bytes: u64) -> bool {
        if bytes >= EXACT_BYTES {
            return true;
        }
        let (left, is_hit) = self.left.overflowing_sub(bytes.max(1));
        self.left = left;
        if is_hit {
            self.draw();
        }
        is_hit
    }

    /// Counts a block as [`Sampler::takes`] does, but only if it is not to be recorded. Returns whether it was counted.
    #[inline(always)]
    pub fn passes_over(&mut self, bytes: u64) -> bool {
        let is_passed_over = bytes < EXACT_BYTES && bytes.max(1) <= self.left;
        if is_passed_over {
            self.left -= bytes.max(1);
        }
        is_passed_over
    }

    /// SplitMix64, then an exponential draw.
    #[cold]
    fn draw(&mut self) {
        self.random = self.random.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = [(30, 0xbf58_476d_1ce4_e5b9), (27, 0x94d0_49bb_1331_11eb), (31, 1)]
            .iter()
            .fold(self.random, |value, &(shift, factor)| (value ^ value >> shift).wrapping_mul(factor));
        self.left = ((53.0 * std::f64::consts::LN_2 - logarithm(((mixed >> 11) + 1) as f64)) * MEAN_BYTES) as u64;
    }
}

/// The natural logarithm of a number from 1 up, to nine digits. `f64::ln` would load libm into the program.
fn logarithm(value: f64) -> f64 {
    let (exponent, fraction) =
        ((value.to_bits() >> 52) - 1023, f64::from_bits(value.to_bits() << 12 >> 12 | 1023 << 52));
    let ratio = (fraction - 1.0) / (fraction + 1.0);
    let series = (0..9).rev().fold(0.0, |sum, term| sum * ratio * ratio + 1.0 / f64::from(2 * term + 1));
    exponent as f64 * std::f64::consts::LN_2 + 2.0 * ratio * series
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn estimates_have_no_bias_for_any_size_in_a_mixture() {
        const ROUNDS: u64 = 2_000_000;
        let (mut sampler, sizes, mut counts) = (Sampler::new(1), [24, 300, 2047, 2048, 0], [0.0; 5]);
        for _ in 0..ROUNDS {
            for (count, bytes) in counts.iter_mut().zip(sizes) {
                *count += f64::from(u8::from(sampler.takes(bytes))) / chance(bytes);
            }
        }
        for (count, bytes) in counts.into_iter().zip(sizes) {
            let deviation = (ROUNDS as f64 * (1.0 / chance(bytes) - 1.0)).sqrt();
            assert!((count - ROUNDS as f64).abs() <= 4.0 * deviation, "{count} blocks of {bytes} B");
        }
    }
}
