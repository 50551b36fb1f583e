//! The tests that tell a leak's curve from a cache's.

use super::Shape;
use super::floor::Curve;

/// Below this ratio of late to early growth it is slowing, if chance does not explain it.
const SLOWING: f64 = 0.75;
/// Below this it will soon be at its bound.
const NEAR_BOUND: f64 = 0.6;
/// Below this it is slowing, however few the steps.
const PLAINLY_SLOWING: f64 = 0.3;
/// How many standard deviations chance is allowed.
const CHANCE: f64 = 1.8;

/// A curve that rises after the first pass.
pub struct Rise<'a> {
    values: &'a [f64],
    swing: f64,
    /// The steps of the grid at which it is higher than before.
    rises: Vec<usize>,
    /// How many separate times it rose, as far as can be told.
    pub steps: f64,
}

impl<'a> Rise<'a> {
    /// `objects` is the curve of the count, if each new object is one step.
    pub fn new(curve: &'a Curve, objects: Option<&Curve>, skipped: usize) -> Option<Rise<'a>> {
        let values = curve.values.get(skipped..)?;
        let rises: Vec<usize> = (1..values.len()).filter(|&step| values[step] > values[step - 1]).collect();
        // Many objects in one step of the grid may be one event, unless nearly every step has them.
        let counted =
            objects.filter(|_| rises.len() * 3 >= values.len()).map_or(0.0, |objects| objects.last() - values[0]);
        let steps = counted.max(rises.len() as f64);
        (!rises.is_empty()).then_some(Rise { values, swing: curve.swing, rises, steps })
    }

    fn end(&self) -> usize {
        self.values.len() - 1
    }

    fn between(&self, from: f64, to: f64) -> f64 {
        gain(self.values, from, to)
    }

    /// Whether the bytes just follow this count, as opposed to going on when it has stopped.
    pub fn explains(&self, bytes: &Curve) -> bool {
        let late_share = |values: &[f64]| gain(values, 0.55, 1.0) / gain(values, 0.0, 1.0);
        bytes.values.len() < 3
            || bytes.growth() == 0.0
            || late_share(&bytes.values[1..]) <= late_share(self.values) + 0.25
    }

    /// Late growth over early growth. The first tenth is warm-up.
    fn pace(&self) -> f64 {
        self.between(0.55, 1.0) / self.between(0.1, 0.55)
    }

    /// How far the steps lean to the start, in standard deviations of what an even chance would give.
    fn lean(&self) -> f64 {
        let weighted = self.rises.iter().map(|&step| (step as f64 - 0.5) * (self.values[step] - self.values[step - 1]));
        let mean = weighted.sum::<f64>() / self.between(0.0, 1.0) / self.end() as f64;
        (0.5 - mean) * (12.0 * self.steps).sqrt()
    }

    /// The mean and the longest wait between rises.
    fn gaps(&self) -> (f64, f64) {
        let gaps = self.rises.windows(2).map(|pair| (pair[1] - pair[0]) as f64);
        (gaps.clone().sum::<f64>() / (self.rises.len() - 1).max(1) as f64, gaps.fold(0.0, f64::max))
    }

    fn is_like_clockwork(&self) -> bool {
        let (mean, longest) = self.gaps();
        let sizes = self.rises.iter().map(|&step| self.values[step] - self.values[step - 1]);
        let largest = sizes.fold(0.0, f64::max);
        self.rises.len() >= 3
            && longest <= 1.5 * mean + 1.0
            && largest <= 2.5 * self.between(0.0, 1.0) / self.rises.len() as f64
    }

    /// Whether the second half is a straight line, as when a leak goes on after a cache at the same site has filled.
    fn ends_straight(&self) -> bool {
        let thirds = [0.0, 1.0, 2.0].map(|third| self.between(0.5 + third / 6.0, 0.5 + (third + 1.0) / 6.0));
        let (least, most) =
            thirds.iter().fold((f64::MAX, 0.0), |(least, most), &third| (third.min(least), third.max(most)));
        let late_rises = self.rises.iter().filter(|&&step| step * 2 > self.end()).count();
        least >= 0.93 * most
            && most > 0.0
            && (late_rises * 2 + 2 >= self.end() || late_rises >= 12 && least >= 0.99 * most)
    }

    fn is_slowing(&self) -> bool {
        let pace = self.pace();
        // Many steps can bear a stricter test, since a cache's lean grows with their number and chance does not.
        let chance = CHANCE * (self.steps / 100.0).clamp(1.0, 2.5).sqrt();
        (pace < PLAINLY_SLOWING || pace < SLOWING && self.lean() > chance) && !self.ends_straight()
    }

    pub fn eases(&self) -> bool {
        self.pace() < 0.88 && self.lean() > 1.0 && !self.ends_straight() && !self.is_like_clockwork()
    }

    /// Whether it was flat for a long while before it began to rise.
    fn starts_late(&self) -> bool {
        self.rises[0] as f64 > (0.15 * self.end() as f64).max(4.0 * self.gaps().0)
    }

    /// The step of the whole curve from which the rate is measured.
    pub fn steady_from(&self) -> usize {
        match () {
            _ if self.starts_late() => self.rises[0],
            _ if self.pace() < SLOWING && self.ends_straight() => self.end() / 2,
            _ => 1,
        }
    }

    pub fn shape(&self, steps_needed: f64) -> Shape {
        let (end, growth) = (self.end() as f64, self.between(0.0, 1.0));
        let (first, last) = (self.rises[0] as f64, self.rises[self.rises.len() - 1] as f64);
        let (mean_gap, longest_gap) = self.gaps();
        let clockwork = self.is_like_clockwork();
        let patience = if clockwork { 2.0 * longest_gap + 1.0 } else { (1.5 * longest_gap).max(5.0 * mean_gap) };
        if end - last > patience.max(0.03 * end).min(0.5 * end) {
            return if self.rises.len() > 1 || first <= 0.25 * end { Shape::Stopped } else { Shape::Noise };
        }
        // The floor of anything that wanders rises toward the end, where there is no time left to fall.
        let is_thorough = clockwork && last - first >= 0.6 * end;
        let swings_aside = is_thorough && self.rises.len() >= 8;
        if self.rises.len() < 3 || last - first < 0.2 * end || growth < 2.0 * self.swing && !swings_aside {
            return Shape::Noise;
        }
        if self.is_slowing() {
            return if self.pace() < NEAR_BOUND { Shape::Slowing } else { Shape::Filling };
        }
        // Rises at odd times are weaker evidence, and a burst at the end is none.
        let needed = if clockwork { steps_needed } else { (steps_needed * 1.6).max(12.0) };
        let largest = self.rises.iter().map(|&step| self.values[step] - self.values[step - 1]).fold(0.0, f64::max);
        match () {
            _ if self.starts_late() && !clockwork && self.steps < 2.0 * needed => Shape::Noise,
            _ if growth < 5.0 * self.swing && !swings_aside => Shape::TooFewSteps,
            _ if !clockwork && self.steps < 24.0 && self.lean() > 0.8 && self.steps >= needed => Shape::TooFewSteps,
            _ if self.steps >= needed && (largest <= 0.5 * growth || self.rises.len() as f64 >= 0.5 * end) => {
                Shape::Steady
            }
            _ if is_thorough || self.rises.len() >= 5 && last - first >= 0.6 * end => Shape::TooFewSteps,
            _ => Shape::Noise,
        }
    }
}

/// The gain between two points of a curve, each given as a part of its length.
fn gain(values: &[f64], from: f64, to: f64) -> f64 {
    let at = |part: f64| {
        let place = part * (values.len() - 1) as f64;
        let (before, after) = (values[place.floor() as usize], values[(place.ceil() as usize).min(values.len() - 1)]);
        before + place.fract() * (after - before)
    };
    at(to) - at(from)
}

/// The gain in each step: the median over all pairs of points far enough apart, so that one jump does not count.
pub fn slope(values: &[f64]) -> f64 {
    let apart = (values.len() / 3).max(1);
    let pairs = (0..values.len()).flat_map(|from| (from + apart..values.len()).map(move |to| (from, to)));
    let mut slopes: Vec<f64> = pairs.map(|(from, to)| (values[to] - values[from]) / (to - from) as f64).collect();
    let middle = slopes.len() / 2;
    if slopes.is_empty() { 0.0 } else { *slopes.select_nth_unstable_by(middle, f64::total_cmp).1 }
}

/// The gain in each step of the second half.
pub fn late_slope(values: &[f64]) -> f64 {
    if values.len() < 2 { 0.0 } else { gain(values, 0.5, 1.0) * 2.0 / (values.len() - 1) as f64 }
}
