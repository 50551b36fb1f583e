//! A file that has a temporary name until it is whole.

use super::handles::{Handle, wide};
use super::private::with_private_rights;
use std::fs::File;
use std::io;
use std::path::Path;
use std::ptr::null_mut;
use std::time::{Duration, Instant};
use tempfile::{Builder, TempPath};
use windows_sys::Win32::Foundation::GENERIC_WRITE;
use windows_sys::Win32::Storage::FileSystem::{
    CREATE_NEW, CreateFileW, FILE_ATTRIBUTE_NORMAL, FILE_READ_ATTRIBUTES, FILE_SHARE_DELETE, FILE_SHARE_READ,
    MoveFileExW,
};

/// How a temporary name begins.
const PREFIX: &str = ".leakline-";
/// A file can't be replaced while a reader or a scanner for viruses has it open, so that is waited for.
const PATIENCE: Duration = Duration::from_secs(3);
const NAP: Duration = Duration::from_millis(10);

/// A file that is being written, and that gets its name afterwards. If it is dropped before that, it is gone.
pub struct StagedFile {
    /// What to write to.
    pub file: File,
    name: TempPath,
}

impl StagedFile {
    /// A file in the folder that `path` is in, which only its user can read.
    pub fn private(path: &Path) -> io::Result<StagedFile> {
        let (access, sharing) = (GENERIC_WRITE | FILE_READ_ATTRIBUTES, FILE_SHARE_READ | FILE_SHARE_DELETE);
        StagedFile::beside(path, |name| {
            // SAFETY: the name ends with a zero, the rights outlive the call, and the handle is new.
            let handle = with_private_rights(|rights| unsafe {
                let name = wide(name);
                Handle::new(CreateFileW(
                    name.as_ptr(),
                    access,
                    sharing,
                    rights,
                    CREATE_NEW,
                    FILE_ATTRIBUTE_NORMAL,
                    null_mut(),
                ))
            });
            handle.map(File::from)
        })
    }

    /// A file in the folder that `path` is in, with the rights that any new file there would get.
    pub fn ordinary(path: &Path) -> io::Result<StagedFile> {
        StagedFile::beside(path, |name| File::create_new(name))
    }

    fn beside(path: &Path, create: impl FnMut(&Path) -> io::Result<File>) -> io::Result<StagedFile> {
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let (file, name) = Builder::new().prefix(PREFIX).make_in(folder, create)?.into_parts();
        Ok(StagedFile { file, name })
    }

    /// Gives it a name that nothing has yet. If that fails, another can be tried.
    pub fn create(&mut self, path: &Path) -> io::Result<()> {
        // SAFETY: both names end with a zero. Without flags, the call replaces nothing.
        super::handles::check(unsafe { MoveFileExW(wide(&self.name).as_ptr(), wide(path).as_ptr(), 0) })
    }

    /// Puts it in the place of whatever has the name. A link is replaced, and not followed.
    pub fn replace(self, path: &Path) -> io::Result<()> {
        let started = Instant::now();
        loop {
            match std::fs::rename(&self.name, path) {
                Err(error) if error.kind() == io::ErrorKind::PermissionDenied && started.elapsed() < PATIENCE => {
                    std::thread::sleep(NAP);
                }
                outcome => return outcome,
            }
        }
    }
}
