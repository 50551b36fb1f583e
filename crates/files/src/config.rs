//! Finds and reads `leakline.toml`.

use anyhow::{Context, Result};
use leakline_gate::{Gate, MAX_FILE_BYTES};
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

const NAME: &str = "leakline.toml";

/// Reads a configuration.
pub fn load_gate(path: &Path) -> Result<Gate> {
    let mut bytes = Vec::new();
    // One byte more than is allowed lets the gate see that the file is too large.
    let read = File::open(path).and_then(|file| file.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes));
    read.with_context(|| format!("can't read the configuration {}", path.display()))?;
    Ok(Gate::parse(&path.to_string_lossy(), &bytes)?)
}

/// The configuration in the current folder, or in the nearest one above it. A link that leads nowhere counts, so that
/// it is reported and not passed over.
pub fn nearest_config() -> Option<PathBuf> {
    let here = std::env::current_dir().ok()?;
    let path = here.ancestors().map(|folder| folder.join(NAME)).find(|path| path.symlink_metadata().is_ok())?;
    Some(path.strip_prefix(&here).unwrap_or(&path).to_owned())
}
