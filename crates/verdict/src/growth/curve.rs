//! An amount that only rises, pass by pass. All the evidence of growth is put into this one form.

/// A curve is drawn at every pass, or at this many even steps.
const DRAWN_STEPS: f64 = 96.0;
/// The test looks at no more than about this many rises. Closer ones are taken as one.
const MOST_RISES: f64 = 32.0;
/// Rises are one burst too if they are closer than this part of the usual gap.
const BURST_SHARE_OF_GAP: f64 = 0.25;

/// The level that a curve had reached at a pass.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rise {
    pub pass: f64,
    pub level: f64,
}

/// Lowers each level to the least from then on, and returns the most that one was lowered by.
pub fn lower_to_floor(levels: &mut [Rise]) -> f64 {
    let mut swing = 0.0;
    for index in (1..levels.len()).rev() {
        swing = f64::max(swing, levels[index - 1].level - levels[index].level);
        levels[index - 1].level = levels[index - 1].level.min(levels[index].level);
    }
    swing
}

/// The mean and the standard deviation of the passes from one rise to the next, if there are two rises.
pub fn gaps_between(rises: &[Rise]) -> Option<(f64, f64)> {
    let [first, .., last] = rises else { return None };
    let gaps = rises.len() as f64 - 1.0;
    let mean = (last.pass - first.pass) / gaps;
    let variance = rises.windows(2).map(|pair| (pair[1].pass - pair[0].pass - mean).powi(2)).sum::<f64>() / gaps;
    Some((mean, variance.sqrt()))
}

/// A level for each pass of a loop, which never falls.
#[derive(Clone, Debug, Default)]
pub struct Curve {
    /// The level when the first pass, with all its one-time work, was over.
    pub start: f64,
    /// The later rises, in order, and at most one for each pass.
    pub rises: Vec<Rise>,
    /// The last pass for which the level is known.
    pub end: f64,
    /// The most that the site held for many passes and then gave back.
    pub swing: f64,
}

impl Curve {
    /// Makes a curve of levels in order of time. Those up to the pass `warm_up` are its start.
    pub fn new(levels: impl IntoIterator<Item = Rise>, warm_up: f64, end: f64) -> Curve {
        let mut curve = Curve { end, ..Curve::default() };
        for rise in levels {
            if rise.pass <= warm_up {
                curve.start = curve.start.max(rise.level);
            } else if rise.level > curve.last() {
                curve.rises.pop_if(|before| before.pass >= rise.pass);
                curve.rises.push(rise);
            }
        }
        curve
    }

    /// The sum of several curves.
    pub fn sum<'a>(curves: impl Iterator<Item = &'a Curve>) -> Curve {
        let (mut start, mut end, mut swing, mut gains) = (0.0, 0.0, 0.0, Vec::new());
        for curve in curves {
            start += curve.start;
            end = curve.end.max(end);
            swing = curve.swing.max(swing);
            gains.extend(curve.gains());
        }
        gains.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut level = start;
        let levels = gains.into_iter().map(|(pass, gain)| {
            level += gain;
            Rise { pass, level }
        });
        Curve { swing, ..Curve::new([Rise { pass: 0.0, level: start }].into_iter().chain(levels), 0.0, end) }
    }

    /// Its level at its end.
    pub fn last(&self) -> f64 {
        self.rises.last().map_or(self.start, |rise| rise.level)
    }

    /// Its level at a pass.
    pub fn at(&self, pass: f64) -> f64 {
        self.rises[..self.rises.partition_point(|rise| rise.pass <= pass)].last().map_or(self.start, |rise| rise.level)
    }

    /// What it gained after its start.
    pub fn gain(&self) -> f64 {
        self.last() - self.start
    }

    /// The pass of each rise, and what it added.
    pub fn gains(&self) -> impl Iterator<Item = (f64, f64)> {
        let levels_before = [self.start].into_iter().chain(self.rises.iter().map(|rise| rise.level));
        self.rises.iter().zip(levels_before).map(|(rise, before)| (rise.pass, rise.level - before))
    }

    /// What it gained in its second half.
    pub fn late_gain(&self) -> f64 {
        self.last() - self.at(self.end / 2.0)
    }

    /// As [`Curve::late_gain`], but one rise that is larger than all the others counts only as much as the next.
    pub fn recurring_late_gain(&self) -> f64 {
        let bursts = self.bursts_from(0.0);
        let levels_before = [self.start].into_iter().chain(bursts.iter().map(|rise| rise.level));
        let mut gains: Vec<(f64, f64)> =
            bursts.iter().zip(levels_before).map(|(rise, before)| (rise.level - before, rise.pass)).collect();
        gains.sort_by(|a, b| b.0.total_cmp(&a.0));
        match gains[..] {
            [(largest, pass), (next, _), ..] if pass > self.end / 2.0 => self.late_gain() - (largest - next),
            _ => self.late_gain(),
        }
    }

    /// What it gains in each pass, from a pass on. That is measured from rise to rise, so that it does not matter where
    /// between two rises the curve ends.
    pub fn pace_from(&self, pass: f64) -> f64 {
        match self.bursts_from(pass)[..] {
            [first, .., last] => (last.level - first.level) / (last.pass - first.pass),
            _ => (self.last() - self.at(pass)) / (self.end - pass).max(1.0),
        }
    }

    /// The rises from a pass on. Of those that are much closer together than the others, only the last is kept.
    pub fn bursts_from(&self, pass: f64) -> Vec<Rise> {
        let rises = &self.rises[self.rises.partition_point(|rise| rise.pass < pass)..];
        let [first, .., last] = rises else { return rises.to_vec() };
        let length = last.pass - first.pass;
        // This is the length of the gap that a pass picked at random lies in.
        let usual_gap = rises.windows(2).map(|pair| (pair[1].pass - pair[0].pass).powi(2)).sum::<f64>() / length;
        let close = f64::max(length / MOST_RISES, usual_gap * BURST_SHARE_OF_GAP);
        let mut bursts: Vec<Rise> = rises.iter().rev().copied().collect();
        bursts.dedup_by(|earlier, kept| kept.pass - earlier.pass < close);
        bursts.reverse();
        bursts
    }

    /// Its level at even steps from the first pass on.
    pub fn drawn(&self) -> Vec<f64> {
        let length = (self.end - 1.0).max(1.0);
        let steps = length.min(DRAWN_STEPS).floor();
        (0..=steps as usize).map(|step| self.at(1.0 + length * step as f64 / steps)).collect()
    }
}

#[cfg(test)]
pub mod tests {
    use super::*;

    /// A curve through 1,000 passes that has these levels.
    pub fn curve(level: impl Fn(f64) -> f64) -> Curve {
        Curve::new((0..=1000).map(f64::from).map(|pass| Rise { pass, level: level(pass).floor() }), 1.0, 1000.0)
    }

    #[test]
    fn the_pace_of_bursts_does_not_depend_on_where_the_run_ends() {
        let bursts = curve(|pass| 600.0 * (pass / 300.0).floor() + f64::min(pass % 300.0, 3.0) * 200.0);
        assert_eq!(bursts.bursts_from(0.0).len(), 4);
        assert_eq!(bursts.pace_from(0.0), 2.0);
    }

    #[test]
    fn a_sum_has_the_gains_of_its_parts() {
        let parts = [curve(|pass| 50.0 + pass), curve(|pass| pass / 10.0)];
        let sum = Curve::sum(parts.iter());
        assert_eq!((sum.start, sum.at(500.0), sum.last()), (51.0, 600.0, 1150.0));
    }
}
