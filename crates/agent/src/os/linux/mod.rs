//! Linux with glibc. System calls are made directly: libc's wrappers set `errno`, may be cancellation points, and may
//! be hooked, by the agent or by somebody else.

pub mod allocators;
pub mod copy;
pub mod door;
pub mod elf;
pub mod exceptions;
pub mod exits;
pub mod file;
pub mod forks;
pub mod imports;
pub mod late;
pub mod library;
mod loaded;
pub mod loader;
pub mod mapping;
mod maps;
pub mod memory;
pub mod module;
pub mod next;
mod older;
pub mod process;
pub mod rewrite;
pub mod search;
pub mod sharing;
pub mod threads;

pub use elf::{Exports, is_loaded_late};

/// The work that has to wait for the agent's constructor. It takes the loader's lock.
pub fn start() {
    memory::note_program_variables(module::program_variables().unwrap_or_default());
    loader::note_loads();
    if !elf::is_loaded_late() {
        older::withdraw_what_glibc_lacks();
    }
}

/// The module of Python's that has the functions of `os`.
pub const PYTHONS_SYSTEM_MODULE: &std::ffi::CStr = c"posix";
