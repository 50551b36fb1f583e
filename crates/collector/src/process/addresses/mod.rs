//! A map from addresses to words, for the millions of small blocks that lie side by side.
//!
//! A program takes and frees those a page at a time, so each page of them gets a short list, and the last few pages are
//! kept in a cache. A block then costs little more than its word, though one that is alone in its page bears the page's
//! hundred bytes or so. Larger blocks never have enough neighbours to pay for a page, and go in a hash table.

mod page;

use page::{Page, SLOTS};
use rustc_hash::FxHashMap;
use std::num::NonZeroU64;

/// Allocators align their blocks to this. A block at any other address goes in the hash table.
const ALIGNMENT: u64 = 16;
const PAGE_BYTES: u64 = SLOTS as u64 * ALIGNMENT;
/// A block of up to this size goes in a page.
const SMALL_BYTES: u64 = PAGE_BYTES / 4;
const CACHED_PAGES: usize = 2048;

pub struct Addresses {
    /// Pages that were used lately, each at its number modulo the length. A page is here or in `pages`, never in both.
    cache: Box<[Option<Box<Page>>; CACHED_PAGES]>,
    pages: FxHashMap<u64, Box<Page>>,
    /// The large and the unaligned blocks, by address.
    others: FxHashMap<u64, NonZeroU64>,
}

impl Default for Addresses {
    fn default() -> Addresses {
        Addresses {
            cache: Box::new([const { None }; CACHED_PAGES]),
            pages: FxHashMap::default(),
            others: FxHashMap::default(),
        }
    }
}

#[inline(always)]
fn slot_of(address: u64) -> u8 {
    (address % PAGE_BYTES / ALIGNMENT) as u8
}

fn blocks_of(page: &Page) -> impl Iterator<Item = (u64, NonZeroU64)> {
    page.iter().map(|(slot, word)| (page.number * PAGE_BYTES + u64::from(slot) * ALIGNMENT, word))
}

impl Addresses {
    /// The page of an aligned address, if it has one or `create` is set.
    #[inline(always)]
    fn page(&mut self, address: u64, create: bool) -> Option<&mut Page> {
        let number = address.is_multiple_of(ALIGNMENT).then_some(address / PAGE_BYTES)?;
        let place = number as usize % CACHED_PAGES;
        if self.cache[place].as_ref().is_none_or(|page| page.number != number) {
            self.fetch(number, place, create)?;
        }
        self.cache[place].as_deref_mut()
    }

    /// Moves a page into the cache, and the one that was at its place out.
    #[inline(never)]
    fn fetch(&mut self, number: u64, place: usize, create: bool) -> Option<()> {
        let page = self.pages.remove(&number).or_else(|| create.then(|| Box::new(Page::new(number))))?;
        if let Some(mut old) = self.cache[place].replace(page).filter(|old| !old.is_empty()) {
            old.tighten();
            self.pages.insert(old.number, old);
        }
        Some(())
    }

    /// The blocks in pages and then the others, each in the order of their addresses.
    pub fn iter(&self) -> impl Iterator<Item = (u64, NonZeroU64)> {
        let cache = self.cache.iter().flatten().map(|page| (page.number, page));
        let mut pages: Vec<_> = cache.chain(self.pages.iter().map(|(&number, page)| (number, page))).collect();
        let mut others: Vec<_> = self.others.iter().map(|(&address, &word)| (address, word)).collect();
        pages.sort_unstable_by_key(|&(number, _)| number);
        others.sort_unstable_by_key(|&(address, _)| address);
        pages.into_iter().flat_map(|(_, page)| blocks_of(page)).chain(others)
    }

    /// The word of a block that is too large to be in a page.
    pub fn of_large(&self, address: u64) -> Option<NonZeroU64> {
        self.others.get(&address).copied()
    }

    /// Replaces every word.
    pub fn change(&mut self, changed: impl Fn(NonZeroU64) -> NonZeroU64) {
        let pages = self.cache.iter_mut().flatten().chain(self.pages.values_mut());
        let words = pages.flat_map(|page| page.words_mut());
        words.chain(self.others.values_mut()).for_each(|word| *word = changed(*word));
    }

    /// Stores the word for a block of this size. Returns that of a block which it replaces.
    #[inline(always)]
    pub fn insert(&mut self, address: u64, bytes: u64, word: NonZeroU64) -> Option<NonZeroU64> {
        if bytes <= SMALL_BYTES
            && let Some(page) = self.page(address, true)
        {
            return page.insert(slot_of(address), word);
        }
        self.remove_small(address).or(self.others.insert(address, word))
    }

    #[inline(always)]
    pub fn remove(&mut self, address: u64) -> Option<NonZeroU64> {
        self.remove_small(address).or_else(|| self.others.remove(&address))
    }

    #[inline(always)]
    fn remove_small(&mut self, address: u64) -> Option<NonZeroU64> {
        self.page(address, false)?.remove(slot_of(address))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn sparse_pages_lose_nothing() {
        let (mut addresses, count) = (Addresses::default(), 4 * CACHED_PAGES as u64);
        let word = |page: u64| NonZeroU64::new(page).unwrap();
        (1..=count).for_each(|page| assert_eq!(addresses.insert(page * PAGE_BYTES + 32, 8, word(page)), None));
        assert_eq!(addresses.iter().count() as u64, count);
        (1..=count).for_each(|page| assert_eq!(addresses.remove(page * PAGE_BYTES + 32), Some(word(page))));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn it_agrees_with_a_plain_map(steps in prop::collection::vec((0u64..3, 0u64..21, 1u64..2000), 1..400)) {
            let (mut addresses, mut plain) = (Addresses::default(), FxHashMap::default());
            for (page, place, bytes) in steps {
                // These pages all want the same place in the cache, and every other address is not aligned.
                let (address, word) = (page * PAGE_BYTES * CACHED_PAGES as u64 + place * 200, NonZeroU64::new(bytes).unwrap());
                match plain.remove(&address) {
                    Some(old) => prop_assert_eq!((addresses.remove(address), addresses.remove(address)), (Some(old), None)),
                    None => prop_assert_eq!(addresses.insert(address, bytes, word), plain.insert(address, word)),
                }
            }
            prop_assert_eq!(addresses.iter().count(), plain.len());
            prop_assert_eq!(FxHashMap::from_iter(addresses.iter()), plain);
        }
    }
}
