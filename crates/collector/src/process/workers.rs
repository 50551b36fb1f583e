//! When each busy thread worked. Growth that ends because its thread does has not reached a bound.

use leakline_recording::Worker;

/// A thread with fewer events is not worth listing.
const MIN_EVENTS: u64 = 40;
/// No more threads than this have a tally.
const MAX_THREADS: usize = 4096;

/// A tally with more times than this drops every other one.
const MAX_TIMES: usize = 64;

/// What one thread has made and freed, and when.
#[derive(Clone, Default)]
pub struct Tally {
    /// The times of its hits, evenly thinned.
    times: Vec<u64>,
    /// The time of its last hit.
    last_time: u64,
    /// The longest that it has paused between two hits since the last of those times.
    longest_pause: u64,
    /// One less than the number of hits from one of those times to the next, which is a power of two.
    hits_to_skip: u64,
    made: u64,
    freed: u64,
    /// It has launched a kernel.
    pub launches: bool,
    of_driver: bool,
}

impl Tally {
    /// Counts a free, or else a hit at this time.
    #[inline(always)]
    pub fn count(&mut self, time: u64, frees: bool) {
        if frees {
            self.freed += 1;
        } else {
            self.longest_pause = self.longest_pause.max(time.saturating_sub(self.last_time));
            if self.made & self.hits_to_skip == 0 {
                self.note(time);
            }
            self.made += 1;
            self.last_time = time;
        }
    }

    #[cold]
    fn note(&mut self, time: u64) {
        self.times.push(time);
        self.longest_pause = 0;
        if self.times.len() > MAX_TIMES {
            self.times = self.times.iter().copied().step_by(2).collect();
            self.hits_to_skip = self.hits_to_skip * 2 + 1;
        }
    }

    /// The times at which it began and had done each of some equal parts of its work.
    fn parts(&self) -> Vec<u64> {
        let mut times = self.times.clone();
        // Few of its hits come after the last of those times. A thread that was far busier at first may still have worked
        // through most of the run with them. One that mostly paused meanwhile was done, but for a last turn.
        if let Some(last) = times.last_mut()
            && self.longest_pause * 2 < self.last_time.saturating_sub(*last)
        {
            *last = self.last_time;
        }
        times
    }

    fn is_busy(&self) -> bool {
        !self.of_driver && self.made + self.freed >= MIN_EVENTS
    }

    /// Whether it launched no kernels, and freed fewer than two in five of the blocks that it made.
    fn only_fills(&self) -> bool {
        !self.launches && self.freed * 5 < self.made * 2
    }
}

/// The bit that stands for the thread with this tally. Among very many threads, some share one.
#[inline(always)]
pub fn bit(tally: usize) -> u64 {
    1 << (tally % Worker::MOST)
}

/// The tallies of a process's threads. The first takes the events of threads that have none of their own.
pub struct Workers(Vec<Tally>);

impl Default for Workers {
    fn default() -> Workers {
        Workers(vec![Tally::default()])
    }
}

impl Workers {
    /// Returns the index of the tally for a thread that takes over the ring of the one whose tally is `before`.
    pub fn begin(&mut self, before: usize, of_driver: bool) -> usize {
        let tally = Tally { of_driver, ..Tally::default() };
        if before != 0 && !self.0[before].is_busy() {
            self.0[before] = tally;
            before
        } else if self.0.len() < MAX_THREADS {
            self.0.push(tally);
            self.0.len() - 1
        } else {
            0
        }
    }

    #[inline(always)]
    pub fn of(&mut self, index: usize) -> &mut Tally {
        &mut self.0[index]
    }

    /// The busy threads, unless there is only one. Of very many, those that only fill are left out, and then all.
    pub fn listed(&self) -> Vec<Worker> {
        let mut busy = Vec::from_iter(self.0.iter().enumerate().skip(1).filter(|(_, tally)| tally.is_busy()));
        if busy.len() > Worker::MOST {
            busy.retain(|(_, tally)| !tally.only_fills());
        }
        let worker = |&(index, tally): &(usize, &Tally)| Worker {
            bit: bit(index),
            times: tally.parts(),
            kept: tally.made.saturating_sub(tally.freed),
            only_fills: tally.only_fills(),
        };
        if (2..=Worker::MOST).contains(&busy.len()) { busy.iter().map(worker).collect() } else { Vec::new() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The end of a thread that has a hit at each time up to 64,000, and then at these.
    fn end_after(later: impl Iterator<Item = u64>) -> u64 {
        let mut tally = Tally::default();
        (0..64_000).chain(later).for_each(|time| tally.count(time, false));
        *tally.parts().last().unwrap()
    }

    #[test]
    fn a_thread_that_goes_on_slowly_ends_with_its_last_hit() {
        assert_eq!(end_after((65_000..=500_000).step_by(5000)), 500_000);
    }

    #[test]
    fn a_last_turn_after_a_long_pause_is_no_more_work() {
        assert!((62_000..64_000).contains(&end_after(500_000..500_100)));
    }
}
