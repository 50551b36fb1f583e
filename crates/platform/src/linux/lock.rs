//! A lock on a file that keeps no reader out.

use super::files::FileId;
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

/// The lock is on one byte far past the end of any file, since on SMB a lock on the contents would keep readers out.
const LOCKED_BYTE: i64 = 1 << 40;

/// A file that is open and locked until this is dropped or the process ends, however that is.
pub struct LockedFile(File);

impl LockedFile {
    /// Locks a file that is open for writing. Gives nothing if another process has its lock.
    pub fn new(file: File) -> Option<LockedFile> {
        let lock = libc::flock {
            l_type: libc::F_WRLCK as libc::c_short,
            l_whence: libc::SEEK_SET as libc::c_short,
            l_start: LOCKED_BYTE,
            l_len: 1,
            l_pid: 0,
        };
        // SAFETY: the descriptor is open, and the lock outlives the call.
        let has_failed = unsafe { libc::fcntl(file.as_raw_fd(), libc::F_OFD_SETLK, &lock) } != 0;
        // Where a file can't be locked at all, it is held without a lock. `is_at` still notices if it is replaced.
        let is_taken = has_failed && io::Error::last_os_error().kind() == io::ErrorKind::WouldBlock;
        (!is_taken).then_some(LockedFile(file))
    }

    /// Opens and locks the file that has this name. A read-only one is held without a lock.
    pub fn open(path: &Path) -> Option<LockedFile> {
        let open = |writes| File::options().read(true).write(writes).custom_flags(libc::O_NONBLOCK).open(path);
        LockedFile::new(open(true).or_else(|_| open(false)).ok()?)
    }

    /// Whether the file still has this name.
    pub fn is_at(&self, path: &Path) -> bool {
        self.0.metadata().is_ok_and(|own| FileId::at(path) == Some(FileId::of(&own)))
    }
}
