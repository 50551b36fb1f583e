//! An error path loses a descriptor, a thread or a device object now and then. So few rises at random times often
//! leave a long pause at the end, or lie mostly in the first half, and neither then shows a bound.

use super::curve::{Curve, gaps_between};
use crate::constants::{MIN_RISES, RARE_CHANCE, RARE_DEVIATIONS};

/// Gaps are irregular if their standard deviation is at least this part of their mean.
const IRREGULAR_SHARE: f64 = 0.5;
/// Values that are spread evenly between 0 and 1 have one over this for their variance.
const EVEN_SPREAD: f64 = 12.0;

/// Whether the rises of a count of objects may have come at random times all through the loop.
pub fn may_come_at_random(curve: &Curve) -> bool {
    let (rises, count) = (&curve.rises, curve.rises.len() as f64);
    let Some((last, (mean_gap, deviation))) = rises.last().zip(gaps_between(rises)) else { return false };
    let is_irregular = deviation >= IRREGULAR_SHARE * mean_gap;
    let chance_of_pause = (last.pass / curve.end).powf(count);
    // The gain of rises at random times has its centre in the middle of the loop, with the variance of an even spread.
    let moments = curve.gains().map(|(pass, gain)| gain * pass);
    let centre = moments.sum::<f64>() / curve.gain() / curve.end;
    let deviations = (0.5 - centre) * (EVEN_SPREAD * count).sqrt();
    rises.len() >= MIN_RISES && is_irregular && chance_of_pause > RARE_CHANCE && deviations < RARE_DEVIATIONS
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::growth::curve::tests::curve;

    fn may_be_random(passes: &[u32]) -> bool {
        may_come_at_random(&curve(|pass| passes.iter().filter(|&&one| f64::from(one) <= pass).count() as f64))
    }

    #[test]
    fn a_pause_shows_a_bound_after_even_or_early_rises_and_not_after_scattered_ones() {
        assert!(may_be_random(&[40, 55, 170, 200, 310, 330, 345, 480, 600, 610, 720]));
        assert!(!may_be_random(&[65, 130, 195, 260, 325, 390, 455, 520, 585, 650, 715]));
        assert!(!may_be_random(&[5, 12, 30, 35, 60, 90, 140, 150, 260, 410, 720]));
    }
}
