//! Another process's memory, with the pages that were read lately kept. Following references reads a few words at a
//! time, mostly near words that were read before.

use crate::abi::pointers::WORD_BYTES;
use crate::memory::{Memory, PAGE_BYTES};
use std::cell::RefCell;
use std::sync::Arc;

const WORD: usize = WORD_BYTES as usize;
/// How many pages are kept. Each has one place, by its number.
const PAGES: usize = 1 << 14;
/// A read of more words than this goes past the kept pages.
const LONG_WORDS: usize = 1024;
/// No longer string is read.
const MAX_C_STRING_WORDS: usize = 128;

#[derive(Clone, Default)]
struct Page {
    start: u64,
    /// It has no words if it can't be read.
    words: Vec<u64>,
}

#[derive(Clone)]
pub struct Cached<'a> {
    /// The memory itself, with the mappings that it had when the search began.
    pub direct: &'a Memory,
    /// The same with a later list of its mappings, since a running program's heap grows.
    renewed: RefCell<Option<Arc<Memory>>>,
    pages: RefCell<Vec<Page>>,
}

impl<'a> Cached<'a> {
    pub fn new(direct: &'a Memory) -> Cached<'a> {
        Cached { direct, renewed: RefCell::default(), pages: RefCell::new(vec![Page::default(); PAGES]) }
    }

    /// Forgets all that was read, and finds the memory that has been mapped since.
    pub fn renew(&self) {
        for page in self.pages.borrow_mut().iter_mut() {
            page.start = 0;
            page.words.clear();
        }
        self.renewed.replace(self.direct.reopen().ok().map(Arc::new));
    }

    /// Gives `read` the memory as it is now, past the kept pages.
    pub fn now<T>(&self, read: impl FnOnce(&Memory) -> T) -> T {
        read(self.renewed.borrow().as_deref().unwrap_or(self.direct))
    }

    /// Gives `read` the words from an address to the end of its page. There are none if the address is not aligned.
    fn rest_of_page<T>(&self, address: u64, read: impl FnOnce(&[u64]) -> T) -> T {
        let (start, mut pages) = (address - address % PAGE_BYTES, self.pages.borrow_mut());
        let page = &mut pages[(start / PAGE_BYTES) as usize % PAGES];
        if !address.is_multiple_of(WORD_BYTES)
            || page.start != start && self.now(|memory| memory.region(start).is_none())
        {
            return read(&[]);
        }
        if page.start != start {
            page.start = start;
            self.now(|memory| memory.read_words(start, PAGE_BYTES as usize / WORD, &mut page.words));
        }
        read(page.words.get((address - start) as usize / WORD..).unwrap_or_default())
    }

    pub fn word(&self, address: u64) -> Option<u64> {
        self.rest_of_page(address, |words| words.first().copied())
    }

    /// The word at a distance from a pointer, which may be anything.
    pub fn field(&self, object: u64, offset: u64) -> Option<u64> {
        self.word(object.checked_add(offset)?)
    }

    /// As [`Cached::field`], but nothing for a null pointer.
    pub fn pointer(&self, object: u64, offset: u64) -> Option<u64> {
        self.field(object, offset).filter(|&pointer| pointer != 0)
    }

    /// As many of `count` words as can be read.
    pub fn words(&self, address: u64, count: usize) -> Vec<u64> {
        if count > LONG_WORDS {
            return self.now(|memory| memory.words(address, count));
        }
        let mut all = Vec::with_capacity(count);
        while all.len() < count {
            let before = all.len();
            let next = address.saturating_add(before as u64 * WORD_BYTES);
            self.rest_of_page(next, |words| all.extend(words.iter().take(count - before)));
            if all.len() == before {
                break;
            }
        }
        all
    }

    /// As many of `count` bytes as can be read, from any address.
    pub fn bytes(&self, address: u64, count: usize) -> Vec<u8> {
        let skipped = address as usize % WORD;
        let words = self.words(address - skipped as u64, (skipped + count).div_ceil(WORD));
        words.into_iter().flat_map(u64::to_le_bytes).skip(skipped).take(count).collect()
    }

    pub fn c_string(&self, address: u64) -> Option<String> {
        let bytes = self.bytes(address, MAX_C_STRING_WORDS * WORD);
        Some(std::ffi::CStr::from_bytes_until_nul(&bytes).ok()?.to_str().ok()?.to_owned())
    }
}
