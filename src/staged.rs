//! A file that only its user can read, and that has no name until it is whole. So a kill leaves nothing behind.

use std::ffi::CString;
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use tempfile::{Builder, TempPath};

const PREFIX: &str = ".leakline-";

pub struct Staged {
    pub file: File,
    folder: PathBuf,
    /// Its name for now, where the file system has no files without one.
    name: Option<TempPath>,
}

impl Staged {
    /// A file in the folder that `path` is in.
    pub fn beside(path: &Path) -> io::Result<Staged> {
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let (file, name) = match File::options().write(true).custom_flags(libc::O_TMPFILE).mode(0o600).open(folder) {
            Ok(file) => (file, None),
            Err(_) => {
                // The error would name the temporary file, which means nothing to the user.
                let named = Builder::new().prefix(PREFIX).tempfile_in(folder).map_err(|error| error.kind())?;
                let (file, name) = named.into_parts();
                (file, Some(name))
            }
        };
        Ok(Staged { file, folder: folder.into(), name })
    }

    /// Gives it a name that nothing has yet, not even a dangling link. If that fails, another can be tried.
    pub fn create(&mut self, path: &Path) -> io::Result<()> {
        match self.name.take() {
            Some(name) => name.persist_noclobber(path).map_err(|failed| {
                self.name = Some(failed.path);
                failed.error
            }),
            None => self.link(path),
        }
    }

    /// Puts it in the place of whatever has the name. A link is replaced, and not followed.
    pub fn replace(mut self, path: &Path) -> io::Result<()> {
        // Only a file with a name can be renamed, so it has one between two system calls.
        let name = match self.name.take() {
            Some(name) => name,
            None => Builder::new().prefix(PREFIX).make_in(&self.folder, |name| self.link(name))?.into_temp_path(),
        };
        Ok(name.persist(path)?)
    }

    fn link(&self, path: &Path) -> io::Result<()> {
        let from = CString::new(format!("/proc/self/fd/{}", self.file.as_raw_fd()))?;
        let to = CString::new(path.as_os_str().as_bytes())?;
        // SAFETY: both paths are C strings.
        match unsafe {
            libc::linkat(libc::AT_FDCWD, from.as_ptr(), libc::AT_FDCWD, to.as_ptr(), libc::AT_SYMLINK_FOLLOW)
        } {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        }
    }
}
