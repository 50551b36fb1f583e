//! `leakline internal`: the programs that are built into the binary, which other commands start.

use crate::cli::Internal;
use crate::{AGENT, demo, doctor};
use anyhow::Result;
use leakline_recording::Recording;
use leakline_session::Program;

/// Runs a built-in program in this process.
pub fn internal(program: Internal) -> Result<i32> {
    match program {
        Internal::Leak => demo::program::leak()?,
        Internal::ListDevices => doctor::list_devices()?,
        Internal::Witness => leakline_platform::program::serve_as_witness()?,
        Internal::Nothing => {}
    }
    Ok(0)
}

/// Runs the built-in program of this name in a process of its own, and watches it.
pub fn record(name: &str) -> Result<Recording> {
    let command = [std::env::current_exe()?.into(), "internal".into(), name.into()];
    leakline_session::record(&Program::find(&command)?, AGENT)
}
