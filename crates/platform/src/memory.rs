//! The memory of another process: what is mapped, what is resident, and the bytes themselves.

pub use crate::system::mappings::usage_by_mapping;
pub use crate::system::pages::PageTable;
pub use crate::system::remote::RemoteMemory;

use std::ops::Range;

/// A mapping that is safe to read from outside: it is readable, private, and no device's.
pub struct Region {
    /// Where it lies in the process.
    pub addresses: Range<u64>,
    /// Whether the process may write to it.
    pub is_writable: bool,
    /// Where it begins in its file.
    pub file_offset: u64,
    /// Its file, or empty if it maps none.
    pub path: String,
}

/// What is behind a mapping.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Backing {
    /// Nothing but memory.
    #[default]
    Anonymous,
    /// Memory that other processes can map too.
    SharedMemory,
    /// A file or a device.
    File,
    /// The agent, its tables or its rings.
    Leakline,
}

/// The kernel's figures for one of its mappings. The kernel joins neighbours that are alike, and splits a mapping whose
/// parts differ, so these are not the mappings that the program asked for.
#[derive(Debug, Default)]
pub struct MappingUsage {
    /// Where it lies in the process.
    pub addresses: Range<u64>,
    /// What is behind it.
    pub backing: Backing,
    /// All of it that is resident.
    pub resident_bytes: u64,
    /// The resident part that no file is behind.
    pub anonymous_bytes: u64,
    /// The resident part that was written to and that no other process has.
    pub private_bytes: u64,
    /// The part that is in swap, and so not resident.
    pub swapped_bytes: u64,
    /// Whether all of it counts toward the process's commit size, on a system that has such a figure.
    pub is_committed: bool,
}
