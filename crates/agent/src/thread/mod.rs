//! What each thread has to itself, and the [`Guard`] that keeps hooks from recording inside one another.
//!
//! A [`Thread`] has its channel and its stacks. Higher layers keep their own state in it as [`Part`]s.

mod guard;
mod list;
mod parts;
mod short_cuts;
mod stacks;
mod state;

pub use guard::{Guard, outside_sample, prepare_for_vfork, send, unwatched, with};
pub use list::process_wide;
pub(crate) use parts::parts;
pub use parts::{Agent, Composition, Holds, Interpreted, Part};
pub use state::Thread;
