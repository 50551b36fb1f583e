//! Writes a report to a file that the user has named, so that a write that fails leaves the earlier file as it was.

use leakline_platform::files::{StagedFile, copy_owner_and_rights, is_name_of_descriptor};
use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::Path;

/// A link is followed, and an earlier file's rights are kept. What can't be replaced is written in place.
pub fn overwrite(path: &Path, write: impl Fn(&mut File) -> io::Result<()>) -> io::Result<()> {
    let in_place = || write(&mut File::create(path)?);
    if path.symlink_metadata().is_err() {
        let mut staged = StagedFile::ordinary(path)?;
        write(&mut staged.file)?;
        return staged.replace(path);
    }
    // Whoever has a descriptor open would go on writing to the file that had been replaced.
    if !path.is_file() || is_name_of_descriptor(path) {
        return in_place();
    }
    // Opening it refuses a file that is read-only, as a rename would not.
    File::options().write(true).open(path)?;
    match replace(&path.canonicalize()?, &write) {
        Err(error) if is_irreplaceable(&error) => in_place(),
        replaced => replaced,
    }
}

/// Whether the folder takes no new files, or the file is mounted by itself, as it may be in a container.
fn is_irreplaceable(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem | ErrorKind::ResourceBusy)
}

fn replace(path: &Path, write: impl Fn(&mut File) -> io::Result<()>) -> io::Result<()> {
    let mut staged = StagedFile::private(path)?;
    write(&mut staged.file)?;
    copy_owner_and_rights(path, &staged.file);
    // Some file systems find that they are full only now.
    staged.file.sync_data()?;
    staged.replace(path)
}
