//! Facts about the machine that leakline runs on.

pub use crate::system::machine::{FILE_OPENER, host_name, page_bytes, system_description};
pub use crate::system::room::memory_room;

/// How much memory the machine, or a container on it, has for a process.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MemoryRoom {
    /// All of it.
    pub size_bytes: u64,
    /// What can still be taken, which includes the caches that the system would give up.
    pub free_bytes: u64,
}
