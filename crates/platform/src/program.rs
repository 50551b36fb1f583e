//! Finds a program's file, tells whether a library can be loaded into it, and starts it with one.

pub use crate::system::executable::{LIBRARY_EXTENSION, check_library_folder, is_executable, locate, obstacle};
pub use crate::system::start::{Started, become_program};
pub use crate::system::witness::serve_as_witness;

use std::ffi::OsString;
use std::path::Path;

/// A program to start. It inherits all else as leakline was given it: descriptors, limits, environment and signals.
pub struct Invocation<'a> {
    /// The program's file.
    pub path: &'a Path,
    /// The name that it is called by, and then its arguments.
    pub command: &'a [OsString],
    /// A library to load into it before any other.
    pub library: &'a Path,
    /// The name and the value of a variable to add to its environment.
    pub variable: (&'a str, &'a str),
}

/// How a program ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Termination {
    /// It exited with this status.
    Status(i32),
    /// This signal ended it.
    Signal(i32),
}

/// Why no library can be loaded into a program.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Obstacle {
    /// What the program is, in words that follow "it is".
    pub what: &'static str,
    /// What its user can do about that.
    pub advice: &'static str,
}
