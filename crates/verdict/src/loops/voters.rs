//! Chooses the clocks of a stretch that may say how many passes it has: those that tick evenly through all of it. One that
//! starts late or stops early, as a cache's does when it is full, would count too few.

use super::clock::{hits_at, hits_within, time_of, unevenness};
use super::collections;
use super::stretch::Clock;
use crate::View;
use crate::constants::SLIGHT;
use leakline_recording::{Site, SiteId};
use rustc_hash::FxHashMap;

/// The parts of a stretch that a clock may miss and still be its reference, the strictest first.
const MISSED_PARTS: [f64; 3] = [0.02, 0.1, 0.25];
/// Hits at random times, or in pairs, have an [`unevenness`] of 2. Passes of unequal length have less.
const MOST_UNEVENNESS: f64 = 1.7;
/// A clock with few hits and more unevenness than this may be a rare branch, and needs another line that keeps step.
const DOUBTFUL_UNEVENNESS: f64 = 1.1;
/// So many other lines are tried as such a witness.
const MOST_WITNESSES: usize = 8;
/// Up to this many hits, a site has a checkpoint for nearly each.
const FEW_HITS: u64 = 48;
/// A clock that runs throughout still misses up to this many ticks of the coarser clock, at both ends together.
const TICKS_MISSED_ANYWAY: f64 = 2.5;

/// The voters among some clocks, the busiest of which is the first.
pub fn choose(view: &View, clocks: &[Clock]) -> Vec<SiteId> {
    let clocks = collections::without_their_counters(view, clocks);
    let reference = reference(view, &clocks);
    let (site, span) = (view.site(reference), view.span(reference));
    let whole = clocks.iter().map(|clock| clock.id).filter(|&id| missed(view, id, site, span) <= MISSED_PARTS[0]);
    let is_within = |id: SiteId, most: f64| id == reference || unevenness(view.site(id), site) <= most;
    let mut even: Vec<SiteId> = whole.filter(|&id| is_within(id, MOST_UNEVENNESS)).collect();
    even.sort_by_key(|&id| view.site(id).hits());
    let is_believable = |&id: &SiteId| {
        view.site(id).hits() > FEW_HITS
            || view.site(id).estimated_hits.is_some()
            || is_within(id, DOUBTFUL_UNEVENNESS)
            || has_witness(view, id, &even)
    };
    even.iter().copied().filter(is_believable).collect()
}

/// Whether another line keeps step with a clock. `others` are in the order of their hits.
fn has_witness(view: &View, id: SiteId, others: &[SiteId]) -> bool {
    let own = view.site(id);
    let first = others.partition_point(|&other| view.site(other).hits() < own.hits());
    let alike = others[first..].iter().copied().take_while(|&other| view.site(other).hits() == own.hits());
    let elsewhere = alike.filter(|&other| view.own_stack(other) != view.own_stack(id));
    elsewhere.take(MOST_WITNESSES).any(|other| keep_step(own, view.site(other)))
}

/// The part of the hits `of` a site in a stretch that come before or after all those of the clock `by`, beyond what the
/// length of a pass explains.
fn missed(view: &View, by: SiteId, of: &Site, (start, end): (u64, u64)) -> f64 {
    let (first, last) = view.span(by);
    let all = hits_within(of, (start, end)).max(1.0);
    let covered = if first > end || last < start { 0.0 } else { hits_within(of, (first.max(start), last.min(end))) };
    1.0 - covered / all - TICKS_MISSED_ANYWAY / all.min(view.site(by).hits() as f64)
}

/// The clock that the others are held against: one with the commonest count of those that run throughout. The
/// busiest of the clocks is the first.
fn reference(view: &View, clocks: &[Clock]) -> SiteId {
    let seed = clocks[0];
    let busy = clocks.iter().filter(|clock| clock.busy_ms * 2.0 >= seed.busy_ms);
    let busy: Vec<(SiteId, f64)> =
        busy.map(|clock| (clock.id, missed(view, clock.id, view.site(seed.id), seed.core))).collect();
    let missing_at_most = |most: f64| Vec::from_iter(busy.iter().filter(|&&(_, part)| part <= most).map(|&(id, _)| id));
    let sets = MISSED_PARTS.map(missing_at_most);
    // A few clocks that run longer than all the others are shared with other work.
    let whole = sets.iter().find(|set| set.len() as f64 * SLIGHT >= sets[sets.len() - 1].len() as f64);
    let mut sites_by_count = FxHashMap::<u64, usize>::default();
    for &id in whole.into_iter().flatten() {
        *sites_by_count.entry(view.site(id).hits()).or_default() += 1;
    }
    let support = |&id: &SiteId| {
        let (hits, (first, last)) = (view.site(id).hits(), view.span(id));
        // Small counts are equal by chance.
        (hits > FEW_HITS, sites_by_count[&hits], hits, last.saturating_sub(first))
    };
    whole.into_iter().flatten().copied().max_by_key(support).unwrap_or(seed.id)
}

/// Whether two sites are hit in turns.
fn keep_step(a: &Site, b: &Site) -> bool {
    let (first, second) = if a.span().0 <= b.span().0 { (a, b) } else { (b, a) };
    let is_in_turn = |hit: u64| hits_at(first, time_of(second, hit as f64)).floor() == hit as f64;
    a.hits() == b.hits() && (1..=a.hits()).all(is_in_turn)
}
