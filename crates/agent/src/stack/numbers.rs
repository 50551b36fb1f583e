//! Gives a number to each stack that a thread is at for the second time. From then on its events carry only that number,
//! and the collector goes straight to their site.

use super::sequence::Sequence;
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
const SEEN_ONCE: u16 = u16::MAX;

/// The hashes that its methods take must come from `mix`.
pub struct Numbers {
    /// Zero is a free place.
    entries: &'static mut [u64; LENGTH],
    /// How many places are in use, and how many of those are taken.
    length: usize,
    taken: usize,
    pub sequence: Sequence,
}

impl Numbers {
    pub fn new() -> Option<Numbers> {
        // SAFETY: they are integers.
        let entries = unsafe { lasting::zeroed(1) }?.first_mut()?;
        Some(Numbers { entries, length: FIRST_LENGTH, taken: 0, sequence: Sequence::new()? })
    }

    /// The place of a stack's entry, or the free one that it would get.
    #[inline(always)]
    fn place(&self, hash: u64) -> usize {
        let mut place = hash as usize;
        loop {
            place = place & (self.length - 1) & (LENGTH - 1);
            if (self.entries[place] ^ hash) & !NUMBER_MASK == 0 || self.entries[place] == 0 {
                return place;
            }
            place += 1;
        }
    }

    /// The number of the stack that the thread has come to, if it has one.
    #[inline(always)]
    pub fn arrive_at(&mut self, hash: u64) -> Option<u16> {
        if let Some(number) = self.sequence.step_to(hash) {
            return Some(number);
        }
        let entry = self.entries[self.place(hash)];
        let number = Some(entry as u16).filter(|&number| entry != 0 && number != SEEN_ONCE);
        self.sequence.jump_to(number);
        number
    }

    /// Notes a visit to a stack that has no number. Returns the one that it gets, if this is the second.
    pub fn visit(&mut self, hash: u64) -> Option<u16> {
        let entry = &mut self.entries[self.place(hash)];
        if *entry != 0 {
            let number = self.sequence.add(hash);
            *entry = hash & !NUMBER_MASK | u64::from(number);
            return Some(number);
        }
        *entry = hash | u64::from(SEEN_ONCE);
        self.taken += 1;
        if self.taken == self.length / 2 - 1 {
            self.forget();
            self.length = (self.length * GROWTH).min(LENGTH);
        }
        None
    }

    pub fn forget(&mut self) {
        self.entries[..self.length].fill(0);
        self.taken = 0;
        self.sequence.clear();
    }
}
