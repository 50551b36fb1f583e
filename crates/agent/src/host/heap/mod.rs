//! What is recorded of the blocks of host memory.
//!
//! The guard is held across the real call, so whatever an allocator does to serve it is not counted again. A
//! block is recorded as gone before it is freed, since another thread may get its address at once.

mod blocks;
pub mod sampled;
pub mod sizes;

pub use blocks::{allocating, allocating_with, freeing, guard, is_unwatched, record, resizing};
