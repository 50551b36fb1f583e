//! Writes a recording whole or not at all, and never over that of a run that is going on.
//!
//! A run keeps the file under its recording's name open and locked: first the earlier recording, if there is one, and
//! then each that it writes. So a run that finds the file locked, or another file in its place, knows that the name has
//! been taken, and uses a numbered one.

use anyhow::{Context, Result, anyhow, ensure};
use leakline_files::is_recording;
use leakline_platform::files::{LockedFile, StagedFile, is_users_or_systems, shortened};
use leakline_recording::Recording;
use std::ffi::OsString;
use std::fs::{self, OpenOptions};
use std::io;
use std::path::{Path, PathBuf};

/// The usual file systems take no longer name.
const MAX_NAME_BYTES: usize = 255;

/// Where a run's recording will go.
pub struct Destination {
    /// The name that the user chose, or the usual one.
    wanted: PathBuf,
    /// That name, or a numbered one if it was taken.
    path: PathBuf,
    /// The user named it, so an older recording there may be replaced.
    is_chosen: bool,
    /// It is a pipe or a device, which must not be renamed over. That is settled before anybody can plant one.
    is_stream: bool,
    /// The file that the next write replaces: the earlier recording, and then this run's own.
    lock: Option<LockedFile>,
    /// Another run had the chosen name when this one began.
    was_taken: bool,
    /// This run has written a file.
    is_written: bool,
    /// An earlier run's recording was there.
    has_replaced: bool,
}

impl Destination {
    /// Checks, before the program runs, that the recording can be written: to the file that the user has `chosen`, or
    /// else to one in the current folder that is called after `name`.
    pub fn new(chosen: Option<&Path>, name: &str) -> Result<Destination> {
        let path = chosen.map_or_else(|| format!("{name}.leakline").into(), Path::to_owned);
        let is_stream = chosen.is_some() && fs::metadata(&path).is_ok_and(|existing| !existing.is_file());
        let has_earlier_file = chosen.is_some() && path.is_file();
        let lock = has_earlier_file.then(|| LockedFile::open(&path)).flatten();
        let destination = Destination {
            wanted: path.clone(),
            path,
            is_chosen: chosen.is_some(),
            is_stream,
            was_taken: has_earlier_file && lock.is_none(),
            lock,
            is_written: false,
            has_replaced: false,
        };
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
                ensure!(is_users_or_systems(&self.path)?, "it is another user's pipe or link");
                return Ok(());
            }
            ensure!(existing.len() == 0 || is_recording(&self.path), "it exists and is not a recording");
        }
        ensure!(!self.path.as_os_str().as_encoded_bytes().ends_with(b"/"), "it names a folder");
        // Looking a name up finds out whether the file system takes it. One that is too long fails here.
        if !self.may_replace() {
            let lookup_error = (1..).find_map(|number| fs::symlink_metadata(self.numbered(number)).err());
            if let Some(error) = lookup_error.filter(|error| error.kind() != io::ErrorKind::NotFound) {
                return Err(error.into());
            }
        }
        // This finds out whether the folder takes a file, and leaves none.
        StagedFile::private(&self.path)?;
        Ok(())
    }

    /// Whether it can be written more than once. A pipe or `/dev/null` can't.
    pub fn can_be_replaced(&self) -> bool {
        !self.is_stream
    }

    /// The file, once it has been written.
    pub fn written(&self) -> Option<String> {
        self.is_written.then(|| self.path.to_string_lossy().into_owned())
    }

    /// What the user should know about the name that they chose.
    pub fn remark(&self) -> Option<String> {
        let (wanted, path) = (self.wanted.display(), self.path.display());
        if self.is_chosen && self.path != self.wanted {
            return Some(format!(
                "Another run or program has taken {wanted}, so this recording is in {path}. \
                 With %r or %p in -o, each run has a name of its own."
            ));
        }
        self.has_replaced.then(|| format!("Replaced the earlier recording in {path}."))
    }

    /// Writes the file, or replaces what was written before. If that fails, what was there stays.
    pub fn write(&mut self, recording: &Recording) -> Result<()> {
        let kept = if self.is_written { ", which still has the run up to an earlier moment" } else { "" };
        self.try_write(recording)
            .with_context(|| format!("could not write the recording {}{kept}", self.path.display()))?;
        self.is_written = true;
        Ok(())
    }

    fn try_write(&mut self, recording: &Recording) -> io::Result<()> {
        if !self.can_be_replaced() {
            return leakline_recording::write(recording, &mut OpenOptions::new().write(true).open(&self.path)?);
        }
        let mut staged = StagedFile::private(&self.path)?;
        leakline_recording::write(recording, &mut staged.file)?;
        // It is locked before it has a name, so no other run can get it first.
        let lock = LockedFile::new(staged.file.try_clone()?);
        if self.may_replace() {
            let replaces = is_recording(&self.path);
            if replaces {
                // Some file systems find that they are full only now.
                staged.file.sync_data()?;
            }
            staged.replace(&self.path)?;
            self.has_replaced |= replaces && !self.is_written;
        } else {
            self.path = self.create_under_a_free_name(staged)?;
        }
        // Where a rename makes a copy, as in a mounted bucket, the file that has the name is another one.
        self.lock = lock.filter(|lock| lock.is_at(&self.path)).or_else(|| LockedFile::open(&self.path));
        Ok(())
    }

    /// Whether there is something at `path` that this run may write over.
    fn may_replace(&self) -> bool {
        if self.lock.as_ref().is_some_and(|lock| lock.is_at(&self.path)) {
            return true;
        }
        // Anything else has come during the run. An empty file, a link or a pipe holds nothing that could be lost.
        let has_name = self.is_written || self.is_chosen && !self.was_taken;
        has_name && fs::symlink_metadata(&self.path).is_ok_and(|found| !found.is_file() || found.len() == 0)
    }

    fn create_under_a_free_name(&self, mut staged: StagedFile) -> io::Result<PathBuf> {
        let mut number = 1;
        loop {
            let path = self.numbered(number);
            match staged.create(&path) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => number += 1,
                created => return created.map(|()| path),
            }
        }
    }

    /// The wanted name, and from 2 on, that name with the number before its extension.
    fn numbered(&self, number: u64) -> PathBuf {
        if number == 1 {
            return self.wanted.clone();
        }
        let mut ending = OsString::from(format!(".{number}"));
        if let Some(extension) = self.wanted.extension() {
            ending.extend([".".as_ref(), extension]);
        }
        // By now the program may have run, so the name is cut rather than refused.
        let stem = self.wanted.file_stem().unwrap_or_default();
        let mut name = shortened(stem, MAX_NAME_BYTES.saturating_sub(ending.len())).to_owned();
        name.push(ending);
        self.wanted.with_file_name(name)
    }
}
