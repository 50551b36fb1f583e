//! What the inspector assumes about the machine, the C library and the C++ compiler. Each file is named for one of them.
//! Which of several fits is told from the memory itself.

pub mod glibc_malloc;
mod glibc_threads;
mod itanium_classes;
mod microsoft_classes;
pub mod pointers;
mod thread_locals;
mod windows_threads;

pub use thread_locals::ThreadLocals;

use crate::memory::Memory;
use crate::modules::Module;

/// Reads the descriptor of a thread at an address. Nothing if none is there: the stack of a thread that has ended may have
/// been unmapped, and something else be in its place.
pub fn thread_locals(descriptor: u64, modules: &[Module], memory: &Memory) -> Option<ThreadLocals> {
    windows_threads::thread_locals(descriptor, modules, memory)
        .or_else(|| glibc_threads::thread_locals(descriptor, memory))
}

/// The class of the object at an address, if it has a virtual table.
pub fn class_of(memory: &Memory, address: u64) -> Option<String> {
    class_with_table(memory, memory.word(address)?)
}

/// The class whose virtual table is at an address.
pub fn class_with_table(memory: &Memory, table: u64) -> Option<String> {
    itanium_classes::class_with_table(memory, table).or_else(|| microsoft_classes::class_with_table(memory, table))
}
