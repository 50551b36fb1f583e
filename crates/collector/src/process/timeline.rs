//! Ties the logical clock to the kernel's view of the process, in bounded room.
//!
//! A *sample* notes the logical time, the wall time and the processor time, and is cheap. Some samples also have a
//! *look* at the process's memory, which costs in proportion to its size. This module decides when each is due.

use super::resident::Curves;
use super::site::Identity;
use leakline_platform::process::{anonymous_bytes, cpu_time};
use leakline_platform::threads::own_cpu_time;
use leakline_recording::Sample;
use rustc_hash::FxHashMap;
use std::time::{Duration, Instant};

/// Past this many samples, every other one is dropped, and the least interval between them doubles.
const MAX_SAMPLES: usize = 256;
/// Samples begin this far apart, so that a short run has some, and slow down with its age to the usual interval.
const FIRST_INTERVAL: Duration = Duration::from_millis(4);
const USUAL_INTERVAL: Duration = Duration::from_millis(20);
/// A sample takes some tens of microseconds, so with many processes each one's interval is this long for every one.
const INTERVAL_FOR_A_PROCESS: Duration = Duration::from_millis(1);
/// Looking at the memory costs in proportion to its size, so each look is followed by a rest this many times as long.
const REST: u32 = 30;
/// A short run needs enough looks to show a trend. So the rest begins at this many times the look, and is one more for
/// each so much of the run's age until it is [`REST`].
const FIRST_REST: u32 = 8;
const AGE_FOR_MORE_REST: Duration = Duration::from_millis(100);
/// Where looks are cheap, the rest is one part in so many of the run's age, up to this many times the look.
const AGE_PART: u32 = 16;
const LONGEST_REST: u32 = 200;
/// Memory that grows outside the heap shows only in the looks, however soon that is over. So each time that it passes
/// its highest level by one part in so many, and by so many bytes, the rest is cut to so many times the look.
const SURGE_PART: u64 = 8;
const LEAST_SURGE_BYTES: u64 = 4 << 20;
const SURGE_REST: u32 = 3;
/// Where the user wants the cost to be low, a look counts as this many times its cost.
const FRUGAL_WEIGHT: u32 = 3;
/// This many processes can each have the usual rest. More must share the time for looks.
const PROCESSES_AT_FULL_PACE: u32 = 3;
/// A process waits for its last look, and so may all the others. It gets none if theirs would take longer than this.
const LONGEST_LAST_LOOKS: Duration = Duration::from_millis(250);
/// A look that is over this much later than its time, and half the run's age, is dropped. The collector was held up,
/// and the program went on, so it would show memory jump and then stand still.
const STALE_AFTER: Duration = Duration::from_millis(250);

/// What makes samples rarer.
pub struct Pace {
    /// How many processes share the time for them.
    pub processes: u32,
    /// The user wants the cost to be low.
    pub is_frugal: bool,
}

impl Pace {
    /// How long to wait after a look that took `cost`, if memory surges.
    fn rest_in_surge(&self, cost: Duration) -> Duration {
        let least = self.weighed(cost) * SURGE_REST;
        least.max(self.shared_out(least))
    }

    /// How long to wait after a look that took `cost`, in a run of this `age`.
    fn rest(&self, cost: Duration, age: Duration) -> Duration {
        let cost = self.weighed(cost);
        let least = cost * REST.min(FIRST_REST.saturating_add(age.div_duration_f32(AGE_FOR_MORE_REST) as u32));
        (age / AGE_PART).clamp(least, cost * LONGEST_REST).max(self.shared_out(least))
    }

    /// What a look's cost counts as.
    fn weighed(&self, cost: Duration) -> Duration {
        if self.is_frugal { cost * FRUGAL_WEIGHT } else { cost }
    }

    /// What a rest becomes when all the processes share the time for looks.
    fn shared_out(&self, rest: Duration) -> Duration {
        rest * self.processes / PROCESSES_AT_FULL_PACE
    }
}

/// The samples of one process, and when the next sample and the next look are due.
#[derive(Default)]
pub struct Timeline {
    pub samples: Vec<Sample>,
    /// They have a value for each of the latest samples that have a `memory`.
    curves: Curves,
    /// When the next sample is due. Like the two times below, it counts from the start of the run.
    due: Duration,
    /// When the next look is due.
    memory_due: Duration,
    /// When the next look is due if memory surges.
    surge_due: Duration,
    /// The most anonymous memory beside the live heap that there was at a look.
    most_beside_heap: u64,
    /// The process has just begun to exit, and waits.
    pub is_last_look_due: bool,
    /// The index of the sample that was taken then. It is never thinned out.
    last_look: Option<usize>,
    /// What the last look at the memory took.
    pub last_cost: Duration,
    /// How many times the samples have been halved.
    thinnings: u32,
}

impl Timeline {
    /// A fork has its parent's mappings, and may end at once. So it begins with the rest that its parent takes.
    pub fn follow(&mut self, parents_cost: Duration, wall: Duration) {
        (self.last_cost, self.memory_due) = (parents_cost, wall + parents_cost * REST);
        self.surge_due = self.memory_due;
    }

    pub fn is_due(&self, wall: Duration) -> bool {
        wall >= self.due || self.is_last_look_due
    }

    /// Takes a sample, at `wall` into a run that `began` then. `look` adds the memory to it and to the curves, when
    /// that is due too.
    pub fn sample(
        &mut self,
        (pid, time, heap_bytes): (u32, u64, u64),
        (began, wall): (Instant, Duration),
        pace: Pace,
        look: impl FnOnce(&mut Sample, &mut Curves),
    ) {
        let is_last = std::mem::take(&mut self.is_last_look_due);
        self.due = wall + self.interval(wall, pace.processes);
        let Some(cpu_time) = cpu_time(pid) else { return };
        let cpu_ms = cpu_time.as_millis() as u64;
        let beside_heap = anonymous_bytes(pid).unwrap_or(0).saturating_sub(heap_bytes);
        let mut sample = Sample { time, wall_ms: wall.as_millis() as u64, cpu_ms, beside_heap, ..Sample::default() };
        let is_last_affordable = is_last && self.last_cost * pace.processes <= LONGEST_LAST_LOOKS;
        if self.is_look_due(wall, beside_heap) || is_last_affordable {
            let started = own_cpu_time();
            look(&mut sample, &mut self.curves);
            // One slow look, such as the one that opens NVML, says nothing about the next.
            let this_cost = own_cpu_time() - started;
            let cost = this_cost.min(self.last_cost);
            self.last_cost = this_cost;
            self.memory_due = wall + pace.rest(cost, wall);
            self.surge_due = wall + pace.rest_in_surge(cost);
            self.most_beside_heap = self.most_beside_heap.max(beside_heap);
            let lateness = began.elapsed().saturating_sub(wall);
            if !is_last && lateness > STALE_AFTER.max(wall / 2) {
                return self.forget_look(&sample);
            }
        }
        self.push(sample, is_last);
    }

    /// The time to the next sample, in a run of this `age`.
    fn interval(&self, age: Duration, processes: u32) -> Duration {
        let by_thinning = FIRST_INTERVAL * (1 << self.thinnings);
        let by_age = (age / AGE_PART).min(USUAL_INTERVAL);
        by_thinning.max(by_age).max(INTERVAL_FOR_A_PROCESS * processes)
    }

    /// Takes the look of a sample that will not be kept out of the curves again.
    fn forget_look(&mut self, latest: &Sample) {
        let earlier = self.samples.iter().filter(|sample| sample.memory.is_some()).map(|_| true);
        self.curves.thin(&earlier.chain(latest.memory.map(|_| false)).collect::<Vec<_>>());
    }

    fn is_look_due(&self, wall: Duration, beside_heap: u64) -> bool {
        let surge = LEAST_SURGE_BYTES.max(self.most_beside_heap / SURGE_PART);
        wall >= self.memory_due || wall >= self.surge_due && beside_heap >= self.most_beside_heap + surge
    }

    fn push(&mut self, sample: Sample, is_last: bool) {
        if is_last {
            self.last_look = Some(self.samples.len());
        }
        self.samples.push(sample);
        if self.samples.len() > MAX_SAMPLES {
            self.thin();
        }
    }

    /// Keeps one of every two samples: the last look before any other, then one with a look, and otherwise the earlier.
    fn thin(&mut self) {
        let has_look = |sample: &Sample| sample.books.is_some() || sample.device_unexplained.is_some();
        let worth = |index: usize| {
            (self.last_look == Some(index), self.samples.get(index).map(has_look), index.is_multiple_of(2))
        };
        let stays: Vec<bool> = (0..self.samples.len()).map(|index| worth(index) > worth(index ^ 1)).collect();
        let with_memory = self.samples.iter().zip(&stays).filter(|(sample, _)| sample.memory.is_some());
        self.curves.thin(&with_memory.map(|(_, &stays)| stays).collect::<Vec<_>>());
        self.samples = self.samples.iter().zip(stays).filter(|(_, stays)| *stays).map(|(&sample, _)| sample).collect();
        self.last_look = self.last_look.map(|index| index / 2);
        self.thinnings += 1;
    }

    /// For the sites that have one, the curve of their resident bytes against the logical clock.
    pub fn curves(&self) -> FxHashMap<Identity, Vec<(u64, u64)>> {
        let looks = self.samples.iter().filter(|sample| sample.memory.is_some());
        self.curves.at(&looks.map(|sample| sample.time).collect::<Vec<_>>())
    }
}

#[cfg(test)]
mod tests {
    use super::super::resident::Measured;
    use super::super::sites::{Place, Sites};
    use super::*;
    use leakline_recording::{Amount, Resource};

    #[test]
    fn a_short_run_gets_many_looks_and_a_long_one_spends_little_on_them() {
        let looks = |cost: Duration, length: Duration| {
            let pace = Pace { processes: 1, is_frugal: false };
            let times = std::iter::successors(Some(Duration::ZERO), |&age| Some(age + pace.rest(cost, age)));
            times.take_while(|&age| age < length).count() as u32
        };
        assert!(looks(Duration::from_millis(3), Duration::from_millis(300)) >= 10);
        let (cost, length) = (Duration::from_millis(500), Duration::from_secs(3600));
        assert!(cost * looks(cost, length) < length / 100);
    }

    #[test]
    fn a_look_comes_early_only_when_memory_surges_past_its_highest_level() {
        let (surge_due, memory_due) = (Duration::from_millis(20), Duration::from_millis(200));
        let timeline = Timeline { surge_due, memory_due, most_beside_heap: 400 << 20, ..Timeline::default() };
        let is_due = |(ms, mib): (u64, u64)| timeline.is_look_due(Duration::from_millis(ms), mib << 20);
        assert_eq!([(10, 900), (20, 449), (20, 450), (200, 0)].map(is_due), [false, false, true, true]);
    }

    #[test]
    fn a_look_that_was_held_up_is_dropped() {
        let (mut timeline, mut sites) = (Timeline::default(), Sites::default());
        let site = sites.find(Place::default(), Resource::Mmap);
        sites.add(site, Amount::one(1 << 30));
        let minutes = |count: u64| Duration::from_secs(60 * count);
        // Each look has its time, and the age that the run has when it is over.
        for (time, age) in [(0, Duration::from_secs(2)), (10, Duration::ZERO), (20, Duration::ZERO)] {
            let look = |sample: &mut Sample, curves: &mut Curves| {
                let measured = Measured { bytes: 1 << 30, resident: (time + 1) << 20 };
                curves.add(&[(site, measured)].into_iter().collect(), &sites);
                sample.memory = Some(Default::default());
            };
            let (clock, pace) = ((Instant::now() - age, minutes(time)), Pace { processes: 1, is_frugal: false });
            timeline.sample((std::process::id(), time, 0), clock, pace, look);
        }
        assert_eq!(timeline.curves()[&sites[site].identity], [(10, 11 << 20), (20, 21 << 20)]);
    }

    #[test]
    fn thinning_keeps_the_last_look_and_each_value_with_its_time() {
        let (mut timeline, mut sites) = (Timeline::default(), Sites::default());
        let site = sites.find(Place::default(), Resource::Mmap);
        sites.add(site, Amount::one(1 << 30));
        for time in 0..900 {
            let mut sample = Sample { time, ..Sample::default() };
            if time % 3 == 0 {
                let measured = (time > 100).then_some((site, Measured { bytes: 1 << 30, resident: time * 7 }));
                timeline.curves.add(&measured.into_iter().collect(), &sites);
                (sample.memory, sample.books) = (Some(Default::default()), Some(Default::default()));
            }
            timeline.push(sample, time == 303);
        }
        let curve = &timeline.curves()[&sites[site].identity];
        assert!(timeline.samples.len() <= MAX_SAMPLES && curve.len() > 50);
        assert!(curve.contains(&(303, 303 * 7)) && curve.iter().all(|&(time, bytes)| bytes == time * 7));
    }
}
