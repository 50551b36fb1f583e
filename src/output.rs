//! Writes files whole or not at all.

use crate::staged::Staged;
use anyhow::{Context, Result, anyhow, ensure};
use std::fs::{self, File, OpenOptions};
use std::io::{self, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// Whether the file starts as a recording does.
pub fn is_recording(path: &Path) -> bool {
    let mut start = Vec::new();
    path.is_file()
        && File::open(path).and_then(|file| file.take(64).read_to_end(&mut start)).is_ok()
        && leakline_recording::is_recording(&start)
}

/// Where a run's recording will go.
pub struct Destination {
    path: PathBuf,
    /// The user named it, so an older recording there may be replaced.
    is_chosen: bool,
    /// It is a pipe or a device, which must not be renamed over. That is settled before anybody can plant one.
    is_stream: bool,
    /// The file at `path` is this run's.
    is_written: bool,
    /// An earlier run's recording was there.
    pub has_replaced: bool,
}

impl Destination {
    /// Checks, before the program runs, that the recording can be written.
    pub fn new(chosen: Option<&Path>, name: &str) -> Result<Destination> {
        let path = chosen.map_or_else(|| format!("{name}.leakline").into(), Path::to_owned);
        let is_stream = chosen.is_some() && fs::metadata(&path).is_ok_and(|existing| !existing.is_file());
        let destination =
            Destination { path, is_stream, is_chosen: chosen.is_some(), is_written: false, has_replaced: false };
        let advised = |error| {
            anyhow!("can't write the recording {}: {error:#}; name another file with -o", destination.path.display())
        };
        destination.check().map_err(advised)?;
        Ok(destination)
    }

    fn check(&self) -> Result<()> {
        if let Some(existing) = fs::metadata(&self.path).ok().filter(|_| self.is_chosen) {
            ensure!(!existing.is_dir(), "it is a folder");
            if self.is_stream {
                // SAFETY: it can't fail.
                let owners = [0, unsafe { libc::geteuid() }, fs::metadata("/")?.uid()];
                ensure!(owners.contains(&fs::symlink_metadata(&self.path)?.uid()), "it is another user's pipe or link");
                return Ok(());
            }
            ensure!(existing.len() == 0 || is_recording(&self.path), "it exists and is not a recording");
        }
        ensure!(!self.path.as_os_str().as_encoded_bytes().ends_with(b"/"), "it names a folder");
        Staged::beside(&self.path).map(drop).map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => anyhow!("its folder does not exist or takes no files"),
            _ => error.into(),
        })
    }

    /// Whether it can be written more than once. A pipe or `/dev/null` can't.
    pub fn can_be_replaced(&self) -> bool {
        !self.is_stream
    }

    /// The file, once it has been written.
    pub fn written(&self) -> Option<String> {
        self.is_written.then(|| self.path.to_string_lossy().into_owned())
    }

    /// Writes the file, or replaces what was written before. If that fails, what was there stays.
    pub fn write(&mut self, write: impl FnOnce(&mut File) -> io::Result<()>) -> Result<()> {
        let kept = if self.is_written { ", which still has the run up to an earlier moment" } else { "" };
        self.try_write(write)
            .with_context(|| format!("could not write the recording {}{kept}", self.path.display()))?;
        self.is_written = true;
        Ok(())
    }

    fn try_write(&mut self, write: impl FnOnce(&mut File) -> io::Result<()>) -> io::Result<()> {
        if !self.can_be_replaced() {
            return write(&mut OpenOptions::new().write(true).open(&self.path)?);
        }
        let mut staged = Staged::beside(&self.path)?;
        write(&mut staged.file)?;
        if self.is_chosen || self.is_written {
            let replaces = is_recording(&self.path);
            if replaces {
                // Some file systems find that they are full only now.
                staged.file.sync_data()?;
            }
            staged.replace(&self.path)?;
            self.has_replaced |= replaces && !self.is_written;
            return Ok(());
        }
        let (mut path, mut number) = (self.path.clone(), 1);
        while let Err(error) = staged.create(&path) {
            if error.kind() != io::ErrorKind::AlreadyExists {
                return Err(error);
            }
            number += 1;
            path = self.path.with_extension(format!("{number}.leakline"));
        }
        self.path = path;
        Ok(())
    }
}

/// Sends a report to a terminal with its colours, and anywhere else without. A reader that leaves early is no error.
pub fn show(mut stream: impl anstream::stream::RawStream, report: &[u8]) -> io::Result<()> {
    // It goes out in one piece, since the ranks of a job share their stream.
    let mut whole = anstream::AutoStream::new(Vec::new(), anstream::AutoStream::choice(&stream));
    whole.write_all(report)?;
    match stream.write_all(&whole.into_inner()).and_then(|()| stream.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result,
    }
}
