//! A file that has no name until it is whole. So a kill leaves nothing behind.

use std::ffi::CString;
use std::fs::{File, Permissions};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use tempfile::{Builder, PathPersistError, TempPath};

const PREFIX: &str = ".leakline-";

pub struct Staged {
    pub file: File,
    folder: PathBuf,
    /// Its name for now, where the file system has no files without one.
    name: Option<TempPath>,
}

impl Staged {
    /// A file in the folder that `path` is in, which only its user can read.
    pub fn beside(path: &Path) -> io::Result<Staged> {
        Staged::with_mode(path, 0o600)
    }

    /// The same with other rights, to which the umask applies.
    pub fn with_mode(path: &Path, mode: u32) -> io::Result<Staged> {
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let (file, name) = match File::options().write(true).custom_flags(libc::O_TMPFILE).mode(mode).open(folder) {
            Ok(file) => (file, None),
            Err(_) => {
                let named = Builder::new().prefix(PREFIX).permissions(Permissions::from_mode(mode)).tempfile_in(folder);
                // The error would name the temporary file, which means nothing to the user.
                let plainly = |error: io::Error| match error.kind() {
                    io::ErrorKind::NotFound => {
                        io::Error::new(error.kind(), "its folder does not exist or takes no files")
                    }
                    kind => kind.into(),
                };
                let (file, name) = named.map_err(plainly)?.into_parts();
                (file, Some(name))
            }
        };
        Ok(Staged { file, folder: folder.into(), name })
    }

    /// Gives it a name that nothing has yet, not even a dangling link. If that fails, another can be tried.
    pub fn create(&mut self, path: &Path) -> io::Result<()> {
        let Some(name) = self.name.take() else { return self.link(path) };
        let named = name.persist_noclobber(path).or_else(|failed| match path.symlink_metadata() {
            Ok(_) => Err(PathPersistError { error: io::ErrorKind::AlreadyExists.into(), ..failed }),
            // Some file systems have neither hard links nor a rename that refuses to replace.
            Err(_) => failed.path.persist(path),
        });
        named.map_err(|failed| {
            self.name = Some(failed.path);
            failed.error
        })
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
