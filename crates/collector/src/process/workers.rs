//! When each busy thread worked. Growth that ends because its thread does has not reached a bound.

/// A thread with fewer events is not worth listing, and only so many are.
const MIN_EVENTS: u64 = 40;
const MAX_THREADS: usize = 4096;

/// At this many times, every other one is dropped.
const MAX_TIMES: usize = 64;

#[derive(Clone, Default)]
pub struct Tally {
    /// The time of each hit whose number has none of the bits of `skipped`.
    times: Vec<u64>,
    skipped: u64,
    made: u64,
    freed: u64,
    pub launches: bool,
    of_driver: bool,
}

impl Tally {
    #[inline(always)]
    pub fn count(&mut self, time: u64, frees: bool) {
        if frees {
            self.freed += 1;
        } else {
            if self.made & self.skipped == 0 {
                self.note(time);
            }
            self.made += 1;
        }
    }

    #[cold]
    fn note(&mut self, time: u64) {
        self.times.push(time);
        if self.times.len() > MAX_TIMES {
            self.times = self.times.iter().copied().step_by(2).collect();
            self.skipped = self.skipped * 2 + 1;
        }
    }

    /// Whether it did more than load data.
    fn worked(&self) -> bool {
        !self.of_driver && self.made + self.freed >= MIN_EVENTS && (self.launches || self.freed * 5 >= self.made * 2)
    }
}

/// The first tally takes the events of threads that have none of their own.
pub struct Workers(Vec<Tally>);

impl Default for Workers {
    fn default() -> Workers {
        Workers(vec![Tally::default()])
    }
}

impl Workers {
    /// Returns the tally for a thread that takes the place of the one whose tally is `before`.
    pub fn begin(&mut self, before: usize, of_driver: bool) -> usize {
        let tally = Tally { of_driver, ..Tally::default() };
        if before != 0 && !self.0[before].worked() {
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

    /// For each working thread, the times at which it began and had done each quarter of its work.
    pub fn quarters(&self) -> Vec<[u64; 5]> {
        let working = self.0[1..].iter().filter(|tally| tally.worked() && !tally.times.is_empty());
        working.map(|tally| std::array::from_fn(|quarter| tally.times[(tally.times.len() - 1) * quarter / 4])).collect()
    }
}
