//! How fast the pace of some rises falls, and how sure that is.

use super::curve::Rise;
use crate::constants::{CHANCE, NEGLIGIBLE_DECAY};

/// No decay is known better than this. It keeps exactly even rises from dividing by zero.
const LEAST_ERROR: f64 = 0.001;

/// A straight line through the paces between neighbouring rises.
#[derive(Clone, Copy, Debug)]
pub struct Fit {
    /// The fall of the pace from the first rise to the last, in units of the mean pace. Negative if it speeds up.
    pub decay: f64,
    /// The standard error of that, taken from the scatter about the line. So rises like clockwork prove more than
    /// as many at random times.
    pub error: f64,
    degrees_of_freedom: f64,
}

/// The stretch between two neighbouring rises.
struct Gap {
    /// Its share of all the passes.
    passes: f64,
    /// Its share of the whole gain.
    gain: f64,
    /// How far before the middle it lies, as a share of all the passes.
    earliness: f64,
}

impl Fit {
    /// Fits a line to some rises. Nothing if there are fewer than four.
    pub fn new(rises: &[Rise]) -> Option<Fit> {
        let &[first, _, _, .., last] = rises else { return None };
        let (length, height) = (last.pass - first.pass, last.level - first.level);
        let gaps = || {
            rises.windows(2).map(move |pair| Gap {
                passes: (pair[1].pass - pair[0].pass) / length,
                gain: (pair[1].level - pair[0].level) / height,
                earliness: 0.5 - ((pair[0].pass + pair[1].pass) / 2.0 - first.pass) / length,
            })
        };
        let spread: f64 = gaps().map(|gap| gap.passes * gap.earliness * gap.earliness).sum();
        let decay = gaps().map(|gap| gap.gain * gap.earliness).sum::<f64>() / spread;
        let scatter: f64 = gaps().map(|gap| (gap.gain - gap.passes * (1.0 + decay * gap.earliness)).powi(2)).sum();
        // There is one gap fewer than there are rises, and the line has two parameters.
        let degrees_of_freedom = rises.len() as f64 - 3.0;
        let variance = scatter / spread * (degrees_of_freedom + 2.0) / degrees_of_freedom;
        Some(Fit { decay, error: variance.sqrt().max(LEAST_ERROR), degrees_of_freedom })
    }

    /// The chance of seeing so little decay if there were truly this much. Speeding up counts as no decay.
    pub fn chance_with(&self, decay: f64) -> f64 {
        self.chance_of_miss(decay - self.decay.max(0.0))
    }

    /// Whether it is shown to slow down.
    pub fn is_slowing(&self) -> bool {
        self.chance_of_miss(self.decay - NEGLIGIBLE_DECAY) < CHANCE
    }

    /// An upper bound on the chance that the decay is off by so much, from the tail of Student's distribution.
    fn chance_of_miss(&self, by: f64) -> f64 {
        let errors = by.max(0.0) / self.error;
        (1.0 + errors * errors / self.degrees_of_freedom).powf(-self.degrees_of_freedom / 2.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::growth::curve::tests::curve;

    #[test]
    fn the_decay_of_a_filling_cache_is_measured() {
        let cache = curve(|pass| 1e6 * (1.0 - (-0.5 * pass / 1000.0).exp()));
        let fit = Fit::new(&cache.bursts_from(0.0)).unwrap();
        assert!((fit.decay - 0.5).abs() < 0.03 && fit.is_slowing(), "{fit:?}");
    }

    #[test]
    fn even_rises_prove_more_than_uneven_ones() {
        let fit = |passes: [f64; 5]| {
            Fit::new(&Vec::from_iter(passes.into_iter().zip(1..).map(|(pass, n)| Rise { pass, level: n.into() })))
        };
        assert!(fit([10.0, 20.0, 30.0, 40.0, 50.0]).unwrap().chance_with(1.0) < 1e-4);
        assert!(fit([10.0, 14.0, 30.0, 46.0, 50.0]).unwrap().chance_with(1.0) > 0.2);
    }
}
