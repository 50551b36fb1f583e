//! Reads the recordings of a job's ranks, a few at a time, and merges them.

use crate::cli::ReportOptions;
use crate::report::Judged;
use anyhow::{Result, anyhow};
use leakline_analysis::ranks::Merger;
use leakline_gate::Gate;
use leakline_recording::ReadError;
use std::path::Path;
use std::sync::mpsc;
use std::thread;

/// Each reader has one recording in memory.
const MAX_READERS: usize = 4;

/// A file that can't be read becomes a doubt, unless none can.
pub fn merge(files: &[&Path], options: &ReportOptions, gate: &Gate) -> Result<Judged> {
    let (readers, mut merger) =
        (thread::available_parallelism().map_or(1, usize::from).min(MAX_READERS), Merger::default());
    thread::scope(|scope| {
        let start = |first: usize| {
            let (sender, receiver) = mpsc::sync_channel(1);
            let mut own = files.iter().enumerate().skip(first).step_by(readers);
            let read = move || own.all(|(at, file)| sender.send(Judged::read(file, options, gate, at == 0)).is_ok());
            thread::Builder::new().stack_size(8 << 20).spawn_scoped(scope, read).map(|_| receiver)
        };
        let receivers = (0..readers).map(start).collect::<Result<Vec<_>, _>>()?;
        // They are taken in turn, so that the report does not depend on which reader is faster.
        for ((at, file), receiver) in files.iter().enumerate().zip(receivers.iter().cycle()) {
            // A file may be named after its host.
            let name = if options.redact { format!("file {}", at + 1) } else { file.to_string_lossy().into_owned() };
            match receiver.recv()? {
                Ok(judged) => merger.add(name, judged.recording, judged.judgement),
                Err(error) => merger.add_unreadable(name, error.downcast::<ReadError>()?.to_string()),
            }
        }
        anyhow::Ok(())
    })?;
    let (recording, judgement) = merger.finish().map_err(|why| {
        anyhow!("can't read any of the {} recordings; the first is {}: {why}", files.len(), files[0].display())
    })?;
    Ok(Judged { recording, judgement, file: String::new(), all: options.all })
}
