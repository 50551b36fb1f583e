//! The hooks in glibc.
//!
//! [`malloc`], [`mmap`], [`descriptors`] and [`children`] record what the program takes and gives back. C++'s `new` and
//! `delete` are seen where they call malloc and free, or else in [`replaced`]. [`exits`] has a leaking process leave a copy,
//! and [`busy_files`] keeps that copy from being in a writer's way.

mod busy_files;
pub mod children;
mod descriptors;
mod exits;
mod malloc;
mod mmap;
mod options;
mod replaced;
mod sanitizer;

pub use replaced::{hook_named, redirect};
