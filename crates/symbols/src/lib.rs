//! Reads programs and libraries: the functions and lines at their addresses, the names of their variables, and where
//! their data lies once they are loaded.
//!
//! No other crate of a run's analysis knows an object format. Each format is one folder, in terms of the plain values of
//! this file, and [`module`] asks each in turn. All are read on every system, as recordings are.

mod demangle;
mod dwarf;
mod elf;
mod module;
mod pe;

pub use demangle::{demangle, demangle_type};
pub use elf::can_be_read_from_a_copy;
pub use module::{ModuleSymbols, Variables, describe, loaded_layout};

use memmap2::Mmap;
use std::fs::File;
use std::ops::Range;

fn map(file: &File) -> Option<Mmap> {
    // SAFETY: the mapping is only read, and stays valid unless the file is written over. Installers replace a library
    // instead, and the collector reads a program from a private copy where it can.
    unsafe { Mmap::map(file).ok() }
}

/// A variable in a module's tables.
struct Variable {
    storage: Storage,
    offsets: Range<u64>,
    symbol: String,
}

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
    /// The address of the table that describes those instead, in a module of Windows.
    pub thread_local_table: Option<u64>,
}

/// Where a variable lives, which says what its offset counts from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Storage {
    /// Its offset is an address of the module's file.
    Global,
    /// Its offset counts from the start of the module's thread-local variables.
    ThreadLocal,
}
