//! Memory that several processes can map: leakline's own, and the named segments that a program makes.

pub use crate::system::shared_memory::{SharedMemory, SharedView, file_in_memory, hold_until_death, segment_path};
