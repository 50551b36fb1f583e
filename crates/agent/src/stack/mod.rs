//! Says where a thread is. The collector has a copy of each thread's stacks, and only their changes are sent. A stack that
//! keeps coming is sent as one of the thread's [`Numbers`].
//!
//! A thread has a [`NativeStack`], and may have the frames of an [`Interpreter`] too. [`Calls`] knows the function of a
//! device API that the thread is in, which stands in the native stack in place of the agent's own frames.

pub mod cache;
mod calls;
mod interpreter;
mod memory;
mod native;
mod numbers;
mod routes;
mod rule;
mod rules;
mod sequence;
pub mod shadow;
mod tables;
mod walk;

pub use calls::{Calls, Entered, MAX_FUNCTION_NUMBER};
pub use interpreter::Interpreter;
pub use native::NativeStack;
pub use numbers::Numbers;
pub use routes::Routes;
pub use tables::*;

/// How many frames in a row must be unchanged for those further out to count as unchanged too.
#[derive(Clone, Copy, PartialEq)]
#[repr(usize)]
pub enum Reach {
    /// More than any stack has.
    All = 1 << 30,
    /// A compiler in Python is hundreds of frames deep, and the collector is folding its stacks anyway.
    InStorm = 24,
    /// See [`sequence`]. Nothing that it finds is sent.
    Glance = 8,
}

impl Reach {
    /// The index of the outermost level that must be compared, if the unchanged ones end at `end`.
    #[inline(always)]
    pub fn start(self, end: usize) -> usize {
        end.saturating_sub(self as usize)
    }
}
