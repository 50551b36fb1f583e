//! A lock on a file that keeps no reader out.
//!
//! A file that is open can't be replaced on every file system. So the lock is an event that is named after the file's id.

use super::files::FileId;
use super::handles::{Handle, wide};
use std::fs::File;
use std::path::Path;
use windows_sys::Win32::Foundation::{ERROR_ALREADY_EXISTS, GetLastError};
use windows_sys::Win32::System::Threading::CreateEventW;

/// A file that is locked until this is dropped or the process ends, however that is.
pub struct LockedFile {
    id: Option<FileId>,
    _event: Handle,
}

impl LockedFile {
    /// Locks an open file, and closes it. Gives nothing if another process has its lock.
    pub fn new(file: File) -> Option<LockedFile> {
        let id = FileId::of(&file);
        let [volume, high, low] = id.map_or([0, 0, std::process::id()], |id| id.0);
        let name = wide(format!(r"Global\leakline-file-{volume:x}-{high:x}-{low:x}"));
        // SAFETY: the name ends with a zero, and the handle is new.
        unsafe {
            let event = Handle::new(CreateEventW(std::ptr::null(), 0, 0, name.as_ptr())).ok()?;
            (GetLastError() != ERROR_ALREADY_EXISTS).then_some(LockedFile { id, _event: event })
        }
    }

    /// Locks the file that has this name.
    pub fn open(path: &Path) -> Option<LockedFile> {
        LockedFile::new(File::open(path).ok()?)
    }

    /// Whether the file still has this name.
    pub fn is_at(&self, path: &Path) -> bool {
        self.id.is_some() && FileId::at(path) == self.id
    }
}
