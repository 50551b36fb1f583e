//! CPython: its [`frames`], the objects in its [`arenas`], its [`garbage`] collections, and its [`exit`].
//!
//! Nothing links against Python. An interpreter is noticed when its code first turns up in a stack, and what needs
//! the GIL is done in a pending call, since taking the GIL inside a hook can deadlock.
//!
//! A free-threaded build has no GIL. There, "the GIL is held" means only that the thread may call Python's functions,
//! and [`threads`] says when others can be running beside it.

mod arenas;
mod attach;
pub mod built_in;
pub mod c_api;
mod callback;
mod delayed;
mod displaced;
mod exit;
mod frames;
mod garbage;
pub mod interpreter;
mod line_table;
mod lines;
mod threads;
mod tracing;

pub use attach::{attach_on_this_thread, detach};
pub use delayed::DelayedFrees;
pub use frames::Frames;
pub use interpreter::find_interpreter;
