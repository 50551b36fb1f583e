//! Makes the recording of a program that does what a test says, with the collector's own series and ages.

use leakline_collector::{Ages, Birth, Series};
use leakline_recording::{Amount, Frame, Module, Process, Recording, Resource, Site};
use std::collections::{BTreeMap, VecDeque};

/// What one function does in each pass.
#[derive(Clone, Copy, Debug)]
pub enum Habit {
    /// Allocates up to this many blocks and frees them.
    Scratch(u64),
    /// Keeps the last so many blocks.
    Ring(u64),
    /// Keeps a block from each pass, and frees them all every so many.
    Batch(u64),
    /// Keeps a block for each of so many keys, drawn at random.
    Memo(u64),
    /// Keeps a block from each of the first so many passes.
    WarmUp(u64),
    /// Holds between none and so many blocks, at random.
    Wander(u64),
    /// One block, enlarged to the largest of random sizes.
    HighWater,
    /// Loses a block every so many passes.
    Leak(u64),
    /// Loses a block with a chance of one in so many.
    RandomLeak(u64),
    /// Loses a block in every pass from this one on.
    LateLeak(u64),
    /// Loses one of the blocks that it allocates in each pass, and frees the rest.
    LeakAmongScratch(u64),
    /// Appends to one block, which it doubles when full.
    Doubling,
}

/// One function's allocations.
#[derive(Default)]
struct Track {
    series: Series,
    ages: Ages,
    /// The size and birth of the blocks that it can still free, oldest first.
    blocks: VecDeque<(u64, Birth)>,
}

#[derive(Default)]
pub struct History {
    time: u64,
    random: u64,
    sites: BTreeMap<String, Track>,
}

impl History {
    pub fn new(seed: u64) -> History {
        History { random: seed, ..History::default() }
    }

    pub fn below(&mut self, bound: u64) -> u64 {
        self.random = self.random.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.random >> 33) % bound
    }

    fn held(&self, name: &str) -> u64 {
        self.sites.get(name).map_or(0, |track| track.blocks.len() as u64)
    }

    pub fn allocate(&mut self, name: &str, count: u64, bytes: u64) {
        for _ in 0..count {
            let Track { series, ages, blocks } = self.sites.entry(name.into()).or_default();
            self.time += 1;
            blocks.push_back((bytes, ages.add(series.hits(), series.live())));
            series.add(self.time, Amount::one(bytes));
        }
    }

    pub fn free(&mut self, name: &str, count: u64) {
        let Some(Track { series, ages, blocks }) = self.sites.get_mut(name) else { return };
        for (bytes, birth) in blocks.drain(..blocks.len().min(count as usize)) {
            self.time += 1;
            ages.remove(birth, Amount::one(bytes), series.hits());
            series.remove(self.time, Amount::one(bytes));
        }
    }

    /// Its newest block will never be freed.
    pub fn lose_last(&mut self, name: &str) {
        self.sites.get_mut(name).and_then(|track| track.blocks.pop_back());
    }

    fn grow_to(&mut self, name: &str, needed: u64, enlarged: impl Fn(u64) -> u64) {
        let room = self.sites.get(name).and_then(|track| track.blocks.front()).map_or(0, |&(bytes, _)| bytes);
        if needed > room {
            self.allocate(name, 1, enlarged(room).max(needed));
            self.free(name, self.held(name) - 1);
        }
    }

    pub fn act(&mut self, name: &str, habit: Habit, bytes: u64, pass: u64) {
        let held = self.held(name);
        let (made, freed) = match habit {
            Habit::Scratch(most) => [most.div_ceil(2) + self.below(most.div_ceil(2)); 2].into(),
            Habit::Ring(length) => (1, u64::from(held == length)),
            Habit::Batch(length) => (1, if held + 1 == length { length } else { 0 }),
            Habit::Memo(keys) => (u64::from(self.below(keys) >= held), 0),
            Habit::WarmUp(passes) => (u64::from(pass < passes), 0),
            Habit::Wander(most) => (self.below(3).min(most - held), self.below(3)),
            Habit::Leak(period) => (u64::from(pass % period == period - 1), 0),
            Habit::RandomLeak(period) => (u64::from(self.below(period) == 0), 0),
            Habit::LateLeak(first) => (u64::from(pass >= first), 0),
            Habit::LeakAmongScratch(count) => (count + 1, count),
            Habit::Doubling => return self.grow_to(name, (pass + 1) * bytes, |room| room * 2),
            Habit::HighWater => {
                let needed = 1 + self.below(bytes * 100);
                return self.grow_to(name, needed, |_| 0);
            }
        };
        self.allocate(name, made, bytes);
        self.free(name, freed);
    }

    /// Each name becomes a function that `main` calls.
    pub fn into_recording(self) -> Recording {
        let frame = |(name, line): (&str, u32)| Frame {
            module: Some(0),
            function: Some(name.into()),
            line: Some(line),
            ..Frame::default()
        };
        let frames =
            (1..).zip(self.sites.keys()).flat_map(|(line, name)| [(&name[..], 1), ("main", line)]).map(frame).collect();
        let site = |(index, Track { series, ages, .. }): (u32, Track)| {
            let ages = Some(ages.recorded(series.hits(), series.last_hit().live, series.live()));
            series.into_site(Site { ages, ..Site::new(Resource::Heap, vec![2 * index, 2 * index + 1]) })
        };
        let sites = (0..).zip(self.sites.into_values()).map(site).collect();
        let process =
            Process { executable: "/app".into(), is_root: true, events: self.time, sites, ..Process::default() };
        Recording {
            modules: vec![Module { path: "/app".into(), ..Module::default() }],
            frames,
            processes: vec![process],
            ..Recording::default()
        }
    }
}
