//! Writes a report to a file that the user has named, so that a write that fails leaves the earlier file as it was.

use crate::staged::Staged;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::Path;

/// These names stand for open descriptors, whose owners would go on writing to a file that had been replaced.
const DESCRIPTORS: [&str; 4] = ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc"];
/// The rights of a new file, before the umask.
const USUAL_MODE: u32 = 0o666;

/// A link is followed, and an earlier file's rights are kept. What can't be replaced is written in place.
pub fn overwrite(path: &Path, write: impl Fn(&mut File) -> io::Result<()>) -> io::Result<()> {
    let in_place = || write(&mut File::create(path)?);
    if path.symlink_metadata().is_err() {
        let mut staged = Staged::with_mode(path, USUAL_MODE)?;
        write(&mut staged.file)?;
        return staged.replace(path);
    }
    if !path.is_file() || DESCRIPTORS.iter().any(|names| path.starts_with(names)) {
        return in_place();
    }
    // Opening it refuses a file that is read-only, as a rename would not.
    let earlier = File::options().write(true).open(path)?.metadata()?;
    match replace(&path.canonicalize()?, &earlier, &write) {
        // The folder takes no new files, or the file is mounted by itself, as it may be in a container.
        Err(error)
            if matches!(
                error.kind(),
                ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem | ErrorKind::ResourceBusy
            ) =>
        {
            in_place()
        }
        replaced => replaced,
    }
}

fn replace(path: &Path, earlier: &fs::Metadata, write: impl Fn(&mut File) -> io::Result<()>) -> io::Result<()> {
    let mut staged = Staged::beside(path)?;
    write(&mut staged.file)?;
    // Only root may give a file away, and some file systems have neither owners nor rights.
    let _ = fchown(&staged.file, Some(earlier.uid()), Some(earlier.gid()));
    let _ = staged.file.set_permissions(earlier.permissions());
    // Some file systems find that they are full only now.
    staged.file.sync_data()?;
    staged.replace(path)
}
