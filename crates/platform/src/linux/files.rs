//! What `std::fs` can say of a file only in Unix's own terms.

use std::ffi::OsString;
use std::fs::{File, Metadata};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

/// The unit in which `stat` counts blocks, on every file system.
const BLOCK_BYTES: u64 = 512;

/// Tells a file from all others, whatever names it has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FileId {
    device: u64,
    inode: u64,
}

impl FileId {
    /// The id of the file that a path leads to.
    pub fn at(path: &Path) -> Option<FileId> {
        path.metadata().ok().as_ref().map(FileId::of)
    }

    pub(super) fn of(metadata: &Metadata) -> FileId {
        FileId { device: metadata.dev(), inode: metadata.ino() }
    }
}

/// A name or a path, from the bytes that the agent or a program's file gives for it.
pub fn os_string(bytes: Vec<u8>) -> OsString {
    OsString::from_vec(bytes)
}

/// Opens a file for reading. If it turns out to be a pipe, this does not wait for a writer.
pub fn open_without_waiting(path: &Path) -> io::Result<File> {
    File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path)
}

/// A path by which this process can open an open file again, even one that has no name.
pub fn path_of_open_file(file: &File) -> PathBuf {
    format!("/proc/self/fd/{}", file.as_raw_fd()).into()
}

/// The room that a file takes. Parts that were never written take none.
pub fn allocated_bytes(path: &Path) -> Option<u64> {
    Some(path.metadata().ok()?.blocks() * BLOCK_BYTES)
}
