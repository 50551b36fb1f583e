//! Files and folders that no other user can read or change.

use super::files::{is_name_of_descriptor, plain_path};
use super::handles::{Handle, check, text_at, wide};
use std::ffi::c_void;
use std::io;
use std::path::{Path, PathBuf};
use std::ptr::null_mut;
use std::sync::LazyLock;
use windows_sys::Win32::Foundation::LocalFree;
use windows_sys::Win32::Security::Authorization::{
    ConvertSidToStringSidW, ConvertStringSecurityDescriptorToSecurityDescriptorW, GetNamedSecurityInfoW,
    SDDL_REVISION_1, SE_FILE_OBJECT,
};
use windows_sys::Win32::Security::{
    GetTokenInformation, OWNER_SECURITY_INFORMATION, PSID, SECURITY_ATTRIBUTES, TOKEN_QUERY, TOKEN_USER, TokenUser,
};
use windows_sys::Win32::Storage::FileSystem::CreateDirectoryW;
use windows_sys::Win32::System::Threading::{GetCurrentProcess, OpenProcessToken};

/// The system itself, and its administrators.
const SYSTEM: [&str; 2] = ["S-1-5-18", "S-1-5-32-544"];

/// The user's security identifier, as text. It is empty if it can't be had, and then nothing is the user's.
static USER: LazyLock<String> = LazyLock::new(|| {
    let (mut token, mut room, mut used) = (null_mut(), [0u64; 32], 0);
    // SAFETY: the room is aligned and its size is given. It is read only if the call has filled it.
    let mut ask = || unsafe {
        check(OpenProcessToken(GetCurrentProcess(), TOKEN_QUERY, &mut token))?;
        let token = Handle::new(token)?;
        check(GetTokenInformation(
            token.raw(),
            TokenUser,
            room.as_mut_ptr().cast(),
            size_of_val(&room) as u32,
            &mut used,
        ))?;
        spelled((*room.as_ptr().cast::<TOKEN_USER>()).User.Sid)
    };
    ask().unwrap_or_default()
});

/// Memory that the system has given, and that is freed when this is dropped.
struct Local(*mut c_void);

impl Drop for Local {
    fn drop(&mut self) {
        // SAFETY: it is null or came from a call whose results are freed so.
        unsafe { LocalFree(self.0) };
    }
}

/// # Safety
/// It must be a valid identifier.
unsafe fn spelled(identifier: PSID) -> io::Result<String> {
    let mut text = Local(null_mut());
    // SAFETY: the caller vouches for the identifier, and the text is read only if the call has made it.
    unsafe {
        check(ConvertSidToStringSidW(identifier, (&raw mut text.0).cast()))?;
        Ok(String::from_utf16_lossy(text_at(text.0.cast())))
    }
}

fn owner_of(path: &Path) -> io::Result<String> {
    let (path, mut owner, mut all) = (wide(path), null_mut(), Local(null_mut()));
    let (kind, part) = (SE_FILE_OBJECT, OWNER_SECURITY_INFORMATION);
    // SAFETY: the path ends with a zero. The owner lies in what the call has given, if it has succeeded.
    unsafe {
        match GetNamedSecurityInfoW(
            path.as_ptr(),
            kind,
            part,
            &mut owner,
            null_mut(),
            null_mut(),
            null_mut(),
            &mut all.0,
        ) {
            0 => spelled(owner),
            error => Err(io::Error::from_raw_os_error(error as i32)),
        }
    }
}

/// Has `make` make something that is the user's, and that gets no rights from the folder above it.
pub(super) fn with_private_rights<T>(make: impl FnOnce(&SECURITY_ATTRIBUTES) -> io::Result<T>) -> io::Result<T> {
    let (text, mut rights) = (wide(format!("O:{0}D:P(A;OICI;GA;;;{0})(A;OICI;GA;;;SY)", *USER)), Local(null_mut()));
    // SAFETY: the text ends with a zero.
    check(unsafe {
        ConvertStringSecurityDescriptorToSecurityDescriptorW(text.as_ptr(), SDDL_REVISION_1, &mut rights.0, null_mut())
    })?;
    let length = size_of::<SECURITY_ATTRIBUTES>() as u32;
    make(&SECURITY_ATTRIBUTES { nLength: length, lpSecurityDescriptor: rights.0, bInheritHandle: 0 })
}

/// The folders in which a tool with this name may keep files between its runs, the best first. They need not exist.
pub fn cache_folders(name: &str) -> Vec<PathBuf> {
    let of_variable = |variable, name: &str| std::env::var_os(variable).map(|folder| Path::new(&folder).join(name));
    // The last has no user's name in its path, and so no letter outside ASCII.
    let with_user = format!("{name}-{}", *USER);
    let places = [("XDG_CACHE_HOME", name), ("LOCALAPPDATA", name), ("ProgramData", &with_user)];
    places.into_iter().filter_map(|(variable, name)| of_variable(variable, name)).collect()
}

/// Whether a file is the user's. What leakline makes is made private, and only its owner can change that.
pub fn is_private(path: &Path) -> bool {
    owner_of(path).is_ok_and(|owner| owner == *USER)
}

/// Whether a file belongs to the user or to the system, and not to another user.
pub fn is_users_or_systems(path: &Path) -> io::Result<bool> {
    let is_device = is_name_of_descriptor(path) && path.components().count() == 1;
    Ok(is_device || owner_of(path).map(|owner| owner == *USER || SYSTEM.contains(&&owner[..]))?)
}

/// Makes a folder if need be, and returns its real path. Fails if it is another user's.
pub fn make_private_folder(folder: &Path) -> io::Result<PathBuf> {
    if !folder.is_absolute() {
        return Err(io::Error::other("it is not an absolute path"));
    }
    std::fs::create_dir_all(folder.parent().unwrap_or(folder))?;
    // SAFETY: the path ends with a zero, and the rights outlive the call.
    match with_private_rights(|rights| check(unsafe { CreateDirectoryW(wide(folder).as_ptr(), rights) })) {
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => return Err(error),
        _ => {}
    }
    if !folder.symlink_metadata()?.is_dir() || !is_private(folder) {
        return Err(io::Error::other("it is not private to you"));
    }
    folder.canonicalize().map(plain_path)
}
