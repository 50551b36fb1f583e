//! The set of blocks in the sample, so that the free of any other costs two reads. It has one bit for every 8 bytes of
//! addresses, and takes up memory only where a bit has been set.

use crate::arch::ADDRESS_BITS;
use crate::os::Pages;
use crate::record::session;
use leakline_wire::Gap;
use std::ptr::null_mut;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicPtr, AtomicU64};

/// Each region of 1 GiB of addresses has a map of its own.
const REGION_BITS: u32 = 30;
const REGIONS: usize = 1 << (ADDRESS_BITS - REGION_BITS);
/// A word of a map has 64 bits for 8 bytes each, and so covers two to this power of bytes.
const WORD_BITS: u32 = 9;
const WORDS: usize = 1 << (REGION_BITS - WORD_BITS);

static MAPS: [AtomicPtr<AtomicU64>; REGIONS] = [const { AtomicPtr::new(null_mut()) }; REGIONS];

#[inline(always)]
fn map_of(block: usize) -> &'static AtomicPtr<AtomicU64> {
    &MAPS[(block >> REGION_BITS) % REGIONS]
}

/// The word that has the block's bit, and that bit. Nothing if its region has no map yet.
#[inline(always)]
fn bit(block: usize) -> Option<(&'static AtomicU64, u64)> {
    let map = map_of(block).load(Acquire);
    // SAFETY: a map has `WORDS` words, and is never freed.
    (!map.is_null()).then(|| (unsafe { &*map.add((block >> WORD_BITS) % WORDS) }, 1 << ((block >> 3) % 64)))
}

/// Adds a block to the set. Returns whether there was room.
#[inline(never)]
pub fn insert(block: usize) -> bool {
    if bit(block).is_none()
        && let Some(new) = Pages::words(WORDS).map(Pages::into_raw)
        && map_of(block).compare_exchange(null_mut(), new.cast(), AcqRel, Acquire).is_err()
    {
        // SAFETY: another thread was first, so nobody else has seen these pages.
        drop(unsafe { Pages::from_raw(new, WORDS) });
    }
    let Some((word, bit)) = bit(block) else {
        session::report(Gap::LostEvents);
        return false;
    };
    word.fetch_or(bit, Relaxed);
    true
}

/// Takes a block out. Returns whether it was in the set.
#[inline(always)]
pub fn remove(block: usize) -> bool {
    bit(block).is_some_and(|(word, bit)| word.load(Relaxed) & bit != 0 && word.fetch_and(!bit, Relaxed) & bit != 0)
}

#[inline(always)]
pub fn contains(block: usize) -> bool {
    bit(block).is_some_and(|(word, bit)| word.load(Relaxed) & bit != 0)
}
