//! All that the agent and the collector share.
//!
//! The collector makes one block of shared memory, laid out as in [`session`]. Each watched thread claims a
//! [`ring`] in it and writes [`Event`]s there. [`order`] says how the rings are merged into one history.
//!
//! The watched program can write to all of this memory, so the collector trusts none of it.

pub mod attach;
pub mod ending;
mod event;
pub mod frame;
mod futex;
mod gap;
mod handle;
#[cfg(test)]
mod interleavings;
pub mod nursery;
pub mod order;
pub mod python;
pub mod ring;
pub mod session;
mod sync;

pub use event::{CommandFlags, Event, ObjectFlags, Record, Sweep, WHOLE, pack_text, spell_uuid, unpack_text};
pub use frame::{Frame, PythonFrame};
pub use futex::Bell;
pub use gap::Gap;
pub use handle::Handle;
pub use leakline_model::{Api, Resource, Role, Trait, sampling};
