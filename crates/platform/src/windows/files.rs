//! What `std::fs` can say of a file only in the terms of Windows.

use super::handles::{room_for_path, text_in, wide};
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::os::windows::fs::OpenOptionsExt;
use std::os::windows::io::AsRawHandle;
use std::path::{Path, PathBuf};
use std::ptr::null_mut;
use windows_sys::Win32::Foundation::LocalFree;
use windows_sys::Win32::Security::Authorization::{GetNamedSecurityInfoW, SE_FILE_OBJECT};
use windows_sys::Win32::Security::{DACL_SECURITY_INFORMATION, SetFileSecurityW};
use windows_sys::Win32::Storage::FileSystem::{
    BY_HANDLE_FILE_INFORMATION, FILE_FLAG_BACKUP_SEMANTICS, GetFileInformationByHandle, GetFinalPathNameByHandleW,
};

/// Tells a file from all others, whatever names it has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FileId(pub(super) [u32; 3]);

impl FileId {
    /// The id of the file that a path leads to.
    pub fn at(path: &Path) -> Option<FileId> {
        // With these options a folder can be opened too, and nobody is kept out.
        FileId::of(&File::options().access_mode(0).custom_flags(FILE_FLAG_BACKUP_SEMANTICS).open(path).ok()?)
    }

    pub(super) fn of(file: &File) -> Option<FileId> {
        let mut facts = BY_HANDLE_FILE_INFORMATION::default();
        // SAFETY: the handle is open, and the facts outlive the call.
        let is_known = unsafe { GetFileInformationByHandle(file.as_raw_handle(), &mut facts) } != 0;
        is_known.then_some(FileId([facts.dwVolumeSerialNumber, facts.nFileIndexHigh, facts.nFileIndexLow]))
    }
}

/// A regular file that is to be read later. Only its path is kept, since nobody could replace a file that is open.
pub struct KeptFile(PathBuf);

impl KeptFile {
    /// Nothing if the path is that of a pipe or a device.
    pub fn new(path: &Path) -> Option<KeptFile> {
        (!is_name_of_descriptor(path)).then(|| KeptFile(path.into()))
    }

    /// Opens whichever file has the path now.
    pub fn open(&self) -> Option<File> {
        File::open(&self.0).ok()
    }
}

/// A name or a path, from the bytes that the agent or a program's file gives for it.
pub fn os_string(bytes: Vec<u8>) -> OsString {
    String::from_utf8_lossy(&bytes).into_owned().into()
}

/// A path as a recording has it, with forward slashes.
pub fn recorded_path(path: &[u8]) -> String {
    let text = String::from_utf8_lossy(path);
    text.trim_start_matches(VERBATIM).replace('\\', "/")
}

/// A path that starts with this is not interpreted.
const VERBATIM: &str = r"\\?\";

/// A path on a drive in its usual form, where the system has given it in the verbatim one.
pub(super) fn plain_path(path: PathBuf) -> PathBuf {
    let on_drive =
        path.to_str().and_then(|text| text.strip_prefix(VERBATIM)).filter(|rest| rest.get(1..2) == Some(":"));
    on_drive.map(PathBuf::from).unwrap_or(path)
}

/// Opens a file for reading.
pub fn open_without_waiting(path: &Path) -> io::Result<File> {
    File::open(path)
}

/// A path by which this process can open an open file again. It is empty if there is none.
pub fn path_of_open_file(file: &File) -> PathBuf {
    let mut room = room_for_path();
    // SAFETY: the handle is open, and the call is given the length of the room.
    unsafe { GetFinalPathNameByHandleW(file.as_raw_handle(), room.as_mut_ptr(), room.len() as u32, 0) };
    text_in(&room).into()
}

/// The room that a file takes.
pub fn allocated_bytes(path: &Path) -> Option<u64> {
    Some(path.metadata().ok()?.len())
}

/// As much of the start of a name as fits in so many bytes.
pub fn shortened(name: &OsStr, max_bytes: usize) -> &OsStr {
    let start = name.to_str().and_then(|name| (0..=max_bytes).rev().find_map(|length| name.get(..length)));
    start.map_or(name, OsStr::new)
}

/// Whether a path stands for a device or a pipe, as `NUL` and `CON` do.
pub fn is_name_of_descriptor(path: &Path) -> bool {
    std::path::absolute(path).is_ok_and(|path| path.as_os_str().as_encoded_bytes().starts_with(br"\\.\"))
}

/// Gives a file the rights of another, as far as that is allowed.
pub fn copy_owner_and_rights(from: &Path, to: &File) {
    let (from, to, mut rights) = (wide(from), wide(path_of_open_file(to)), null_mut());
    let (kind, part) = (SE_FILE_OBJECT, DACL_SECURITY_INFORMATION);
    // SAFETY: both paths end with a zero. The rights are used and freed only if the system has given them.
    unsafe {
        if GetNamedSecurityInfoW(from.as_ptr(), kind, part, null_mut(), null_mut(), null_mut(), null_mut(), &mut rights)
            == 0
        {
            SetFileSecurityW(to.as_ptr(), part, rights);
            LocalFree(rights);
        }
    }
}
