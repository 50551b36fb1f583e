//! Host memory: the malloc family, and mappings.
//!
//! The guard is held across the real call, so whatever an allocator does to serve it is not counted again. A
//! block is recorded as gone before it is freed, since another thread may get its address at once. C++'s `new`
//! and `delete` are seen where they call malloc and free, or else in [`replaced`].

mod blocks;
mod malloc;
mod mmap;
mod replaced;
pub mod sampled;
pub mod sizes;

pub use blocks::{allocating, allocating_with, freeing, guard, record, resizing};
pub use replaced::{hook_named, redirect};
