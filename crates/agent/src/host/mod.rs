//! The sources of events in libc, and the marks that a program places itself.
//!
//! [`heap`], [`descriptors`] and [`children`] record what the program takes and gives back. [`ending`] leaves a copy of
//! a leaking process, and [`busy_files`] keeps that copy from being in a writer's way.

mod busy_files;
pub mod children;
mod descriptors;
pub mod ending;
pub mod heap;
mod marks;
mod options;
mod sanitizer;
