//! The words of the blocks that begin in one page.

use std::num::{NonZeroU8, NonZeroU64};

/// How many places there are in a page at which a block can begin.
pub const SLOTS: usize = 1 << u8::BITS;
const GROUP_SLOTS: usize = u8::BITS as usize;
const GROUPS: usize = SLOTS / GROUP_SLOTS;
/// A new page has room for the blocks of most pages, so that it seldom has to move while it fills.
const FIRST_CAPACITY: usize = 64;

/// How many bits each byte has set. The oldest x86-64 processors have no instruction for that, so the compiler uses none.
const ONES: [u8; 256] = {
    let (mut ones, mut byte) = ([0; 256], 0);
    while byte < ones.len() {
        ones[byte] = byte.count_ones() as u8;
        byte += 1;
    }
    ones
};

/// A list of words by slot. Only the slots that have had a block take up room. One that is freed stays listed, since an
/// allocator soon uses it again.
pub struct Page {
    /// Its address divided by the size of a page.
    pub number: u64,
    /// A bit for each slot that is listed.
    listed: [u8; GROUPS],
    /// How many slots are listed before each group.
    before: [u8; GROUPS],
    /// How many of the listed slots have a live block.
    used: u32,
    /// One for each listed slot, in the order of the slots.
    words: Vec<Option<NonZeroU64>>,
}

impl Page {
    pub fn new(number: u64) -> Page {
        Page::with_capacity(number, FIRST_CAPACITY)
    }

    fn with_capacity(number: u64, capacity: usize) -> Page {
        Page { number, listed: [0; GROUPS], before: [0; GROUPS], used: 0, words: Vec::with_capacity(capacity) }
    }

    pub fn is_empty(&self) -> bool {
        self.used == 0
    }

    /// The index of a slot's word, or else the index that it would get.
    #[inline(always)]
    fn find(&self, slot: u8) -> Result<usize, usize> {
        let (group, bit) = group_and_bit(slot);
        let index = usize::from(self.before[group]) + usize::from(ONES[usize::from(self.listed[group] & (bit - 1))]);
        if self.listed[group] & bit == 0 { Err(index) } else { Ok(index) }
    }

    /// Returns the word that it replaces.
    #[inline(always)]
    pub fn insert(&mut self, slot: u8, word: NonZeroU64) -> Option<NonZeroU64> {
        let index = self.find(slot).unwrap_or_else(|index| self.list(slot, index));
        let old = self.words[index].replace(word);
        self.used += u32::from(old.is_none());
        old
    }

    /// Makes room for a slot at this index, and returns the index.
    fn list(&mut self, slot: u8, index: usize) -> usize {
        let (group, bit) = group_and_bit(slot);
        self.listed[group] |= bit;
        (0..).zip(&mut self.before).for_each(|(later, count): (u8, _)| *count += u8::from(later > group as u8));
        if self.words.len() == self.words.capacity() {
            self.words.reserve_exact(spare(self.words.len()));
        }
        self.words.insert(index, None);
        index
    }

    #[inline(always)]
    pub fn remove(&mut self, slot: u8) -> Option<NonZeroU64> {
        let index = self.find(slot).ok()?;
        self.words[index].take().inspect(|_| self.used -= 1)
    }

    /// Gives back the room of a page that has much more than it needs.
    pub fn tighten(&mut self) {
        let used = self.used as usize;
        if self.words.capacity() > used + 2 * spare(used) {
            let mut tight = Page::with_capacity(self.number, used);
            self.iter().for_each(|(slot, word)| _ = tight.insert(slot, word));
            *self = tight;
        }
    }

    /// The slots that have a word, in order.
    pub fn iter(&self) -> impl Iterator<Item = (u8, NonZeroU64)> {
        let slots = self.listed.into_iter().enumerate().flat_map(|(group, bits)| slots_in(group, bits));
        slots.zip(&self.words).filter_map(|(slot, word)| Some((slot, (*word)?)))
    }

    pub fn words_mut(&mut self) -> impl Iterator<Item = &mut NonZeroU64> {
        self.words.iter_mut().flatten()
    }
}

#[inline(always)]
fn group_and_bit(slot: u8) -> (usize, u8) {
    (usize::from(slot) / GROUP_SLOTS, 1 << (usize::from(slot) % GROUP_SLOTS))
}

/// The slots that these bits of a group stand for.
fn slots_in(group: usize, mut bits: u8) -> impl Iterator<Item = u8> {
    std::iter::from_fn(move || {
        let lowest = NonZeroU8::new(bits)?.trailing_zeros() as usize;
        bits &= bits - 1;
        Some((group * GROUP_SLOTS + lowest) as u8)
    })
}

/// By how many words a full list of so many grows.
fn spare(words: usize) -> usize {
    words / 2 + 2
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_page_that_was_full_shrinks_to_what_is_left() {
        let (mut page, word) = (Page::new(0), |slot: u8| NonZeroU64::MIN.saturating_add(slot.into()));
        (0..=u8::MAX).rev().for_each(|slot| assert_eq!(page.insert(slot, word(slot)), None));
        (0..=u8::MAX).filter(|slot| slot % 85 != 0).for_each(|slot| assert_eq!(page.remove(slot), Some(word(slot))));
        page.tighten();
        assert_eq!(Vec::from_iter(page.iter()), [0, 85, 170, 255].map(|slot| (slot, word(slot))));
        assert_eq!(page.words.capacity(), 4);
    }
}
