//! The hooks in Windows. They lie below the C runtimes, so every runtime is seen, even one that is linked into a program.
//!
//! [`heaps`], [`pages`], [`handles`] and [`children`] record what the program takes and gives back, and [`exits`] holds a
//! leaking process up to be searched. Each has its [`rows`].

mod children;
mod exits;
mod handles;
mod heaps;
mod pages;
mod rows;

pub use children::note_end_of_thread;

use std::ffi::CStr;

/// The hook for a function of the system's or of a C runtime's, which is at `real`.
pub fn hook_for(name: &CStr, real: usize) -> Option<usize> {
    let mut all = [heaps::ROWS, pages::ROWS, handles::ROWS, children::ROWS].into_iter().flatten();
    all.find(|row| row.name == name).map_or_else(|| exits::hook_for(name, real), |row| row.hook_for(real))
}
