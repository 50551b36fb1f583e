//! A working set that swings widely hides the floor under it. Ages show through: a leak has survivors from every part
//! of the loop, and about as many from each, where a working set has only young ones.
//!
//! A *cohort* is the objects from so many hits in a row.

use super::curve::{Curve, Rise};
use super::fit::Fit;
use super::floor::Floor;
use super::trend::{Proof, Trend};
use super::{Evidence, Growth, judge};
use crate::View;
use crate::constants::CACHE_DECAY;
use crate::loops::Loop;
use crate::loops::clock::time_of;
use leakline_recording::{Ages, Amount, Site};

/// Of the survivors at a site's last hit, those from this last part of its time in the loop may be its working set.
const YOUNG: f64 = 0.25;
/// The collector keeps no more cohorts than this, so a recording that says otherwise is not believed.
const MAX_COHORTS: u64 = 64;
/// Survivors are spread about evenly if the pace of their births decays by less than this, either way.
const ROUGHLY_EVEN: f64 = CACHE_DECAY / 2.0;
/// It takes less than this to prove a leak by them.
const CLEARLY_EVEN: f64 = CACHE_DECAY / 4.0;

/// What a site's survivors show, if there are about as many from every part of the loop: a leak if they are enough to
/// prove that, and otherwise that nothing has stopped.
pub fn judge_by_age(view: &View, of: &Loop, site: &Site, proof: Proof) -> Option<Growth> {
    let floors = by_pass_of_birth(view, of, site).into_iter().rev();
    floors.filter_map(|floor| judge_survivors(floor, proof)).max_by_key(|growth| growth.trend)
}

fn judge_survivors(floor: Floor, proof: Proof) -> Option<Growth> {
    let rises = &floor.objects.rises;
    let fit = Fit::new(rises).filter(|fit| rises.len() >= proof.rises && fit.decay.abs() < ROUGHLY_EVEN)?;
    let is_shown_even = fit.decay.abs() < CLEARLY_EVEN && fit.chance_with(CACHE_DECAY) < proof.chance;
    let is_widespread = rises[rises.len() - 1].pass - rises[0].pass >= floor.objects.end / 2.0;
    let growth = judge(floor, proof);
    let trend = if is_shown_even && growth.leaks() {
        Trend::Steady
    } else if is_widespread {
        Trend::Unsure
    } else {
        return None;
    };
    Some(Growth { trend, evidence: Evidence::Ages, ..growth })
}

/// The survivors of the site's tear-down, and the old ones of its last hit. Each counts only if it has every cohort.
fn by_pass_of_birth(view: &View, of: &Loop, site: &Site) -> Vec<Floor> {
    let Some(ages) = &site.ages else { return Vec::new() };
    let end = of.last_pass(view);
    let cohorts = cohort_count(site, ages).min(MAX_COHORTS);
    let hits_by = |cohort: u64| cohort.saturating_add(1).saturating_mul(ages.cohort_hits).min(site.hits()) as f64;
    let by_loops_clock = |cohort: u64| of.pass_of(view, time_of(site, hits_by(cohort)));
    // A stage of a pipeline is ahead of the loop's clock by as much as its queue holds, so it counts its own passes.
    let (first, last) = site.span();
    let first_pass = of.pass_at(view, first);
    let own_clock = of.multiple(site).filter(|_| of.pass_at(view, last) - first_pass >= end / 2.0);
    let by_best_clock = |cohort: u64| match own_clock {
        Some(hits_a_pass) => (hits_by(cohort) / hits_a_pass).min(end),
        None => by_loops_clock(cohort),
    };
    let after_tear_down = ages.left.as_deref().and_then(|left| floor_of_births(of, left, cohorts, end, by_best_clock));
    let young_from = end - YOUNG * (end - first_pass);
    let at_last_hit = floor_of_births(of, &ages.survivors, cohorts, young_from, by_loops_clock);
    after_tear_down.into_iter().chain(at_last_hit).collect()
}

/// How many of the survivors had been born by each pass up to `end`. Nothing unless each of the `cohorts` until then has
/// some. `born_by` gives the pass in which a cohort was complete.
fn floor_of_births(
    of: &Loop,
    survivors: &[(u64, Amount)],
    cohorts: u64,
    end: f64,
    born_by: impl Fn(u64) -> f64,
) -> Option<Floor> {
    let births = survivors.iter().map(|&(cohort, amount)| (born_by(cohort), amount));
    let births: Vec<(f64, Amount)> = births.filter(|&(pass, _)| pass <= end).collect();
    if births.len() != (0..cohorts).filter(|&cohort| born_by(cohort) <= end).count() {
        return None;
    }
    let curve = |measure: fn(Amount) -> u64| {
        let mut level = 0.0;
        let mut levels = Vec::new();
        for &(pass, amount) in &births {
            level += measure(amount) as f64;
            levels.push(Rise { pass, level });
        }
        Curve::new(levels, of.warm_up(), end)
    };
    Some(Floor { bytes: curve(|amount| amount.bytes), objects: curve(|amount| amount.objects) })
}

/// Whether something was left of every cohort at the site's last hit.
pub fn are_of_every_age(site: &Site) -> bool {
    site.ages.as_ref().is_some_and(|ages| ages.survivors.len() as u64 == cohort_count(site, ages))
}

/// How many cohorts a site's hits fill, the last of them perhaps in part.
fn cohort_count(site: &Site, ages: &Ages) -> u64 {
    site.hits().div_ceil(ages.cohort_hits.max(1))
}
