//! Gets events to the collector.
//!
//! The process joins a [`session`], each thread gets one of the [`rings`] and writes to it through a [`Channel`], and
//! the [`shield`] ends all that if the agent fails. This layer does not know what the events are about.

mod address;
mod channel;
mod nursery;
mod rings;
pub mod session;
pub mod settings;
pub mod shield;
mod skipping;
mod switch;

pub use address::Address;
pub use channel::{Channel, ONE_ORDER};
pub use skipping::Skipping;
