//! The clock of a *crew*, the threads that make a site's growth: how much of their own work they had done at each time.

use super::Loop;
use super::clock::time_of;
use crate::View;
use crate::constants::{CLEARLY_LONGER, SLIGHT};
use leakline_recording::{Process, Site, Worker};
use std::collections::BTreeSet;

/// Threads keep step with a loop if they are never ahead or behind by more than this part of it.
pub const IN_STEP: f64 = 0.08;
/// Quarters place a thread only roughly, so among more threads than this, one would fit any growth.
const MOST_BY_QUARTERS: usize = 33;

/// The busy threads of a process, whichever way its recording lists them.
pub fn workers(process: &Process) -> Vec<Worker> {
    let by_quarters = |times: &[u64; 5]| Worker { bit: u64::MAX, times: times.to_vec(), ..Worker::default() };
    match process.workers.len() {
        2..=MOST_BY_QUARTERS => process.workers.iter().map(by_quarters).collect(),
        _ => process.busy_threads.iter().filter(|worker| worker.times.len() > 1).cloned().collect(),
    }
}

/// Threads that may have made a site's growth, each with its share of that. The shares add up to 1.
pub struct Crew<'a>(Vec<(&'a Worker, f64)>);

impl<'a> Crew<'a> {
    /// The crews to try for a site: all its threads, each with a share by what it kept, and then each alone.
    pub fn all_of(site: &Site, workers: &'a [Worker]) -> Vec<Crew<'a>> {
        let is_known = site.threads != 0;
        let is_its = |worker: &&Worker| if is_known { site.threads & worker.bit != 0 } else { !worker.only_fills };
        let mut threads: Vec<&Worker> = workers.iter().filter(is_its).collect();
        threads.sort_by_key(|worker| std::cmp::Reverse(worker.kept));
        let kept: f64 = threads.iter().map(|worker| worker.kept as f64).sum();
        // One that kept next to nothing would only make the crew's time longer.
        let is_keeper = |worker: &&&Worker| is_known && worker.kept as f64 * Worker::MOST as f64 * 2.0 > kept;
        let keepers = || threads.iter().filter(is_keeper);
        let of_keepers: f64 = keepers().map(|worker| worker.kept as f64).sum();
        let together = Crew(keepers().map(|&worker| (worker, worker.kept as f64 / of_keepers)).collect());
        let alone = threads.iter().map(|&worker| Crew(vec![(worker, 1.0)]));
        Some(together).filter(|crew| crew.0.len() > 1).into_iter().chain(alone).collect()
    }

    fn times(&self) -> impl Iterator<Item = u64> {
        self.0.iter().flat_map(|(worker, _)| worker.times.iter().copied())
    }

    /// The times of its first and its last hit.
    pub fn span(&self) -> (u64, u64) {
        (self.times().min().unwrap_or(0), self.times().max().unwrap_or(0))
    }

    /// Whether it has one of the threads with these bits.
    pub fn has_any(&self, bits: u64) -> bool {
        self.0.iter().any(|(worker, _)| worker.bit & bits != 0)
    }

    /// Whether each of its threads kept most of what it made.
    pub fn only_fills(&self) -> bool {
        self.0.iter().all(|(worker, _)| worker.only_fills)
    }

    /// The part of its work that it had done at a time.
    pub fn done_at(&self, time: u64) -> f64 {
        self.0.iter().map(|(worker, share)| share * done_at(&worker.times, time)).sum::<f64>().min(1.0)
    }

    /// Whether it is a clock for this loop, and another than the loop's own: it does much of its work there, at another pace.
    pub fn is_other_clock(&self, view: &View, of: &Loop) -> bool {
        let (before, inside) = (self.done_at(of.span.0), self.done_at(of.span.1) - self.done_at(of.span.0));
        let is_apart = |time| (done_by_loop(view, of, time) - (self.done_at(time) - before) / inside).abs() > IN_STEP;
        inside * CLEARLY_LONGER >= 1.0 && self.times().map(|time| time.clamp(of.span.0, of.span.1)).any(is_apart)
    }
}

fn done_by_loop(view: &View, of: &Loop, time: u64) -> f64 {
    of.pass_at(view, time) / of.passes as f64
}

/// The bits of the threads whose hits are no measure of their work, as when they compile or fill a cache in some passes.
/// That shows at a site that keeps step with the loop, while all its threads are ahead of that, or all behind.
pub fn with_uneven_passes(view: &View, of: &Loop, workers: &[Worker]) -> u64 {
    let keeps_step = |site: &&Site| {
        let done_with = |part: f64| done_by_loop(view, of, time_of(site, part * site.hits() as f64));
        site.threads != 0
            && site.hits() as f64 * SLIGHT >= of.passes as f64
            && [0.1, 0.3, 0.5, 0.7, 0.9].into_iter().all(|part| (done_with(part) - part).abs() <= IN_STEP / 2.0)
    };
    let teams: BTreeSet<u64> = view.sites().map(|(_, site)| site).filter(keeps_step).map(|site| site.threads).collect();
    let is_uneven = |bits: &u64| {
        let done_inside = |worker: &Worker, time| done_at(&worker.times, time) - done_at(&worker.times, of.span.0);
        let team = || workers.iter().filter(|worker| worker.bit & bits != 0 && done_inside(worker, of.span.1) > 0.0);
        team().flat_map(|worker| &worker.times).any(|&time| {
            let time = time.clamp(of.span.0, of.span.1);
            let lead =
                |worker| done_inside(worker, time) / done_inside(worker, of.span.1) - done_by_loop(view, of, time);
            team().all(|worker| lead(worker) > IN_STEP) || team().all(|worker| lead(worker) < -IN_STEP)
        })
    };
    teams.into_iter().filter(is_uneven).fold(0, |all, bits| all | bits)
}

/// The part of its work that one thread had done. `times` divide that into equal parts.
fn done_at(times: &[u64], time: u64) -> f64 {
    let Some(part) = times.partition_point(|&at| at <= time).checked_sub(1) else { return 0.0 };
    let of_part = |&end: &u64| time.saturating_sub(times[part]) as f64 / end.saturating_sub(times[part]).max(1) as f64;
    (part as f64 + times.get(part + 1).map_or(0.0, of_part)) / (times.len() - 1) as f64
}

#[cfg(test)]
mod tests {
    use super::*;
    use leakline_recording::Resource;

    fn worker(bit: u64, times: [u64; 3], kept: u64) -> Worker {
        Worker { bit, times: times.to_vec(), kept, only_fills: false }
    }

    #[test]
    fn a_crew_is_the_threads_that_hit_the_site_weighed_by_what_they_kept() {
        let workers = [
            worker(1, [0, 10, 20], 300),
            worker(2, [20, 30, 60], 100),
            worker(4, [0, 50, 90], 0),
            worker(8, [0, 1, 2], 900),
        ];
        let site = Site { threads: 1 | 2 | 4, ..Site::new(Resource::Heap, Vec::new()) };
        let crews = Crew::all_of(&site, &workers);
        assert_eq!(Vec::from_iter(crews.iter().map(Crew::span)), [(0, 60), (0, 20), (20, 60), (0, 90)]);
        assert_eq!([0, 10, 20, 45, 99].map(|time| crews[0].done_at(time)), [0.0, 0.375, 0.75, 0.9375, 1.0]);
    }
}
