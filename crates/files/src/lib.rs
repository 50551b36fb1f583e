//! The files that a user names: it reads recordings, `leakline.toml` and source, and sends reports where they should
//! go.
//!
//! The verdict, the analysis and the reports open no files. This crate does that for them, and words the errors.

#![forbid(unsafe_code)]

mod browser;
mod config;
mod delivery;
pub mod excerpts;
mod judged;
mod overwrite;
mod ranks;
mod recording;
mod stream;

pub use config::{load_gate, nearest_config};
pub use delivery::Delivery;
pub use judged::{Judged, Reader};
pub use recording::{is_recording, read_recording};
pub use stream::show;
