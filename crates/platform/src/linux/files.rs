//! What `std::fs` can say of a file only in Unix's own terms.

use std::ffi::{OsStr, OsString};
use std::fs::{File, Metadata};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, fchown};
use std::path::{Path, PathBuf};

/// The unit in which `stat` counts blocks, on every file system.
const BLOCK_BYTES: u64 = 512;
/// How the paths begin that stand for open descriptors.
const DESCRIPTOR_NAMES: [&str; 4] = ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc"];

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

    /// The id of the file that this was read from.
    pub(super) fn of(metadata: &Metadata) -> FileId {
        FileId { device: metadata.dev(), inode: metadata.ino() }
    }
}

/// A regular file that is to be read later. It is kept open, so that it can be even if it is deleted or replaced.
pub struct KeptFile(File);

impl KeptFile {
    /// Nothing if the path leads to no such file. It may lead to a pipe or a device.
    pub fn new(path: &Path) -> Option<KeptFile> {
        let file = open_without_waiting(path).ok()?;
        file.metadata().ok()?.is_file().then_some(KeptFile(file))
    }

    /// Opens it.
    pub fn open(&self) -> Option<File> {
        self.0.try_clone().ok()
    }
}

/// A name or a path, from the bytes that the agent or a program's file gives for it.
pub fn os_string(bytes: Vec<u8>) -> OsString {
    OsString::from_vec(bytes)
}

/// A path as a recording has it.
pub fn recorded_path(path: &[u8]) -> String {
    String::from_utf8_lossy(path).into_owned()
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

/// As much of the start of a name as fits in so many bytes.
pub fn shortened(name: &OsStr, max_bytes: usize) -> &OsStr {
    OsStr::from_bytes(&name.as_bytes()[..name.len().min(max_bytes)])
}

/// Whether a path stands for a descriptor that some process has open, as `/dev/stdout` does.
pub fn is_name_of_descriptor(path: &Path) -> bool {
    DESCRIPTOR_NAMES.iter().any(|start| path.starts_with(start))
}

/// Gives a file the owner and the rights of another, as far as that is allowed.
pub fn copy_owner_and_rights(from: &Path, to: &File) {
    let Ok(from) = from.metadata() else { return };
    // Only root may give a file away, and some file systems have neither owners nor rights.
    let _ = fchown(to, Some(from.uid()), Some(from.gid()));
    let _ = to.set_permissions(from.permissions());
}
