//! How a run tells that the file under its recording's name is its own to replace.
//!
//! A run keeps that file open and locked: first the earlier recording, if there is one, and then each that it writes.
//! So a run that finds the file locked, or another file in its place, knows that the name has been taken.

use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;

/// The lock is on one byte far past the end of any recording, since on SMB a lock would keep readers out.
const LOCKED_BYTE: i64 = 1 << 40;

/// It lasts until it is dropped or leakline ends, however that is.
pub struct Claim(File);

impl Claim {
    /// Locks a file that is open for writing. Gives nothing if another run has it.
    pub fn of(file: File) -> Option<Claim> {
        let (l_type, l_whence) = (libc::F_WRLCK as libc::c_short, libc::SEEK_SET as libc::c_short);
        let lock = libc::flock { l_type, l_whence, l_start: LOCKED_BYTE, l_len: 1, l_pid: 0 };
        // SAFETY: the descriptor is open, and the lock outlives the call.
        let has_failed = unsafe { libc::fcntl(file.as_raw_fd(), libc::F_OFD_SETLK, &lock) } != 0;
        // Where a file can't be locked at all, `is_at` still notices most other runs.
        let is_taken = has_failed && io::Error::last_os_error().kind() == io::ErrorKind::WouldBlock;
        (!is_taken).then_some(Claim(file))
    }

    /// The same for the file that has this name. A read-only one is held without a lock.
    pub fn of_existing(path: &Path) -> Option<Claim> {
        let open = |writes| File::options().read(true).write(writes).custom_flags(libc::O_NONBLOCK).open(path);
        Claim::of(open(true).or_else(|_| open(false)).ok()?)
    }

    /// Whether the file still has this name.
    pub fn is_at(&self, path: &Path) -> bool {
        let identity = |found: fs::Metadata| (found.dev(), found.ino());
        let own = self.0.metadata().map(identity).ok();
        own.is_some() && own == fs::metadata(path).map(identity).ok()
    }
}
