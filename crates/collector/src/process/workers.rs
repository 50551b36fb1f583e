//! When each busy thread worked. Growth that ends because its thread does has not reached a bound.

/// A thread with fewer events is not worth listing, and only so many are.
const MIN_EVENTS: u64 = 40;
const MAX_THREADS: usize = 4096;

#[derive(Clone, Copy, Default)]
pub struct Tally {
    first: u64,
    last: u64,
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
            (self.made, self.last) = (self.made + 1, time);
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
    pub fn begin(&mut self, before: usize, time: u64, of_driver: bool) -> usize {
        let tally = Tally { first: time, of_driver, ..Tally::default() };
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

    /// The times of each working thread's start and last hit.
    pub fn spans(&self) -> Vec<(u64, u64)> {
        self.0[1..].iter().filter(|tally| tally.worked()).map(|tally| (tally.first, tally.last)).collect()
    }
}
