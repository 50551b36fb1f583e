//! Where glibc keeps a thread's own variables. Those of the modules that were loaded with the program are *static*, and lie
//! beside the thread's *descriptor*: below it on x86-64, and above it on aarch64.

use super::pointers::WORD_BYTES;
use super::thread_locals::ThreadLocals;
use crate::memory::Memory;
use std::ops::Range;

/// Each thread has a pointer to a table, an entry of which says where a module's variables are, and what to free. The pointer leads to an entry that
/// has a generation instead, and the one before it has the table's length.
const ENTRY_WORDS: usize = 2;
const ENTRY_BYTES: u64 = ENTRY_WORDS as u64 * WORD_BYTES;
/// No more of the table is read.
const MAX_MODULES: u64 = 1024;
/// Variables that are further from the descriptor than this are in a block of their own.
const MAX_STATIC_BYTES: u64 = 1 << 24;

/// Nothing if no descriptor of glibc's is at the address.
pub fn thread_locals(descriptor: u64, memory: &Memory) -> Option<ThreadLocals> {
    below(descriptor, memory).or_else(|| above(descriptor, memory))
}

fn below(descriptor: u64, memory: &Memory) -> Option<ThreadLocals> {
    /// Where the descriptor points to the table, and where it has the values of `pthread_setspecific`.
    const TABLE: u64 = 8;
    const SPECIFIC: Range<u64> = 0x310..0x610;
    // A descriptor starts with its own address.
    (memory.word(descriptor) == Some(descriptor)).then_some(())?;
    let places = places_in_table(memory.field(descriptor, TABLE).unwrap_or(0), memory);
    let (statics, in_blocks): (Vec<u64>, Vec<u64>) =
        places.iter().partition(|&&place| is_just_below(place, descriptor, memory));
    Some(ThreadLocals {
        of_program: places.first().copied(),
        statics: statics.into_iter().min().unwrap_or(descriptor)..descriptor,
        others: Vec::from_iter(Some(descriptor + SPECIFIC.start..descriptor + SPECIFIC.end)),
        in_blocks,
    })
}

fn above(descriptor: u64, memory: &Memory) -> Option<ThreadLocals> {
    /// The pointer to the table follows the descriptor, whose size depends on glibc's version.
    const SIZES: Range<u64> = 0x600..0x900;
    const SPECIFIC: Range<u64> = 0x110..0x410;
    /// The first module's variables follow that pointer, after no more padding than this.
    const MAX_PADDING_BYTES: u64 = 4096;
    /// The table does not say where the last module's variables end. So many bytes of them are read.
    const LAST_MODULE_BYTES: u64 = 4096;
    SIZES.step_by(ENTRY_BYTES as usize).find_map(|size| {
        let (start, table) = (descriptor.checked_add(size + ENTRY_BYTES)?, memory.field(descriptor, size)?);
        let places = places_in_table(table, memory);
        (start..start + MAX_PADDING_BYTES).contains(places.first()?).then_some(())?;
        let (statics, in_blocks): (Vec<u64>, Vec<u64>) =
            places.iter().partition(|&&place| is_just_below(descriptor, place, memory));
        let last = statics.into_iter().max()?;
        // The main thread's first table comes next.
        let next = Some(table - ENTRY_BYTES).filter(|&next| next > last).unwrap_or(u64::MAX);
        Some(ThreadLocals {
            of_program: places.first().copied(),
            statics: start..(last + LAST_MODULE_BYTES).min(next).min(memory.region(last)?.addresses.end),
            others: Vec::from_iter(Some(descriptor + SPECIFIC.start..descriptor + SPECIFIC.end)),
            in_blocks,
        })
    })
}

/// Where each module's variables are.
fn places_in_table(table: u64, memory: &Memory) -> Vec<u64> {
    let length = memory.word(table.wrapping_sub(ENTRY_BYTES)).unwrap_or(0).min(MAX_MODULES);
    let entries = memory.words(table.wrapping_add(ENTRY_BYTES), length as usize * ENTRY_WORDS);
    entries.iter().copied().step_by(ENTRY_WORDS).collect()
}

fn is_just_below(lower: u64, upper: u64, memory: &Memory) -> bool {
    (1..MAX_STATIC_BYTES).contains(&upper.wrapping_sub(lower))
        && memory.region(lower).is_some_and(|region| region.addresses.contains(&upper))
}
