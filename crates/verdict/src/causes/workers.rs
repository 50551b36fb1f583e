//! Threads that work side by side do not keep step. One that leaks and finishes first leaves a floor that rose and
//! stopped, though nothing reached a bound.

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
    let is_open = |shape: Shape| !matches!(shape, Shape::Explained | Shape::Garbage | Shape::Doubling | Shape::Steady);
    for (&id, growth) in rising.iter_mut().filter(|(id, growth)| is_open(growth.shape) && is_programs(view, **id)) {
        let (site, values) = (view.site(id), &growth.floor.objects.values);
        let (total, rises) =
            (growth.floor.objects.growth(), || (1..values.len()).filter(|&step| values[step] > values[step - 1]));
        let (Some(first), Some(last)) = (rises().next(), rises().next_back()) else { continue };
        let is_its_life = |&(start, end): &(u64, u64)| {
            let ends_with_it = (step_at(end) - last as f64).abs() <= 2.5 && step_at(end) + 2.5 < grid.len() as f64;
            ends_with_it && (first as f64 - step_at(start)).abs() <= 2.5 + 0.2 * (last - first) as f64
        };
        let late = values[last] - values[last - (last - first + 1).div_ceil(2)];
        // A site that only that thread hits, and that keeps everything, needs no even pace to tell.
        let never_slowed = late >= 0.3 * total
            || site.peak.objects == site.hits() && site.hits() as f64 >= 0.9 * grid.of.passes as f64;
        if total >= MIN_OBJECTS
            && growth.floor.objects.swing * 5.0 <= total
            && never_slowed
            && workers.iter().any(is_its_life)
        {
            let (passes, kept) = (grid.of.passes as f64, site.left().max(growth.floor.held()));
            (growth.shape, growth.eases) = (Shape::Steady, false);
            growth.rate = Rate { bytes: kept.bytes as f64 / passes, objects: kept.objects as f64 / passes };
        }
    }
}
