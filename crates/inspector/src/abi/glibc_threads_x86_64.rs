//! Where glibc keeps a thread's own variables on x86-64. The thread pointer leads to its *descriptor*, and the variables
//! of the modules that were loaded with the program lie just below that.

use super::x86_64::WORD_BYTES;
use crate::memory::Memory;
use std::ops::Range;

/// Where the descriptor points to the table of each module's variables.
const TABLE: u64 = 8;
/// An entry of that table says where a module's variables are, and what to free. The pointer leads to an entry that
/// has a generation instead, and the one before it has the table's length.
const ENTRY_WORDS: usize = 2;
const ENTRY_BYTES: u64 = ENTRY_WORDS as u64 * WORD_BYTES;
/// No more of the table is read.
const MAX_MODULES: u64 = 1024;
/// The part of the descriptor that has the values of `pthread_setspecific`.
const SPECIFIC: Range<u64> = 0x310..0x610;
/// Variables that are further below the descriptor than this are in a block of their own.
const MAX_STATIC_BYTES: u64 = 1 << 24;

/// Where one thread has its own variables.
pub struct ThreadLocals {
    /// Where those of the program itself start.
    pub of_program: Option<u64>,
    /// Those that lie just below the descriptor.
    pub below_descriptor: Range<u64>,
    /// The values of `pthread_setspecific`.
    pub specific: Range<u64>,
    /// The addresses of those of modules that were loaded later. Each is in a block of the heap, if the thread has any.
    pub in_blocks: Vec<u64>,
}

/// Reads the descriptor at an address. Nothing if none is there: the stack of a thread that has ended may have been
/// unmapped, and something else be in its place.
pub fn thread_locals(descriptor: u64, memory: &Memory) -> Option<ThreadLocals> {
    // A descriptor starts with its own address.
    if memory.word(descriptor) != Some(descriptor) {
        return None;
    }
    let table = memory.field(descriptor, TABLE).unwrap_or(0);
    let length = memory.word(table.wrapping_sub(ENTRY_BYTES)).unwrap_or(0).min(MAX_MODULES);
    let entries = memory.words(table.wrapping_add(ENTRY_BYTES), length as usize * ENTRY_WORDS);
    let is_static = |place: &u64| {
        (1..MAX_STATIC_BYTES).contains(&descriptor.wrapping_sub(*place))
            && memory.region(*place).is_some_and(|region| region.addresses.contains(&descriptor))
    };
    let (below, in_blocks): (Vec<u64>, Vec<u64>) = entries.iter().copied().step_by(ENTRY_WORDS).partition(is_static);
    Some(ThreadLocals {
        of_program: entries.first().copied(),
        below_descriptor: below.into_iter().min().unwrap_or(descriptor)..descriptor,
        specific: descriptor + SPECIFIC.start..descriptor + SPECIFIC.end,
        in_blocks,
    })
}
