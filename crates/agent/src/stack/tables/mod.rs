//! Reads from a module's unwind tables how to get from an instruction to the calling frame. Each file is one format.

#[cfg_attr(unix, path = "eh_frame.rs")]
#[cfg_attr(windows, path = "pdata.rs")]
mod native;

pub use native::*;
