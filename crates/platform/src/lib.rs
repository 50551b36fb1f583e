//! What leakline asks of the operating system. Nothing here knows what a leak is.
//!
//! Each public module holds the values that all systems share, and lists the calls that each system must supply. The
//! calls come from one folder for each system, which is chosen below. So the crates that use this one need no `cfg`.
//!
//! The agent does not use this crate, since it runs inside the watched program and may not allocate there.

#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "linux")]
use linux as system;
#[cfg(windows)]
mod windows;
#[cfg(windows)]
use windows as system;

pub mod attach;
pub mod control;
pub mod files;
pub mod machine;
pub mod memory;
pub mod own;
pub mod process;
pub mod program;
pub mod shared_memory;
pub mod threads;
