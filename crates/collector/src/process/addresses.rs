//! A map from addresses to words, for the millions of small blocks that lie side by side.
//!
//! A program takes and frees those a page at a time, so each page of them gets a plain array, and the last few are
//! kept at hand. Anything larger would leave such an array mostly empty, and goes in a hash table. So do the blocks
//! of pages that turn out to have few, which keeps the cost of a block under 64 bytes.

use rustc_hash::FxHashMap;
use std::num::NonZeroU64;

const PAGE_BYTES: u64 = 4096;
const ALIGNMENT: u64 = 16;
const SMALL_BYTES: u64 = 256;
const AT_HAND: usize = 256;
/// Up to this many pages are kept however empty they are, and beyond it those that have `DENSE` blocks.
const FREE_PAGES: usize = 1024;
const DENSE: u32 = 48;

struct Page {
    number: u64,
    used: u32,
    words: [Option<NonZeroU64>; (PAGE_BYTES / ALIGNMENT) as usize],
}

pub struct Addresses {
    at_hand: Box<[Option<Box<Page>>; AT_HAND]>,
    pages: FxHashMap<u64, Box<Page>>,
    others: FxHashMap<u64, NonZeroU64>,
    /// With this many pages, the sparse ones are broken up.
    most_pages: usize,
}

impl Page {
    fn blocks(&self) -> impl Iterator<Item = (u64, NonZeroU64)> {
        let addresses = (0..).map(|index| self.number * PAGE_BYTES + index * ALIGNMENT);
        self.words.iter().zip(addresses).filter_map(|(word, address)| Some((address, (*word)?)))
    }
}

impl Default for Addresses {
    fn default() -> Addresses {
        Addresses {
            at_hand: Box::new([const { None }; AT_HAND]),
            pages: FxHashMap::default(),
            others: FxHashMap::default(),
            most_pages: FREE_PAGES,
        }
    }
}

impl Addresses {
    /// The page of an aligned address, if it has one or `create` is set.
    #[inline(always)]
    fn page(&mut self, address: u64, create: bool) -> Option<&mut Page> {
        let number = address.is_multiple_of(ALIGNMENT).then_some(address / PAGE_BYTES)?;
        let place = number as usize % AT_HAND;
        if self.at_hand[place].as_ref().is_none_or(|page| page.number != number) {
            self.fetch(number, place, create)?;
        }
        self.at_hand[place].as_deref_mut()
    }

    #[inline(never)]
    fn fetch(&mut self, number: u64, place: usize, create: bool) -> Option<()> {
        let new =
            || create.then(|| Box::new(Page { number, used: 0, words: [None; (PAGE_BYTES / ALIGNMENT) as usize] }));
        let page = self.pages.remove(&number).or_else(new)?;
        if let Some(old) = self.at_hand[place].replace(page).filter(|old| old.used > 0) {
            self.pages.insert(old.number, old);
        }
        if self.pages.len() > self.most_pages {
            for (_, sparse) in self.pages.extract_if(|_, page| page.used < DENSE) {
                self.others.extend(sparse.blocks());
            }
            self.most_pages = self.pages.len() + FREE_PAGES.max(self.pages.len() / 16);
        }
        Some(())
    }

    /// The blocks in the arrays and then the others, each in the order of their addresses.
    pub fn iter(&self) -> impl Iterator<Item = (u64, NonZeroU64)> {
        let at_hand = self.at_hand.iter().flatten().map(|page| (page.number, page));
        let mut pages: Vec<_> = at_hand.chain(self.pages.iter().map(|(&number, page)| (number, page))).collect();
        let mut others: Vec<_> = self.others.iter().map(|(&address, &word)| (address, word)).collect();
        pages.sort_unstable_by_key(|&(number, _)| number);
        others.sort_unstable_by_key(|&(address, _)| address);
        pages.into_iter().flat_map(|(_, page)| page.blocks()).chain(others)
    }

    /// Replaces every word.
    pub fn change(&mut self, changed: impl Fn(NonZeroU64) -> NonZeroU64) {
        let pages = self.at_hand.iter_mut().flatten().chain(self.pages.values_mut());
        let words = pages.flat_map(|page| page.words.iter_mut().flatten());
        words.chain(self.others.values_mut()).for_each(|word| *word = changed(*word));
    }

    /// Stores the word for a block of this size. Returns that of a block which it replaces.
    #[inline(always)]
    pub fn insert(&mut self, address: u64, bytes: u64, word: NonZeroU64) -> Option<NonZeroU64> {
        if bytes <= SMALL_BYTES
            && let Some(page) = self.page(address, true)
        {
            let old = page.words[(address % PAGE_BYTES / ALIGNMENT) as usize].replace(word);
            page.used += u32::from(old.is_none());
            return old;
        }
        self.remove_small(address).or(self.others.insert(address, word))
    }

    #[inline(always)]
    pub fn remove(&mut self, address: u64) -> Option<NonZeroU64> {
        self.remove_small(address).or_else(|| self.others.remove(&address))
    }

    #[inline(always)]
    fn remove_small(&mut self, address: u64) -> Option<NonZeroU64> {
        let page = self.page(address, false)?;
        page.words[(address % PAGE_BYTES / ALIGNMENT) as usize].take().inspect(|_| page.used -= 1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn sparse_pages_are_broken_up_and_lose_nothing() {
        let (mut addresses, count) = (Addresses::default(), 5 * FREE_PAGES as u64);
        let word = |page: u64| NonZeroU64::new(page).unwrap();
        (1..=count).for_each(|page| assert_eq!(addresses.insert(page * PAGE_BYTES + 32, 8, word(page)), None));
        assert!(addresses.pages.len() <= FREE_PAGES && addresses.iter().count() as u64 == count);
        (1..=count).for_each(|page| assert_eq!(addresses.remove(page * PAGE_BYTES + 32), Some(word(page))));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn it_agrees_with_a_plain_map(steps in prop::collection::vec((0u64..4, 0u64..6, 1u64..600), 1..200)) {
            let (mut addresses, mut plain) = (Addresses::default(), FxHashMap::default());
            for (page, slot, bytes) in steps {
                // These pages all want the same place at hand.
                let (address, word) = (page * PAGE_BYTES * AT_HAND as u64 + slot * 8, NonZeroU64::new(bytes).unwrap());
                match plain.remove(&address) {
                    Some(old) => prop_assert_eq!((addresses.remove(address), addresses.remove(address)), (Some(old), None)),
                    None => prop_assert_eq!(addresses.insert(address, bytes, word), plain.insert(address, word)),
                }
            }
        }
    }
}
