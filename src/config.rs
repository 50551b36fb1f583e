//! Finds and reads `leakline.toml`.

use crate::cli;
use anyhow::{Context, Result};
use leakline_gate::{Gate, MAX_FILE_BYTES};
use std::fs::File;
use std::io::Read;
use std::path::PathBuf;

const NAME: &str = "leakline.toml";

/// The gate that the arguments ask for. Without a file, it excuses nothing.
pub fn load(arguments: &cli::Config) -> Result<Gate> {
    let Some(path) = arguments.path.clone().or_else(nearest).filter(|_| !arguments.no_config) else {
        return Ok(Gate::default());
    };
    let mut bytes = Vec::new();
    let read = File::open(&path).and_then(|file| file.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes));
    read.with_context(|| format!("can't read the configuration {}", path.display()))?;
    Ok(Gate::parse(&path.to_string_lossy(), &bytes)?)
}

/// A link that leads nowhere counts, so that it is reported and not passed over.
fn nearest() -> Option<PathBuf> {
    let here = std::env::current_dir().ok()?;
    let path = here.ancestors().map(|folder| folder.join(NAME)).find(|path| path.symlink_metadata().is_ok())?;
    Some(path.strip_prefix(&here).unwrap_or(&path).to_owned())
}
