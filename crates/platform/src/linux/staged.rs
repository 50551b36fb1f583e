//! A file that has no name until it is whole, so that a kill leaves nothing behind.

use super::files::path_of_open_file;
use rustix::fs::{AtFlags, CWD, linkat};
use std::fs::{File, Permissions};
use std::io;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use tempfile::{Builder, PathPersistError, TempPath};

/// How a temporary name begins.
const PREFIX: &str = ".leakline-";

/// A file that is being written, and that gets its name afterwards. If it is dropped before that, it is gone.
pub struct StagedFile {
    /// What to write to.
    pub file: File,
    folder: PathBuf,
    /// Its temporary name, where the file system has no files without one.
    name: Option<TempPath>,
}

impl StagedFile {
    /// A file in the folder that `path` is in, which only its user can read.
    pub fn private(path: &Path) -> io::Result<StagedFile> {
        StagedFile::with_mode(path, 0o600)
    }

    /// A file in the folder that `path` is in, with the rights that any new file there would get.
    pub fn ordinary(path: &Path) -> io::Result<StagedFile> {
        StagedFile::with_mode(path, 0o666)
    }

    /// The umask applies to the `mode`.
    fn with_mode(path: &Path, mode: u32) -> io::Result<StagedFile> {
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        if let Ok(file) = File::options().write(true).custom_flags(libc::O_TMPFILE).mode(mode).open(folder) {
            return Ok(StagedFile { file, folder: folder.into(), name: None });
        }
        let named = Builder::new().prefix(PREFIX).permissions(Permissions::from_mode(mode)).tempfile_in(folder);
        let (file, name) = named.map_err(without_temporary_name)?.into_parts();
        Ok(StagedFile { file, folder: folder.into(), name: Some(name) })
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
        Ok(linkat(CWD, path_of_open_file(&self.file), CWD, path, AtFlags::SYMLINK_FOLLOW)?)
    }
}

/// The errors of `tempfile` name the temporary file, which means nothing to the user.
fn without_temporary_name(error: io::Error) -> io::Error {
    match error.kind() {
        io::ErrorKind::NotFound => io::Error::new(error.kind(), "its folder does not exist or takes no files"),
        kind => kind.into(),
    }
}
