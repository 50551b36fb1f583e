//! The one test: did a curve rise at a steady pace up to its end, from some pass on, or toward a bound?

use super::curve::{Curve, Rise, gaps_between};
use super::fit::Fit;
use crate::constants::*;

/// The growth may begin at any of so many even places.
const STARTS: u32 = 10;
/// A pace is measured over the longest part whose error is at most this, or about as small as any part's.
const GOOD_ERROR: f64 = 0.1;
/// An error of up to this many times the least is about as small.
const ERROR_FACTOR: f64 = 2.0;
/// Growth is a new beginning if its pace is this many times that before it.
const NEW_PACE_FACTOR: f64 = 2.0;
/// Gaps and gains are alike if they differ by no more than this part.
const ALIKE_SHARE: f64 = 0.15;

/// What a curve does, from the least to the most alarming.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Trend {
    /// It has stopped, or rose only once or twice.
    Stopped,
    /// It is slowing, and near its bound.
    Slowing,
    /// It is slowing, but a long way from any bound.
    Filling,
    /// It is still rising, but too seldom or too unevenly to tell more.
    Unsure,
    /// It rises about as fast late as early.
    Steady,
}

/// How much it takes to call a curve steady.
#[derive(Clone, Copy)]
pub struct Proof {
    /// The chance of a mistake that is allowed.
    pub chance: f64,
    /// The fewest rises that it must have.
    pub rises: usize,
}

impl Proof {
    /// The proof for the curve that gained the nth most, counted from 1. Among thousands of sites some look steady by
    /// chance.
    pub fn for_rank(rank: usize) -> Proof {
        Proof { chance: CHANCE / rank as f64, rises: MIN_RISES }
    }
}

/// A curve's trend, and the pass from which to measure its pace.
pub fn test(curve: &Curve, proof: Proof) -> (Trend, f64) {
    match steady_from(curve, proof) {
        Some(pass) => (Trend::Steady, pass),
        None => match short_of_steady(curve) {
            Trend::Unsure => (Trend::Unsure, 0.0),
            slower => (slower, curve.end / 2.0),
        },
    }
}

/// As [`test`], for a figure that was only looked at now and then. Two rises have no trend, but if they are huge and
/// the last look saw one of them, nothing shows that the figure has stopped.
pub fn test_looks(curve: &Curve, proof: Proof) -> (Trend, f64) {
    match curve.rises[..] {
        [_, last] if last.pass >= curve.end && curve.recurring_late_gain() >= HUGE_BYTES => (Trend::Unsure, 0.0),
        _ => test(curve, proof),
    }
}

/// The pass from which a curve is steady up to its end, if there is one.
fn steady_from(curve: &Curve, proof: Proof) -> Option<f64> {
    if curve.rises.len() < proof.rises {
        return None;
    }
    let is_slowing = Fit::new(&curve.bursts_from(0.0)).is_some_and(|whole| whole.is_slowing());
    let mut steady = Vec::new();
    for start in 0..STARTS {
        let from = curve.end * f64::from(start) / f64::from(STARTS);
        let rises = curve.bursts_from(from);
        let Some(fit) = Fit::new(&rises).filter(|_| rises.len() >= proof.rises) else { continue };
        let (first, last) = (rises[0], rises[rises.len() - 1]);
        let share = (last.pass - first.pass) / curve.end;
        // The single rises show a stop sooner than their bursts do.
        let single = &curve.rises[curve.rises.partition_point(|rise| rise.pass < from)..];
        let has_paused = is_overdue(single, curve.end) && curve.end - last.pass > LAST_MOMENT * curve.end;
        if share < MIN_SHARE_OF_LOOP || has_paused || is_overdue(&rises, curve.end) || fit.is_slowing() {
            continue;
        }
        // Any smooth curve looks straight over a short part. So a part that follows growth of its own size is held
        // to the length of the whole loop, and only a new beginning to its own length.
        let pace_before = (curve.at(from) - curve.start) / first.pass;
        let is_new = pace_before * NEW_PACE_FACTOR <= curve.pace_from(from);
        let is_tail = !is_new && (is_slowing || start > 1);
        let limit = if is_tail { TAIL_DECAY * share } else { CACHE_DECAY };
        // Each later start is one more try.
        let tries = if first == curve.rises[0] { 1 } else { 1 + start };
        if fit.chance_with(limit) * f64::from(tries) < proof.chance {
            steady.push((from, fit.error));
        }
    }
    let least_error = steady.iter().map(|&(_, error)| error).fold(f64::MAX, f64::min);
    steady.into_iter().find(|&(_, error)| error <= GOOD_ERROR.max(ERROR_FACTOR * least_error)).map(|(from, _)| from)
}

/// Whether another rise should have come by the pass `end`.
pub fn is_overdue(rises: &[Rise], end: f64) -> bool {
    let Some((last, (mean, deviation))) = rises.last().zip(gaps_between(rises)) else { return true };
    end - last.pass > OVERDUE_GAPS * mean + OVERDUE_DEVIATIONS * deviation + 1.0
}

/// The trend of a curve that has not been shown to be steady.
fn short_of_steady(curve: &Curve) -> Trend {
    let all = curve.bursts_from(0.0);
    let late = curve.bursts_from(curve.end / 2.0);
    if keeps_some_of_each_part(curve, &all) {
        return Trend::Unsure;
    }
    // A few late rises are too few to tell their own rhythm.
    let rhythm = if late.len() < MIN_RISES { &all } else { &late };
    if late.len() < 2 || all.len() < 3 || is_overdue(rhythm, curve.end) {
        return Trend::Stopped;
    }
    let tail = Fit::new(&late);
    let late_share = curve.late_gain() / curve.gain();
    // This is what the second half of a cache near its bound gains.
    let has_eased = late_share <= 1.0 / (1.0 + (NEAR_BOUND_DECAY / 2.0).exp());
    let eases_on = tail.is_none_or(|tail| tail.chance_with(NEAR_BOUND_DECAY / 2.0) > CHANCE);
    // A huge late gain is called harmless only if the late rises themselves are shown to slow.
    let is_shown = curve.late_gain() < HUGE_BYTES || tail.is_some_and(|tail| tail.is_slowing());
    if has_eased && eases_on && is_shown {
        Trend::Slowing
    } else if has_eased || Fit::new(&all).is_some_and(|whole| whole.is_slowing()) {
        Trend::Filling
    } else {
        Trend::Unsure
    }
}

/// Whether it rose by about the same in each of a few even parts of the loop, such as the epochs around its steps.
/// The first part's rise may be in the start.
fn keeps_some_of_each_part(curve: &Curve, rises: &[Rise]) -> bool {
    let [first, second, ..] = *rises else { return false };
    let (gap, gain) = (second.pass - first.pass, second.level - first.level);
    let is_about = |value: f64, usual: f64| (value - usual).abs() <= ALIKE_SHARE * usual;
    let is_alike =
        |pair: &[Rise]| is_about(pair[1].pass - pair[0].pass, gap) && is_about(pair[1].level - pair[0].level, gain);
    let has_three = rises.len() > 2 || curve.start > 0.0 && is_about(first.pass, gap);
    has_three
        && is_about(first.level - curve.start, gain)
        && rises.windows(2).all(is_alike)
        && first.pass <= OVERDUE_GAPS * gap
        && !is_overdue(rises, curve.end)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::growth::curve::tests::curve;

    fn trend(level: impl Fn(f64) -> f64) -> Trend {
        test(&curve(level), Proof::for_rank(1)).0
    }

    fn pace(level: impl Fn(f64) -> f64) -> f64 {
        let curve = curve(level);
        let (trend, from) = test(&curve, Proof::for_rank(1));
        assert_eq!(trend, Trend::Steady);
        curve.pace_from(from).round()
    }

    #[test]
    fn a_leak_is_measured_from_where_it_is_steady() {
        assert_eq!(pace(|pass| 100.0 * pass), 100.0);
        assert_eq!(pace(|pass| 100.0 * (pass - 850.0).max(0.0)), 100.0);
        assert_eq!(pace(|pass| 100.0 * pass + 900.0 * pass.min(530.0)), 100.0);
        assert_eq!(pace(|pass| 20_000.0 * ((pass + 100.0) / 200.0).floor()), 100.0);
    }

    #[test]
    fn a_cache_is_no_leak() {
        let memo = |decay: f64| move |pass: f64| 1e6 * (1.0 - (-decay * pass / 1000.0).exp());
        assert_eq!([0.4, 1.0, 4.0].map(|decay| trend(memo(decay))), [Trend::Filling, Trend::Filling, Trend::Slowing]);
        assert_eq!(trend(|pass| 100.0 * pass.min(950.0)), Trend::Stopped);
        assert_eq!(trend(|pass| 1e4 * pass.sqrt()), Trend::Filling);
        assert_eq!(trend(|pass| 1e4 * pass.powf(0.78)), Trend::Filling);
    }

    #[test]
    fn what_is_too_short_to_tell_is_not_called_stopped() {
        assert_eq!(trend(|pass| 100.0 * (pass - 950.0).max(0.0)), Trend::Unsure);
        assert_eq!(trend(|pass| 1e6 * (1.0 + (pass / 334.0).floor())), Trend::Unsure);
        assert_eq!(trend(|pass| if pass > 900.0 { 1e6 } else { 0.0 }), Trend::Stopped);
    }

    #[test]
    fn three_looks_show_no_stop_unless_the_last_saw_no_rise() {
        let of_looks = |looks: &[(f64, f64)]| {
            let levels = looks.iter().map(|&(pass, mib)| Rise { pass, level: mib * 1048576.0 });
            test_looks(&Curve::new(levels, looks[0].0, looks[looks.len() - 1].0), Proof::for_rank(1)).0
        };
        assert_eq!(of_looks(&[(10.0, 30.0), (150.0, 170.0), (420.0, 438.0)]), Trend::Unsure);
        assert_eq!(of_looks(&[(10.0, 30.0), (50.0, 170.0), (90.0, 438.0), (420.0, 438.0)]), Trend::Stopped);
    }

    #[test]
    fn more_is_asked_of_one_site_among_many() {
        let uneven = curve(|pass| (pass / 125.0 + 0.12 * (pass / 50.0).sin()).floor());
        assert_eq!([1, 100_000].map(|rank| test(&uneven, Proof::for_rank(rank)).0), [Trend::Steady, Trend::Unsure]);
    }
}
