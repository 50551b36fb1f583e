//! A site's floor: for each pass, the least that it holds from then to the end of the loop.
//!
//! A site is on an *excursion* while it holds more than its floor for whole passes. The *swing* is the height of the
//! highest excursion.

use super::curve::{Curve, Rise};
use crate::View;
use crate::constants::MIN_RISES;
use crate::loops::Loop;
use leakline_recording::{Amount, Point, Site};

/// So many checkpoints show what a site holds only for the moment.
const LAST_CHECKPOINTS: usize = 8;
/// A gain of up to this many swings may be only the swing itself.
const SWINGS: f64 = 2.0;
/// Such a gain counts once it has lasted as long as this many of the longest excursions.
const EXCURSIONS_TO_OUTLAST: f64 = 2.0;

/// A floor, in both measures.
#[derive(Clone, Debug, Default)]
pub struct Floor {
    pub bytes: Curve,
    pub objects: Curve,
}

impl Floor {
    /// The site's floor in a loop, unless it does not rise after the first pass and has no swing to hide a rise.
    pub fn of(view: &View, of: &Loop, site: &Site) -> Option<Floor> {
        let points = checkpoints(site, of.span);
        // Most sites give back all that they take, pass after pass.
        if points.len() < 2 && site.span().0 < of.span.0 || points.iter().all(|point| point.live == Amount::default()) {
            return None;
        }
        let hits_a_pass = of.hits_a_pass(view, site);
        let pass_of = |point: &Point| match hits_a_pass {
            Some(hits) => (point.hits as f64 / hits).ceil(),
            None => of.pass_of(view, point.time),
        };
        let passes: Vec<f64> = points.iter().map(pass_of).collect();
        let curve = |measure| curve(points, &passes, measure, of.warm_up(), of.last_pass(view));
        let floor = Floor { bytes: curve(|amount| amount.bytes), objects: curve(|amount| amount.objects) };
        (floor.main().gain() > 0.0 || floor.main().swing > 0.0).then_some(floor)
    }

    /// The site's floor through a stretch of time, by another clock than a loop's. `pass_at` ends at `passes`.
    pub fn by_clock(site: &Site, span: (u64, u64), passes: f64, pass_at: impl Fn(u64) -> f64) -> Option<Floor> {
        let points = Some(checkpoints(site, span)).filter(|points| points.len() >= 2)?;
        let at: Vec<f64> = points.iter().map(|point| pass_at(point.time).ceil()).collect();
        let curve = |measure| curve(points, &at, measure, 1.0, passes);
        Some(Floor { bytes: curve(|amount| amount.bytes), objects: curve(|amount| amount.objects) })
    }

    /// The floor of several sites together.
    pub fn sum<'a>(floors: impl Iterator<Item = &'a Floor> + Clone) -> Floor {
        Floor {
            bytes: Curve::sum(floors.clone().map(|floor| &floor.bytes)),
            objects: Curve::sum(floors.map(|floor| &floor.objects)),
        }
    }

    /// What the floor has reached at its end.
    pub fn held(&self) -> Amount {
        Amount { objects: self.objects.last().round() as u64, bytes: self.bytes.last().round() as u64 }
    }

    /// The curve that matters most: that of the bytes, or of the objects if they have no size.
    pub fn main(&self) -> &Curve {
        if self.bytes.last() > 0.0 { &self.bytes } else { &self.objects }
    }
}

/// The least that a site held between the checkpoints around a time. The later one counts only if it is not after
/// `until`.
pub fn level(site: &Site, time: u64, until: u64) -> Amount {
    let after = site.points.partition_point(|point| point.time <= time);
    let before = after.checked_sub(1).map(|index| site.points[index].live).unwrap_or_default();
    site.points.get(after).filter(|next| next.time <= until).map_or(before, |next| next.low.min(before))
}

/// The checkpoints from the last before a stretch of time to its end.
fn checkpoints(site: &Site, (start, end): (u64, u64)) -> &[Point] {
    let first = site.points.partition_point(|point| point.time <= start).saturating_sub(1);
    let inside = site.points.partition_point(|point| point.time <= end);
    // The checkpoint after the end counts if it is a hit. Frees alone may be tear-down.
    let goes_on =
        site.points.get(inside).is_some_and(|next| inside > first + 1 && next.hits > site.points[inside - 1].hits);
    &site.points[first..inside + usize::from(goes_on)]
}

/// The floor of some checkpoints in one measure. `passes` has the pass of each checkpoint.
fn curve(points: &[Point], passes: &[f64], measure: fn(Amount) -> u64, warm_up: f64, end: f64) -> Curve {
    let live = |index: usize| measure(points[index].live) as f64;
    let low = |index: usize| measure(points[index].low) as f64;
    let last = points.len() - 1;

    let mut floors = vec![live(last); points.len()];
    for index in (0..last).rev() {
        floors[index] = floors[index + 1].min(low(index + 1));
    }
    // The last hit is taken to hold as much for the moment as any of the checkpoints before it did.
    let ends_with_hit = last > 0 && points[last].hits > points[last - 1].hits;
    let for_the_moment = |index: usize| live(index) - low(index + 1).min(live(index));
    let momentary = (last.saturating_sub(LAST_CHECKPOINTS)..last).map(for_the_moment).fold(0.0, f64::max);
    if ends_with_hit {
        floors[last] = (live(last) - momentary).max(low(last));
    }

    let excursions = Excursions::find(passes, warm_up, |index| low(index) - floors[index - 1]);
    let levels = passes.iter().zip(&floors).map(|(&pass, &level)| Rise { pass, level });
    let mut curve = Curve { swing: excursions.swing, ..Curve::new(levels, warm_up, end) };
    // In the last pass, what is held for the moment is only a guess. A curve with many rises can do without it.
    if ends_with_hit && momentary > 0.0 && passes[last] >= end - 1.0 && curve.rises.len() > 2 * LAST_CHECKPOINTS {
        curve.rises.retain(|rise| rise.pass < passes[last]);
    }
    // Nor does it need the part of a pass that follows the clock's last tick.
    if curve.rises.len() > MIN_RISES {
        curve.rises.retain(|rise| rise.pass <= end);
    }
    excursions.discount(&mut curve);
    curve
}

/// How far a site strays from its floor, and for how long.
struct Excursions {
    swing: f64,
    /// The most passes from leaving the floor to being back.
    longest: f64,
}

impl Excursions {
    /// `height` says how far above its floor the site stayed up to the checkpoint with an index, from 1 on.
    fn find(passes: &[f64], warm_up: f64, height: impl Fn(usize) -> f64) -> Excursions {
        let mut found = Excursions { swing: 0.0, longest: 0.0 };
        let mut left_at = None;
        for index in 1..passes.len() {
            let above = height(index);
            if above > 0.0 && passes[index] > warm_up {
                found.swing = found.swing.max(above);
                left_at.get_or_insert(passes[index.saturating_sub(2)]);
            } else if let Some(pass) = left_at.take() {
                found.longest = found.longest.max(passes[index] - pass);
            }
        }
        if let Some(pass) = left_at {
            found.longest = found.longest.max(passes[passes.len() - 1] - pass);
        }
        found
    }

    /// Takes away the rises of a floor that may be no more than an excursion.
    fn discount(&self, curve: &mut Curve) {
        let doubtful_gain = SWINGS * self.swing;
        // What came last may be one more excursion, which had no time to end.
        let shown = curve.end - self.longest;
        if self.swing > 0.0 && curve.last() - curve.at(shown) <= doubtful_gain {
            curve.rises.retain(|rise| rise.pass <= shown);
            // But a swing hides growth only for as long as the pace takes to outgrow it.
            let hidden = doubtful_gain / curve.pace_from(0.0).max(f64::MIN_POSITIVE);
            curve.end = f64::max(shown, curve.end - hidden).max(1.0);
        }
        let length = curve.rises.first().map_or(0.0, |first| curve.end - first.pass);
        if curve.gain() <= doubtful_gain && length < EXCURSIONS_TO_OUTLAST * self.longest {
            curve.rises.drain(..curve.rises.len().saturating_sub(1));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The floor of a site that holds so many objects in each of 100 passes.
    fn floor(held: impl Fn(u64) -> u64) -> Curve {
        let amount = |objects| Amount { objects, bytes: 0 };
        let point = |pass: u64| {
            let low = held(pass).min(held(pass.saturating_sub(1)));
            Point { time: pass, hits: pass + 1, live: amount(held(pass)), low: amount(low) }
        };
        let points: Vec<Point> = (0..100).map(point).collect();
        curve(&points, &Vec::from_iter((0..100).map(f64::from)), |amount| amount.objects, 1.0, 99.0)
    }

    #[test]
    fn an_unfinished_batch_is_no_growth() {
        assert_eq!(floor(|pass| pass % 35).gain(), 0.0);
    }

    #[test]
    fn a_full_cache_that_wavers_is_known_to_the_end() {
        let curve = floor(|pass| if pass < 30 { 100 * pass } else { 3000 - pass });
        assert!(curve.end > 95.0 && curve.rises.last().is_some_and(|last| last.pass <= 30.0), "{curve:?}");
    }

    #[test]
    fn what_each_batch_leaves_behind_is_growth() {
        let curve = floor(|pass| pass % 10 * 10 + pass / 10);
        assert_eq!((curve.gain(), curve.pace_from(0.0)), (8.0, 0.1));
    }
}
