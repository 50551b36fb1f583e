//! The calls on Linux with glibc.

pub mod control;
pub mod door;
pub mod executable;
pub mod files;
pub mod home;
pub mod inject;
pub mod lock;
pub mod machine;
pub mod mappings;
pub mod own;
pub mod pages;
pub mod private;
mod proc;
pub mod process;
mod relay;
pub mod remote;
pub mod room;
pub mod shared_memory;
pub mod staged;
pub mod start;
pub mod switch;
pub mod threads;
pub mod witness;
