//! A site's history, in bounded room however long the run.
//!
//! A *hit* is an event that makes something at the site. Every so many hits or frees, the series keeps a *checkpoint*:
//! what the site holds then, and its *floor*, the least that it has held since the checkpoint before. When there are too
//! many checkpoints, every other one is dropped.

use leakline_recording::{Amount, Point, Site};

/// At this many checkpoints, every other one is dropped and later ones come half as often.
const MAX_POINTS: usize = 96;
/// The same for a brief series, for as long as it keeps nothing: more would only say so again and again.
const BRIEF_POINTS: usize = 15;
/// A floor that has risen this often is more than a block that lasts from one hit to the next.
const RISES_OF_GROWTH: u32 = 3;
/// A loop's first passes are the least regular, so the first checkpoints are never dropped.
const KEPT_FIRST: usize = 4;

/// What a site holds, and has held.
#[derive(Clone, Default)]
pub struct Series {
    /// The state after the last change.
    now: Point,
    /// The state after the last hit.
    last_hit: Point,
    peak: Amount,
    /// How many runs of hits it has had. A hit after a free starts a new one.
    bursts: u64,
    /// The hits since the last checkpoint.
    hits_since: u64,
    /// The frees since then.
    frees_since: u64,
    /// One less than the number of hits from one checkpoint to the next.
    hits_to_skip: u64,
    points: Vec<Point>,
    /// The most bytes that it has held all the way from one checkpoint to the next.
    highest_floor: u64,
    /// How often that floor has risen.
    rises: u32,
    /// The time at which it last did.
    last_rise: u64,
    is_brief: bool,
}

impl Series {
    /// A series that takes less room unless it grows. Among very many sites there are plenty of clocks, and room
    /// matters more than each one's precision.
    pub fn brief() -> Series {
        Series { is_brief: true, ..Series::default() }
    }

    /// The state after the last hit.
    pub fn last_hit(&self) -> Point {
        self.last_hit
    }

    /// The time of the first hit.
    pub fn began(&self) -> u64 {
        self.points.first().map_or(0, |first| first.time)
    }

    /// The most that it has held.
    pub fn peak(&self) -> Amount {
        self.peak
    }

    /// If it has kept more and more: at how many checkpoints, and until what time.
    pub fn growth(&self) -> Option<(u32, u64)> {
        (self.rises >= RISES_OF_GROWTH).then_some((self.rises, self.last_rise))
    }

    /// Whether it holds something, or has kept more and more for a while.
    pub fn has_kept(&self) -> bool {
        self.now.live.objects > 0 || self.growth().is_some()
    }

    /// Its checkpoints, its last hit and its state now, in order.
    pub fn history(&self) -> impl Iterator<Item = Point> {
        let is_unlisted = |point: &Point| self.points.last().is_none_or(|last| point.time > last.time);
        let now = Some(self.now).filter(|now| now.time > self.last_hit.time);
        self.points.iter().copied().chain([Some(self.last_hit), now].into_iter().flatten().filter(is_unlisted))
    }

    /// What it holds now.
    pub fn live(&self) -> Amount {
        self.now.live
    }

    /// How often it has been hit.
    pub fn hits(&self) -> u64 {
        self.now.hits
    }

    /// At how many checkpoints its floor was higher than ever before.
    pub fn rises(&self) -> u32 {
        self.rises
    }

    /// Whether it held more bytes at each of its first checkpoints than at the one before.
    pub fn rose_from_the_start(&self) -> bool {
        let first = &self.points[..self.points.len().min(KEPT_FIRST)];
        first.windows(2).all(|pair| pair[0].live.bytes < pair[1].live.bytes)
    }

    /// Counts a hit that makes `amount`.
    #[inline(always)]
    pub fn add(&mut self, time: u64, amount: Amount) {
        self.bursts += u64::from(self.now.time != self.last_hit.time || self.now.hits == 0);
        let now = Point { time, hits: self.now.hits + 1, live: self.now.live + amount, low: self.now.low };
        (self.now.time, self.now.hits, self.now.live) = (now.time, now.hits, now.live);
        self.last_hit = now;
        self.peak = self.peak.max(now.live);
        self.hits_since += 1;
        if self.hits_since > self.hits_to_skip {
            self.checkpoint();
        }
    }

    /// Makes the latest change larger, as if it had made `more` too.
    pub fn enlarge(&mut self, more: Amount) {
        let time = self.now.time;
        let states = [&mut self.now, &mut self.last_hit].into_iter().chain(self.points.last_mut());
        states.filter(|state| state.time == time).for_each(|state| state.live = state.live + more);
        self.peak = self.peak.max(self.now.live);
    }

    /// Counts a free of `amount`.
    #[inline(always)]
    pub fn remove(&mut self, time: u64, amount: Amount) {
        let live = self.now.live - amount;
        (self.now.time, self.now.live, self.now.low) = (time, live, self.now.low.min(live));
        self.frees_since += 1;
        if self.frees_since > 2 * self.hits_to_skip + 2 {
            self.checkpoint();
        }
    }

    /// Counts a hit that turns `old` into `new` with no dip between, as realloc does.
    pub fn replace(&mut self, time: u64, old: Amount, new: Amount) {
        self.now.live = self.now.live - old;
        self.now.low = self.now.low.min(self.now.live + new);
        self.add(time, new);
    }

    #[inline(never)]
    fn checkpoint(&mut self) {
        if self.now.low.bytes > self.highest_floor {
            (self.highest_floor, self.last_rise) = (self.now.low.bytes, self.now.time);
            self.rises = self.rises.saturating_add(1);
        }
        // The last hit ends the loop, and the frees after it may be tear-down: the two must not share a checkpoint.
        if self.hits_since > 0 && self.last_hit.time != self.now.time {
            self.points.push(self.last_hit);
            self.now.low = self.now.live;
        }
        self.points.push(self.now);
        (self.now.low, self.hits_since, self.frees_since) = (self.now.live, 0, 0);
        let most = if self.is_brief && self.growth().is_none() { BRIEF_POINTS } else { MAX_POINTS };
        if self.points.len() >= most {
            self.thin();
        }
    }

    /// Drops every other checkpoint. The next one that is kept takes over the floor of each.
    fn thin(&mut self) {
        let (last, last_hit) = (self.points.len() - 1, self.last_hit.time);
        let (mut index, mut dropped_low) = (0, None);
        self.points.retain_mut(|point| {
            if let Some(low) = dropped_low.take() {
                point.low = point.low.min(low);
            }
            let keep = index < KEPT_FIRST || index % 2 == 1 || index == last || point.time == last_hit;
            dropped_low = (!keep).then_some(point.low);
            index += 1;
            keep
        });
        self.hits_to_skip = self.hits_to_skip * 2 + 1;
    }

    /// Fills in a site's history.
    pub fn into_site(mut self, site: Site) -> Site {
        if self.hits_since + self.frees_since > 0 {
            self.checkpoint();
        }
        Site { points: self.points, peak: self.peak, bursts: self.bursts, ..site }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use leakline_recording::Resource;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), cases: 64, ..Default::default() })]

        #[test]
        fn checkpoints_are_bounded_and_true(runs in prop::collection::vec((any::<bool>(), 1usize..200), 1..80)) {
            let (mut series, mut history, mut last_hit) = (Series::default(), vec![0u64], 0);
            for adds in [true].into_iter().chain(runs.into_iter().flat_map(|(adds, count)| vec![adds; count])) {
                let (time, live) = (history.len() as u64, *history.last().unwrap());
                if adds {
                    series.add(time, Amount::one(8));
                    history.push(live + 1);
                    last_hit = time;
                } else if live > 0 {
                    series.remove(time, Amount::one(8));
                    history.push(live - 1);
                }
            }
            let site = series.into_site(Site::new(Resource::Heap, vec![]));
            prop_assert!(site.points.len() <= MAX_POINTS);
            prop_assert_eq!(site.span(), (1, last_hit));
            prop_assert_eq!(site.left().objects, *history.last().unwrap());
            prop_assert_eq!(site.peak.objects, *history.iter().max().unwrap());
            let mut before = 0;
            for point in &site.points {
                let now = point.time as usize;
                prop_assert_eq!(point.live.objects, history[now]);
                prop_assert_eq!(point.low.objects, *history[before..=now].iter().min().unwrap());
                before = now;
            }
        }
    }
}
