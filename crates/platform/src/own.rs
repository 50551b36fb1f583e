//! leakline's own process.

pub use crate::system::own::{Interruption, allow_many_open_files, has_variable};
