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
///
/// Usually that is all of them. But a compiler in Python is hundreds of frames deep, and the collector is folding its
/// stacks anyway. To get past this many, it would have to return from them all and make the very same calls again,
/// with no allocation on the way.
#[inline(always)]
pub fn reach(is_in_python_storm: bool) -> usize {
    const ENOUGH_IN_A_STORM: usize = 24;
    if is_in_python_storm { ENOUGH_IN_A_STORM } else { usize::MAX }
}
