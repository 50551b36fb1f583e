//! The calls on Linux, with glibc. Their documentation says what any system must do; comments inside say how Linux does.

pub mod files;
pub mod machine;
pub mod mappings;
pub mod pages;
mod proc;
pub mod process;
pub mod remote;
pub mod shared_memory;
pub mod threads;
