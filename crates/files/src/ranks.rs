//! Reads the recordings of a job's ranks, a few at a time, and merges them.

use crate::judged::{Judged, Reader};
use anyhow::{Result, anyhow};
use leakline_analysis::ranks::Merger;
use leakline_platform::threads::STACK_BYTES;
use leakline_recording::ReadError;
use std::path::Path;
use std::sync::mpsc::{self, SyncSender};
use std::thread;

/// Each thread has a recording in memory, so there are only a few.
const MAX_THREADS: usize = 4;

/// Merges the recordings, and does not redact them. A file that can't be read becomes a doubt, unless none can.
pub fn merge(files: &[&Path], reader: &Reader) -> Result<Judged> {
    let threads = thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS);
    let mut merger = Merger::default();
    thread::scope(|scope| {
        let mut receivers = Vec::new();
        for first in 0..threads {
            let (sender, receiver) = mpsc::sync_channel(1);
            let share = files.iter().copied().enumerate().skip(first).step_by(threads);
            thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, || read_each(share, reader, sender))?;
            receivers.push(receiver);
        }
        // They are taken in turn, so that the report does not depend on which thread is faster.
        for ((index, file), receiver) in files.iter().enumerate().zip(receivers.iter().cycle()) {
            // A file may be named after its host.
            let name = if reader.redacts { format!("file {}", index + 1) } else { file.to_string_lossy().into_owned() };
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
    Ok(Judged { recording, judgement, file: String::new() })
}

/// Reads some of the files, each with its index among all, for as long as anybody takes them.
fn read_each<'a>(files: impl Iterator<Item = (usize, &'a Path)>, reader: &Reader, sender: SyncSender<Result<Judged>>) {
    for (index, file) in files {
        // The ranks have the same modules, so one warning about a folder of symbols is enough.
        if sender.send(reader.read_unredacted(file, index == 0)).is_err() {
            return;
        }
    }
}
