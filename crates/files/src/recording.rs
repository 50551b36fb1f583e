//! Reads a recording by its path.

use anyhow::{Context, Result};
use leakline_recording::{ReadError, Recording};
use std::fs::File;
use std::io::Read;
use std::path::Path;

/// This much of a file is enough to tell whether it is a recording.
const START_BYTES: u64 = 64;

/// Reads a recording of any format. The cause of an error is a [`ReadError`].
pub fn read_recording(path: &Path) -> Result<Recording> {
    let read = File::open(path).map_err(ReadError::from).and_then(leakline_recording::read);
    read.with_context(|| format!("can't read {}", path.display()))
}

/// Whether a path leads to a regular file that starts as a recording does.
pub fn is_recording(path: &Path) -> bool {
    let mut start = Vec::new();
    path.is_file()
        && File::open(path).and_then(|file| file.take(START_BYTES).read_to_end(&mut start)).is_ok()
        && leakline_recording::is_recording(&start)
}
