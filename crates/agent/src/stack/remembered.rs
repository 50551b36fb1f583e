//! Recognises a stack without walking it.
//!
//! An entry lists where each return address sat and what it was. If those words are unchanged it is the same
//! stack, and they can all be read at once, where a walk needs each frame to find the next. Stacks that agree on
//! their inner frames form a tree: the first word that differs, and its value, lead to the next entry, which
//! lists only the rest.

use crate::hook::Caller;
use crate::os::Pages;

/// One word that a walk depended on.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Slot {
    pub address: usize,
    pub value: usize,
}

#[derive(Clone, Copy)]
struct Entry {
    key: u64,
    start: u32,
    length: u32,
    number: u32,
}

/// Where a search ended: the key for the new entry, and how many slots the entries before it account for.
#[derive(Clone, Copy)]
pub struct Miss {
    key: u64,
    known: usize,
}

pub struct Remembered {
    /// Open addressing; key 0 is empty. It is kept at most half full.
    entries: Pages<Entry>,
    slots: Pages<Slot>,
    entries_used: usize,
    slots_used: usize,
}

/// A hash of two words that is never zero.
#[inline(always)]
pub fn mix(a: u64, b: u64) -> u64 {
    let product = u128::from(a ^ 0x243f_6a88_85a3_08d3) * u128::from(b ^ 0x9e37_79b9_7f4a_7c15);
    (product as u64 ^ (product >> 64) as u64) | 1 << 63
}

impl Remembered {
    const FIRST_ENTRIES: usize = 1 << 9;
    const MOST_ENTRIES: usize = 1 << 19;
    const SLOTS_PER_ENTRY: usize = 16;

    pub fn new() -> Option<Remembered> {
        Remembered::with_room(Self::FIRST_ENTRIES)
    }

    fn with_room(entries: usize) -> Option<Remembered> {
        // SAFETY: entries and slots are plain integers.
        let (entries, slots) = unsafe { (Pages::zeroed(entries)?, Pages::zeroed(entries * Self::SLOTS_PER_ENTRY)?) };
        Some(Remembered { entries, slots, entries_used: 0, slots_used: 0 })
    }

    pub fn forget(&mut self) {
        match Remembered::new() {
            Some(fresh) => *self = fresh,
            None => self.clear(),
        }
    }

    fn clear(&mut self) {
        self.entries.iter_mut().for_each(|entry| entry.key = 0);
        (self.entries_used, self.slots_used) = (0, 0);
    }

    /// Where `key` is, or would go.
    #[inline(always)]
    fn place(entries: &[Entry], key: u64) -> usize {
        let mask = entries.len() - 1;
        let mut index = key as usize & mask;
        // SAFETY: the length is a power of two, so a masked index is in range.
        while ![key, 0].contains(&unsafe { entries.get_unchecked(index) }.key) {
            index = (index + 1) & mask;
        }
        index
    }

    /// The number of the current stack. `api` tells apart device calls made through one function pointer.
    ///
    /// # Safety
    /// The slots inserted under this stack pointer must be readable.
    #[inline(always)]
    pub unsafe fn find(&self, caller: Caller, api: u16) -> Result<u32, Miss> {
        let mut miss =
            Miss { key: mix(caller.sp as u64, caller.return_address() as u64 ^ u64::from(api) << 48), known: 0 };
        loop {
            // SAFETY: `place` gives an index in range, and an entry's slots were in range when it was inserted.
            let (entry, slots) = unsafe {
                let entry = self.entries.get_unchecked(Self::place(&self.entries, miss.key));
                if entry.key == 0 {
                    return Err(miss);
                }
                (entry, self.slots.get_unchecked(entry.start as usize..(entry.start + entry.length) as usize))
            };
            // SAFETY: the caller vouches for the addresses.
            let now = |slot: &Slot| unsafe { (slot.address as *const usize).read_volatile() };
            let same = |four: &[Slot]| four.iter().fold(0, |changed, slot| changed | now(slot) ^ slot.value) == 0;
            let checked = slots.chunks_exact(4).take_while(|four| same(four)).count() * 4;
            let Some(rest) = slots[checked..].iter().position(|slot| now(slot) != slot.value) else {
                return Ok(entry.number);
            };
            let index = checked + rest;
            miss = Miss { key: mix(miss.key + index as u64, now(&slots[index]) as u64), known: miss.known + index + 1 };
        }
    }

    /// Remembers the stack that `find` missed, and numbers it. Numbers start at 3 and are reused after forgetting.
    pub fn insert(&mut self, miss: Miss, slots: &[Slot]) -> Option<u32> {
        let rest = slots.get(miss.known..)?;
        if (self.entries_used + 1) * 2 > self.entries.len() || self.slots_used + rest.len() > self.slots.len() {
            // Forgetting takes away the entries that led to this one, so it is remembered next time.
            return match self.grow() {
                Some(()) => self.insert(miss, slots),
                None => {
                    self.clear();
                    None
                }
            };
        }
        let number = self.entries_used as u32 + 3;
        let place = Self::place(&self.entries, miss.key);
        self.entries[place] = Entry { key: miss.key, start: self.slots_used as u32, length: rest.len() as u32, number };
        self.slots[self.slots_used..][..rest.len()].copy_from_slice(rest);
        self.entries_used += 1;
        self.slots_used += rest.len();
        Some(number)
    }

    fn grow(&mut self) -> Option<()> {
        let mut larger = Remembered::with_room(Some(self.entries.len() * 4).filter(|&n| n <= Self::MOST_ENTRIES)?)?;
        for entry in self.entries.iter().filter(|entry| entry.key != 0) {
            let place = Self::place(&larger.entries, entry.key);
            larger.entries[place] = *entry;
        }
        larger.slots[..self.slots_used].copy_from_slice(&self.slots[..self.slots_used]);
        (self.entries, self.slots) = (larger.entries, larger.slots);
        Some(())
    }
}
