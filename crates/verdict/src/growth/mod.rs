//! What each site's objects did in one loop.
//!
//! The evidence is made into a [`Curve`]: a site's [`floor`], its [`survivors`] by age, the contents of a
//! [`container`], or its resident [`pages`]. The same test, in [`trend`], is put to each.

mod container;
mod curve;
mod fit;
mod floor;
mod handles;
mod pages;
mod rare;
mod survivors;
mod trend;

pub use curve::{Curve, Rise, lower_to_floor};
pub use floor::{Floor, level};
pub use survivors::are_of_every_age;
pub use trend::{Proof, Trend, test, test_looks};

use crate::constants::{LARGE_BYTES, LONGEST_PAUSE_GAPS, MIN_LOST_OBJECTS, SLIGHT};
use crate::loops::Loop;
use crate::{Rate, View};
use leakline_recording::{Site, SiteId};
use std::collections::BTreeMap;

/// A site reuses its room if it has made this many objects for each that it held at its peak.
const TURNOVER: u64 = 2;
/// A container has at most this many blocks for each enlargement, and gains at most as many in the loop's second half.
const CONTAINER_BLOCKS: f64 = 2.0;

/// The sites that gained something in one loop.
pub type Rising = BTreeMap<SiteId, Growth>;

/// What one site gained in one loop, and what the test made of that.
#[derive(Clone, Debug)]
pub struct Growth {
    pub floor: Floor,
    pub trend: Trend,
    /// What it gains in each pass. That is nothing if it has stopped.
    pub rate: Rate,
    pub evidence: Evidence,
}

/// What a trend is the trend of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Evidence {
    /// The least that the site held.
    Floor,
    /// The same, which rose steadily for as long as a thread lived that may only have loaded data or warmed a cache.
    Loading,
    /// Its survivors, by age.
    Ages,
    /// The contents of a block that is enlarged whenever it is full.
    Container,
    /// The resident pages of its blocks or mappings.
    Pages,
    /// Objects that the interpreter had only not freed yet.
    Garbage,
    /// Something other than a leak explains its growth.
    Explained,
}

impl Growth {
    pub fn leaks(&self) -> bool {
        self.trend == Trend::Steady
    }

    /// The same growth, with something other than a leak behind it.
    pub fn explained_as(self, evidence: Evidence) -> Growth {
        Growth { trend: Trend::Stopped, rate: Rate::default(), evidence, ..self }
    }

    /// What it gained in the second half of the loop. A container is filled between its enlargements too.
    pub fn late_bytes(&self) -> f64 {
        let bytes = &self.floor.bytes;
        if self.evidence == Evidence::Container {
            self.rate.bytes * bytes.end / 2.0
        } else {
            bytes.recurring_late_gain()
        }
    }
}

/// Judges every site that gained something in a loop.
pub fn in_loop(view: &View, of: &Loop) -> Rising {
    let active = view.sites().filter(|&(id, site)| !site.ignored && view.is_active(id, of.span));
    let mut floors: Vec<(SiteId, Floor)> =
        active.filter_map(|(id, site)| Some((id, Floor::of(view, of, site)?))).collect();
    // Device objects are few, and each matters, so they come first.
    floors.sort_by_key(|(id, floor)| (view.site(*id).resource.is_host_memory(), -(floor.bytes.gain() as i64)));

    let mut rising = Rising::new();
    for (rank, (id, floor)) in (1..).zip(floors) {
        let site = view.site(id);
        let growth = judge_site(view, of, site, floor, of.proof(rank));
        if growth.floor.main().gain() > 0.0 {
            rising.insert(id, if is_lost(site, &growth) { leak_of_lost_objects(of, site, growth) } else { growth });
        }
    }
    rising.extend(pages::in_loop(view, of, &rising));
    rising
}

/// Judges a site by its floor, and where that can hide a leak, by other evidence too.
fn judge_site(view: &View, of: &Loop, site: &Site, floor: Floor, proof: Proof) -> Growth {
    let mut growth = judge(floor, proof);
    // A table whose entries are replaced one by one is a working set too, though it has no swing.
    let has_working_set = growth.floor.main().swing > 0.0 || site.hits() / TURNOVER >= site.peak.objects;
    if !growth.leaks()
        && has_working_set
        && let Some(by_age) = survivors::judge_by_age(view, of, site, proof)
        && (by_age.leaks() || growth.trend < Trend::Filling)
    {
        growth = by_age;
    }
    let seems_bounded = growth.trend < Trend::Filling && !site.resource.is_host_memory();
    if seems_bounded && rare::may_come_at_random(&growth.floor.objects) {
        growth.trend = Trend::Unsure;
    }
    growth
}

/// Puts the test to a floor.
pub fn judge(floor: Floor, proof: Proof) -> Growth {
    // A few large objects can look like enlargements among many small ones.
    let has_few_blocks = floor.objects.gain() <= CONTAINER_BLOCKS * floor.bytes.rises.len() as f64
        && floor.objects.late_gain() <= CONTAINER_BLOCKS;
    if has_few_blocks && let Some((trend, bytes)) = container::test(&floor.bytes, proof) {
        return Growth { floor, trend, rate: Rate { bytes, objects: 0.0 }, evidence: Evidence::Container };
    }
    let (by_bytes, bytes_from) = test(&floor.bytes, proof);
    let (by_count, count_from) = test(&floor.objects, proof);
    // Counts are steadier than sizes, but a fixed number of blocks can grow too.
    let has_no_size = floor.bytes.last() == 0.0;
    let count_is_steady = by_count == Trend::Steady;
    // Where the count slows, sizes that vary can hide that from the test of the bytes.
    let count_slows = by_bytes < Trend::Steady && matches!(by_count, Trend::Slowing | Trend::Filling);
    let goes_by_count = has_no_size || by_bytes > Trend::Stopped && (count_is_steady || count_slows);
    let (trend, from) = if goes_by_count { (by_count, count_from) } else { (by_bytes, bytes_from) };
    let pace = |curve: &Curve| if trend == Trend::Stopped { 0.0 } else { curve.pace_from(from) };
    let rate = Rate { bytes: pace(&floor.bytes), objects: pace(&floor.objects) };
    Growth { floor, trend, rate, evidence: Evidence::Floor }
}

/// Whether a site still gains objects late in the loop, so that it may be a leak if nothing points to them.
pub fn recurs_late(growth: &Growth) -> bool {
    let objects = &growth.floor.objects;
    let goes_on = growth.trend > Trend::Stopped || objects.swing > 0.0 || may_only_pause(&growth.floor);
    objects.gain() >= MIN_LOST_OBJECTS as f64 - 1.0 && goes_on
}

/// Whether a floor that seems to have stopped may only pause. Large losses at random times can pause for longer than
/// the test would wait for.
fn may_only_pause(Floor { objects, bytes }: &Floor) -> bool {
    let [first, .., last] = objects.rises[..] else { return false };
    let usual_gap = (last.pass - first.pass) / (last.level - first.level);
    bytes.gain() >= LARGE_BYTES && objects.end - last.pass <= LONGEST_PAUSE_GAPS * usual_gap
}

/// Whether a site keeps losing every pointer to its objects.
pub fn is_lost(site: &Site, growth: &Growth) -> bool {
    let lost = site.unreferenced.map_or(0, |lost| lost.objects);
    let objects = &growth.floor.objects;
    // Among very many objects, a few seem lost because their pointers are encoded.
    let is_more_than_chance = lost >= MIN_LOST_OBJECTS && lost as f64 * SLIGHT * SLIGHT >= objects.gain();
    // A cache that a local variable held loses all its entries at once, when `main` returns. So it takes either
    // others that were held at the site's last hit, as a queue's are, or a curve that is not a cache's.
    let at_last_hit = site.point_at(site.span().1).map_or(0, |point| point.live.objects);
    let are_others_held = (at_last_hit.saturating_sub(lost) as f64) * SLIGHT >= lost as f64;
    let is_like_a_cache = match growth.trend {
        Trend::Stopped => !may_only_pause(&growth.floor),
        Trend::Slowing | Trend::Filling => true,
        Trend::Unsure | Trend::Steady => false,
    };
    is_more_than_chance && lost as f64 > objects.start && recurs_late(growth) && (are_others_held || !is_like_a_cache)
}

/// Makes a leak of a site that loses its objects, in whatever rhythm it does.
fn leak_of_lost_objects(of: &Loop, site: &Site, growth: Growth) -> Growth {
    if growth.leaks() {
        return growth;
    }
    let (found, passes) = (site.unreferenced.unwrap_or_default(), of.passes as f64);
    // A stale word on a stack often still points to the latest one.
    let lost = if site.left().objects.saturating_sub(1) <= found.objects { site.left().max(found) } else { found };
    let rate = Rate { bytes: lost.bytes as f64 / passes, objects: lost.objects as f64 / passes };
    Growth { trend: Trend::Steady, rate, ..growth }
}

#[cfg(test)]
mod tests {
    use super::*;
    use leakline_recording::{Amount, Point, Resource};

    /// Whether a site that filled quickly and then slowed is losing its objects, if nothing points to the 200 that it
    /// left, and it had so many at its last hit.
    fn is_losing(at_last_hit: u64) -> bool {
        let blocks = |objects| Amount { objects, bytes: objects };
        let point = |time, live| Point { time, hits: 9000, live: blocks(live), low: blocks(live) };
        let points = vec![point(1, at_last_hit), point(2, 200)];
        let site = Site { points, unreferenced: Some(blocks(200)), ..Site::new(Resource::Heap, Vec::new()) };
        let objects = curve::tests::curve(|pass| at_last_hit as f64 * (1.0 - (-pass / 200.0).exp()));
        let growth = judge(Floor { bytes: objects.clone(), objects }, Proof::for_rank(1));
        assert_eq!(growth.trend, Trend::Slowing);
        is_lost(&site, &growth)
    }

    #[test]
    fn what_a_drained_queue_leaves_is_lost_and_a_whole_cache_is_not() {
        assert_eq!([2200, 200].map(is_losing), [true, false]);
    }
}
