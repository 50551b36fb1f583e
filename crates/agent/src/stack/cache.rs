//! A table that all threads share without a lock, and that forked children inherit. It may forget anything.
//!
//! An entry holds its key mixed with its value. One that is read while it is being written matches no key.

use crate::hash;
use crate::os::lasting;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

pub type Value = [u64; 2];

#[repr(C, align(32))]
struct Entry {
    check: AtomicU64,
    value: [AtomicU64; 2],
}

impl Entry {
    #[inline(always)]
    fn read(&self) -> (u64, Value) {
        let value = [self.value[0].load(Relaxed), self.value[1].load(Relaxed)];
        (self.check.load(Relaxed) ^ value[0] ^ value[1].rotate_left(32), value)
    }

    fn write(&self, (key, value): (u64, Value)) {
        self.value[0].store(value[0], Relaxed);
        self.value[1].store(value[1], Relaxed);
        self.check.store(key ^ value[0] ^ value[1].rotate_left(32), Relaxed);
    }
}

/// It has two to the power of `BITS` pairs of entries. No key may be zero.
#[derive(Clone, Copy)]
pub struct Cache<const BITS: u32>(&'static [[Entry; 2]]);

impl<const BITS: u32> Cache<BITS> {
    pub fn new() -> Option<Self> {
        // SAFETY: zeros are an entry with the key zero.
        Some(Cache(unsafe { lasting::zeroed(1 << BITS)? }))
    }

    #[inline(always)]
    fn pair(&self, key: u64) -> &[Entry; 2] {
        let index = hash::place(key as usize, 1 << BITS);
        // SAFETY: the index has only `BITS` bits.
        unsafe { self.0.get_unchecked(index) }
    }

    #[inline(always)]
    pub fn get(&self, key: u64) -> Option<Value> {
        self.pair(key).iter().map(Entry::read).find(|&(found, _)| found == key).map(|(_, value)| value)
    }

    pub fn put(&self, key: u64, value: Value) {
        let [newer, older] = self.pair(key);
        older.write(newer.read());
        newer.write((key, value));
    }
}
