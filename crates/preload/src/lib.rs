//! Has Windows load a library into a new process before the program's own, as `LD_PRELOAD` does on Linux.
//!
//! The process is made suspended. It gets a [`Parcel`], behind which lies a copy of its table of imports with one more
//! entry in front, and its header is pointed at that copy. The loader does the rest, on the program's own first thread.
//! The library then [`receive`]s the parcel, which puts the header back. Only the documented format of a program's file is
//! relied on.
//!
//! Both leakline and its agent start programs this way, so nothing here allocates.

#![cfg(windows)]

mod parcel;
mod remote;
mod send;

pub use parcel::{MAX_PATH_BYTES, Parcel, receive};
pub use send::{Refusal, send};
