//! `leakline report`.

use crate::cli;
use anyhow::Result;
use std::collections::HashSet;
use std::path::{Path, PathBuf};

pub fn report(arguments: &cli::Report) -> Result<i32> {
    let options = &arguments.options;
    let delivery = options.delivery()?;
    let reader = options.reader()?;
    let files = without_repeats(&arguments.files);
    let (judged, suffix) = match files[..] {
        [file] => (reader.read_run(file)?, ".html"),
        _ => (reader.read_job(&files)?, ".job.html"),
    };
    delivery.send(&delivery.format.render(judged.report(options.all))?, files[0], suffix)?;
    Ok(0)
}

/// A shell's patterns that overlap name a file twice.
fn without_repeats(files: &[PathBuf]) -> Vec<&Path> {
    let mut seen = HashSet::new();
    let mut distinct = Vec::new();
    for file in files {
        if seen.insert(file.canonicalize().unwrap_or_else(|_| file.clone())) {
            distinct.push(file.as_path());
        }
    }
    distinct
}
