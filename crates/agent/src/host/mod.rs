//! The sources of events in the system and its C library, and the marks that a program places itself.
//!
//! The system's folder has the hooks. They record blocks through [`heap`] and new threads through [`threads`], and have
//! [`ending`] offer the memory of a leaking process to be searched.

pub mod ending;
pub mod heap;
mod marks;
#[cfg_attr(unix, path = "linux/mod.rs")]
#[cfg_attr(windows, path = "windows/mod.rs")]
mod native;
#[cfg_attr(unix, path = "linux/remains.rs")]
#[cfg_attr(windows, path = "windows/remains.rs")]
mod remains;
mod threads;

pub use native::*;
