//! The calls on Windows 10 and later.

pub mod attach;
mod command_line;
pub mod control;
pub mod executable;
pub mod files;
mod handles;
pub mod lock;
pub mod machine;
pub mod mappings;
pub mod own;
pub mod pages;
pub mod private;
pub mod process;
pub mod remote;
pub mod shared_memory;
mod snapshot;
pub mod staged;
pub mod start;
pub mod threads;

pub(crate) use {
    attach as door, attach as home, attach as inject, attach as switch, machine as room, start as witness,
};
