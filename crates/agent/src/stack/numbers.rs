//! Gives a number to each stack that a thread is at for the second time. From then on its events carry only that number,
//! and the collector goes straight to their site.

use crate::os::lasting;
use leakline_wire::frame::MAX_NUMBERS;

/// The table is small at first, so that it stays in the processor's caches. When it is half full, all is forgotten and
/// more of it is used.
const FIRST_LENGTH: usize = 1 << 11;
const GROWTH: usize = 4;
const LENGTH: usize = 2 * MAX_NUMBERS;
/// These bits of an entry are a number, and the others are those of the stack's hash.
const NUMBER_MASK: u64 = u16::MAX as u64;
/// In place of a number, it says that the stack has come once.
const SEEN_ONCE: u64 = NUMBER_MASK;

pub struct Numbers {
    /// Zero is a free place.
    entries: &'static mut [u64; LENGTH],
    /// How many places are in use, and how many of those are taken.
    length: usize,
    taken: usize,
    given: u16,
    /// By number: the stack's hash, with the number that followed it last in the place of its own. A loop goes through
    /// these in order, which is far quicker than looking into the table.
    sequence: &'static mut [u64; MAX_NUMBERS],
    /// The number that was found last.
    last: u16,
}

impl Numbers {
    pub fn new() -> Option<Numbers> {
        // SAFETY: they are integers.
        let (entries, sequence) = unsafe { (lasting::zeroed(1)?.first_mut()?, lasting::zeroed(1)?.first_mut()?) };
        Some(Numbers { entries, length: FIRST_LENGTH, taken: 0, given: 0, sequence, last: 0 })
    }

    /// The place of a stack's entry and its number, or the free place that it would get. Its hash must come from `mix`.
    #[inline(always)]
    fn find(&self, hash: u64) -> (usize, Option<u16>) {
        let mut place = hash as usize;
        loop {
            place = place & (self.length - 1) & (LENGTH - 1);
            let entry = self.entries[place];
            let number = entry ^ (hash & !NUMBER_MASK);
            if number < SEEN_ONCE {
                return (place, Some(number as u16));
            }
            if number == SEEN_ONCE || entry == 0 {
                return (place, None);
            }
            place += 1;
        }
    }

    #[inline(always)]
    pub fn of(&mut self, hash: u64) -> Option<u16> {
        let last = self.sequence[usize::from(self.last)];
        let is_at = |entry: u64| (entry ^ hash) & !NUMBER_MASK == 0;
        if is_at(last) {
            return Some(self.last);
        }
        let mut number = last as u16;
        if !is_at(self.sequence[usize::from(number)]) {
            number = self.find(hash).1?;
            self.sequence[usize::from(self.last)] = last & !NUMBER_MASK | u64::from(number);
        }
        self.last = number;
        Some(number)
    }

    /// Notes a visit to a stack that has no number. Returns the one that it gets, if this is the second.
    pub fn visit(&mut self, hash: u64) -> Option<u16> {
        let entry = &mut self.entries[self.find(hash).0];
        if *entry != 0 {
            *entry = hash & !NUMBER_MASK | u64::from(self.given);
            self.sequence[usize::from(self.given)] = *entry;
            self.given += 1;
            return Some(self.given - 1);
        }
        *entry = hash | SEEN_ONCE;
        self.taken += 1;
        if self.taken == self.length / 2 - 1 {
            self.forget();
            self.length = (self.length * GROWTH).min(LENGTH);
        }
        None
    }

    pub fn forget(&mut self) {
        self.entries[..self.length].fill(0);
        self.sequence[..usize::from(self.given)].fill(0);
        (self.taken, self.given) = (0, 0);
    }
}
