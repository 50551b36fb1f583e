//! Remembers how a thread went from one native stack to the next, since a loop does so in the same way in every pass.
//!
//! A *route* is what one walk found: where each new return address lay, and what it was. To check those words takes no
//! unwind rules, and they can all be fetched at once. A route is only a guess until it has been checked, so a wrong or
//! forgotten one costs time and nothing else.

use crate::os::lasting;
use leakline_wire::ring::prefetch_for_write;

/// All routes lie one after the other in so many words. When those are used up, they are forgotten.
const WORDS: usize = 1 << PLACE_BITS;
const PLACE_BITS: u32 = 18;
const INDEX_LENGTH: usize = 1 << 16;
/// A route begins with its first key, and with a word that has the next route, how many levels it keeps, and its length.
const HEAD_WORDS: usize = 2;
const WORDS_IN_A_CACHE_LINE: usize = 8;

/// Where a route begins. None does at zero.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Route(u32);

/// A return address, and how far above the innermost one it lies.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Mark(u64);

impl Mark {
    /// Above these, an address of code has at most a signature.
    const VALUE_BITS: u32 = 48;

    /// Nothing if the distance is too large.
    pub fn new(distance: usize, value: usize) -> Option<Mark> {
        let words = u16::try_from(distance / size_of::<usize>()).ok()?;
        Some(Mark((value as u64) << (u64::BITS - Mark::VALUE_BITS) | u64::from(words)))
    }

    /// In bytes.
    #[inline(always)]
    pub fn distance(self) -> usize {
        usize::from(self.0 as u16) * size_of::<usize>()
    }

    #[inline(always)]
    pub fn has(self, value: usize) -> bool {
        ((self.0 >> (u64::BITS - Mark::VALUE_BITS)) ^ value as u64) << (u64::BITS - Mark::VALUE_BITS) == 0
    }
}

pub struct Routes {
    words: &'static mut [Mark; WORDS],
    used: usize,
    /// By a key: a route, below some more bits of that key.
    index: &'static mut [u32; INDEX_LENGTH],
    /// The route that was taken last, and the one that followed it the time before.
    last: Route,
    expected: Route,
}

#[inline(always)]
fn place_and_tag(key: u64) -> (usize, u32) {
    (key as usize % INDEX_LENGTH, (key >> 16) as u32 >> PLACE_BITS)
}

impl Routes {
    pub fn new() -> Option<Routes> {
        // SAFETY: both are integers.
        let (words, index) = unsafe { (lasting::zeroed(1)?.first_mut()?, lasting::zeroed(1)?.first_mut()?) };
        Some(Routes { words, used: HEAD_WORDS, index, last: Route(0), expected: Route(0) })
    }

    #[inline(always)]
    fn word(&self, route: Route, offset: usize) -> u64 {
        self.words[(route.0 as usize + offset) % WORDS].0
    }

    /// The route that followed the last one before, if its first key was this one.
    #[inline(always)]
    pub fn expected(&self, first_key: u64) -> Option<Route> {
        (self.word(self.expected, 0) == first_key).then_some(self.expected)
    }

    #[inline(always)]
    pub fn find(&self, key: u64) -> Option<Route> {
        let (place, tag) = place_and_tag(key);
        let entry = self.index[place];
        (entry >> PLACE_BITS == tag && entry != 0).then_some(Route(entry % WORDS as u32))
    }

    /// How many levels a route keeps, and its marks, innermost first. The last mark is the innermost level that it keeps.
    #[inline(always)]
    pub fn read(&self, route: Route) -> (usize, &[Mark]) {
        let (head, start) = (self.word(route, 1), route.0 as usize + HEAD_WORDS);
        (usize::from((head >> 16) as u16), &self.words[start..start + usize::from(head as u16)])
    }

    /// Notes that the thread has taken a route. The next one is fetched while the program goes on.
    #[inline(always)]
    pub fn take(&mut self, route: Route) {
        if route != self.expected {
            let head = &mut self.words[(self.last.0 as usize + 1) % WORDS].0;
            *head = u64::from(route.0) << 32 | u64::from(*head as u32);
        }
        (self.last, self.expected) = (route, Route((self.word(route, 1) >> 32) as u32));
        for line in 0..3 {
            prefetch_for_write(&self.words[(self.expected.0 as usize + line * WORDS_IN_A_CACHE_LINE) % WORDS]);
        }
    }

    /// Remembers a route under `key`, and takes it. `first_key` is the one that the search for it began with.
    pub fn add(
        &mut self,
        (first_key, key): (u64, u64),
        kept: usize,
        marks: impl ExactSizeIterator<Item = Option<Mark>>,
    ) {
        let length = marks.len();
        if self.used + HEAD_WORDS + length > WORDS {
            self.index.fill(0);
            self.words[1] = Mark(0);
            (self.used, self.last, self.expected) = (HEAD_WORDS, Route(0), Route(0));
        }
        let head = [first_key, (kept << 16 | length) as u64].map(|word| Some(Mark(word)));
        for (word, mark) in self.words[self.used..].iter_mut().zip(head.into_iter().chain(marks)) {
            let Some(mark) = mark else { return };
            *word = mark;
        }
        let (route, (place, tag)) = (Route(self.used as u32), place_and_tag(key));
        self.index[place] = tag << PLACE_BITS | route.0;
        self.used += HEAD_WORDS + length;
        self.take(route);
    }
}
