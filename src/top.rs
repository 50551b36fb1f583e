//! `leakline top`.

use crate::cli;
use anyhow::Result;
use leakline_platform::control::status_after;

pub fn top(arguments: &cli::Top) -> Result<i32> {
    let ending_signal = leakline_top::show(&arguments.file, arguments.config.load()?)?;
    Ok(ending_signal.map_or(0, status_after))
}
