//! Threads that work side by side do not keep step. One that leaks and finishes first leaves a floor that rose and
//! stopped, though nothing reached a bound, and its slope is not its rate.

use super::{Rising, is_programs};
use crate::growth::{Grid, Shape};
use crate::{Rate, View};

/// With more threads, one of them ends at any time by chance.
const MAX_WORKERS: usize = 33;
const MIN_OBJECTS: f64 = 24.0;

pub fn convict(view: &View, grid: &Grid, rising: &mut Rising) {
    let workers = &view.process.workers;
    if !(1..=MAX_WORKERS).contains(&workers.len()) {
        return;
    }
    let step_at = |time: u64| grid.of.pass_at(view, time) / grid.stride;
    // A thread that works all through the loop has the loop's own clock, and the usual tests have had their say.
    let is_apart = |quarters: &&[u64; 5]| {
        (0..)
            .zip(**quarters)
            .any(|(quarter, time)| (step_at(time) / grid.len() as f64 - f64::from(quarter) / 4.0).abs() > 0.08)
    };
    let is_open = |shape: Shape| !matches!(shape, Shape::Explained | Shape::Garbage | Shape::Doubling);
    for (&id, growth) in rising.iter_mut().filter(|(id, growth)| is_open(growth.shape) && is_programs(view, **id)) {
        let (site, curve) = (view.site(id), &growth.floor.objects);
        let (total, end) = (curve.growth(), curve.values.len().saturating_sub(1));
        let floor_at = |time: u64| {
            let step = step_at(time).min(end as f64);
            let (before, after) = (curve.values[step as usize], curve.values[end.min(step as usize + 1)]);
            before + step.fract() * (after - before)
        };
        // It is steady by the thread's own clock, and that thread's life has nearly all of it.
        let is_its_doing = |quarters: &[u64; 5]| {
            let floors = quarters.map(floor_at);
            let is_steady = floors.windows(2).all(|pair| pair[1] - pair[0] >= 0.14 * total);
            is_steady && floors[4] - floors[2] >= 0.4 * total && floors[4] - floors[0] >= 0.85 * total
        };
        if total >= MIN_OBJECTS && curve.swing * 5.0 <= total && workers.iter().filter(is_apart).any(is_its_doing) {
            let (passes, kept) = (grid.of.passes as f64, site.left().max(growth.floor.held()));
            (growth.shape, growth.eases) = (Shape::Steady, false);
            growth.rate = Rate { bytes: kept.bytes as f64 / passes, objects: kept.objects as f64 / passes };
        }
    }
}
