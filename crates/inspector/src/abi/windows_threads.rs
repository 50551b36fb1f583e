//! Where Windows keeps a thread's own variables. Its descriptor is the *thread environment block*.

use super::pointers::WORD_BYTES;
use super::thread_locals::ThreadLocals;
use crate::memory::Memory;
use crate::modules::Module;
use std::ops::Range;

const OWN_ADDRESS: u64 = 0x30;
/// It points to an array, which has for each module that has such variables where they are.
const MODULES: u64 = 0x58;
/// The values of `TlsSetValue`: the first in the block itself, and the others in an array that it points to.
const SLOTS: Range<u64> = 0x1480..0x1680;
const MORE_SLOTS: u64 = 0x1780;
const MORE_SLOTS_BYTES: u64 = 1024 * WORD_BYTES;
/// No more of one module's variables are read.
const MAX_BYTES: u64 = 1 << 24;

/// Nothing if no such block is at the address.
pub fn thread_locals(descriptor: u64, modules: &[Module], memory: &Memory) -> Option<ThreadLocals> {
    // A descriptor of glibc's starts with its own address, and this does not.
    (memory.word(descriptor)? != descriptor && memory.field(descriptor, OWN_ADDRESS)? == descriptor).then_some(())?;
    let of_module = |module: &Module| {
        // The table says where the variables' first values start and end, and where the module's index is kept.
        let &[start, end, index] = &memory.words(module.thread_local_table?, 3)[..] else { return None };
        let index = u64::from(memory.word(index)? as u32);
        let first = memory.field(memory.field(descriptor, MODULES)?, index * WORD_BYTES)?;
        Some(first..first.checked_add(end.checked_sub(start)?.min(MAX_BYTES))?)
    };
    let more_slots = memory.field(descriptor, MORE_SLOTS).map(|first| first..first.saturating_add(MORE_SLOTS_BYTES));
    let others = modules.iter().filter_map(of_module).chain(more_slots).collect();
    let statics = descriptor + SLOTS.start..descriptor + SLOTS.end;
    Some(ThreadLocals { of_program: None, statics, others, in_blocks: Vec::new() })
}
