//! Facts about the machine that leakline runs on.

pub use crate::system::machine::page_bytes;
