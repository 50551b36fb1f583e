//! A working set that swings widely hides the floor under it. Ages show through: a leak has survivors from every part
//! of the loop, and about as many from each, where a working set has only young ones.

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

/// What a site's survivors show, if there are about as many from every part of the loop: a leak if they are enough to
/// prove that, and otherwise that nothing has stopped.
pub fn judge_by_age(view: &View, of: &Loop, site: &Site, proof: Proof) -> Option<Growth> {
    let judge_one = |floor: Floor| {
        let rises = &floor.objects.rises;
        let fit = Fit::new(rises).filter(|fit| rises.len() >= proof.rises && fit.decay.abs() < CACHE_DECAY / 2.0)?;
        let is_shown_even = fit.decay.abs() < CACHE_DECAY / 4.0 && fit.chance_with(CACHE_DECAY) < proof.chance;
        let is_widespread = rises[rises.len() - 1].pass - rises[0].pass >= floor.objects.end / 2.0;
        let growth = judge(floor, proof);
        let trend =
            if is_shown_even && growth.leaks() { Trend::Steady } else { is_widespread.then_some(Trend::Unsure)? };
        Some(Growth { trend, evidence: Evidence::Ages, ..growth })
    };
    by_pass_of_birth(view, of, site).into_iter().rev().filter_map(judge_one).max_by_key(|growth| growth.trend)
}

/// The survivors of the site's tear-down, and the old ones of its last hit. Each counts only if it has every cohort.
fn by_pass_of_birth(view: &View, of: &Loop, site: &Site) -> Vec<Floor> {
    let Some(ages) = &site.ages else { return Vec::new() };
    let end = of.last_pass(view);
    let cohorts = cohort_count(site, ages).min(64);
    let floor = |survivors: &[(u64, Amount)], end: f64, hits_a_pass: Option<f64>| {
        let born_by = |cohort: u64| {
            let hits = cohort.saturating_add(1).saturating_mul(ages.cohort_hits).min(site.hits()) as f64;
            hits_a_pass.map_or_else(|| of.pass_of(view, time_of(site, hits)), |each| (hits / each).min(end))
        };
        let old = survivors.iter().filter(|&&(cohort, _)| born_by(cohort) <= end);
        let curve = |measure: fn(Amount) -> u64| {
            let levels = old.clone().scan(0.0, |level, &(cohort, amount)| {
                *level += measure(amount) as f64;
                Some(Rise { pass: born_by(cohort), level: *level })
            });
            Curve::new(levels, of.warm_up(), end)
        };
        let has_all = old.clone().count() == (0..cohorts).filter(|&cohort| born_by(cohort) <= end).count();
        has_all.then(|| Floor { bytes: curve(|amount| amount.bytes), objects: curve(|amount| amount.objects) })
    };
    // A stage of a pipeline is ahead of the loop's clock by as much as its queue holds, so it counts its own passes.
    let (first, last) = site.span();
    let first_pass = of.pass_at(view, first);
    let own_clock = of.multiple(site).filter(|_| of.pass_at(view, last) - first_pass >= end / 2.0);
    let after_tear_down = ages.left.as_deref().and_then(|left| floor(left, end, own_clock));
    let young_from = end - YOUNG * (end - first_pass);
    after_tear_down.into_iter().chain(floor(&ages.survivors, young_from, None)).collect()
}

/// Whether something was left of every cohort at the site's last hit.
pub fn are_of_every_age(site: &Site) -> bool {
    site.ages.as_ref().is_some_and(|ages| ages.survivors.len() as u64 == cohort_count(site, ages))
}

/// How many cohorts a site's hits fill, the last of them perhaps in part.
fn cohort_count(site: &Site, ages: &Ages) -> u64 {
    site.hits().div_ceil(ages.cohort_hits.max(1))
}
