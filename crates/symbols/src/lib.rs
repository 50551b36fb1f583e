//! Reads programs and libraries: the functions and lines at their addresses, the names of their variables, and where
//! their data lies once they are loaded.
//!
//! No other crate of a run's analysis knows an object format. Each format is one folder, which supplies the items that
//! are exported from `format` below, in terms of the plain values of this file. ELF, with DWARF, is the only one so far.

mod demangle;
mod elf;

pub use demangle::{demangle, demangle_type};
use elf as format;
pub use format::{ModuleSymbols, Variables, can_be_read_from_a_copy, describe, loaded_layout};
use std::ops::Range;

/// What can be said of a module's file without reading its symbols.
pub struct Description {
    /// The id that the linker gave it, in hexadecimal. It is empty if there is none.
    pub build_id: String,
    /// The size of the debug info that is in the file itself.
    pub debug_info_bytes: u64,
}

/// Where the parts of a module lie in a process's memory.
pub struct LoadedLayout {
    /// What was added to the addresses in its file as it was loaded.
    pub bias: u64,
    /// Where its headers say that its global variables are.
    pub data: Vec<Range<u64>>,
    /// How much room its thread-local variables take in each thread.
    pub thread_local_bytes: u64,
}

/// Where a variable lives, which says what its offset counts from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Storage {
    /// Its offset is an address of the module's file.
    Global,
    /// Its offset counts from the start of the module's thread-local variables.
    ThreadLocal,
}
