//! Files and folders that no other user can change.

use std::env;
use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

/// The bits that let a file's group, or anybody, write to it.
const WRITABLE_BY_OTHERS: u32 = 0o022;

fn user() -> u32 {
    rustix::process::geteuid().as_raw()
}

/// The folders in which a tool with this name may keep files between its runs, the best first. They need not exist.
pub fn cache_folders(name: &str) -> Vec<PathBuf> {
    let cache = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".cache")));
    let mut folders = Vec::from_iter(cache.map(|cache| cache.join(name)));
    for temporary in [env::temp_dir(), "/tmp".into(), "/var/tmp".into()] {
        folders.push(temporary.join(format!("{name}-{}", user())));
    }
    folders
}

/// Whether a file is the user's, and no other user may write to it.
pub fn is_private(path: &Path) -> bool {
    fs::symlink_metadata(path).is_ok_and(|found| found.uid() == user() && found.mode() & WRITABLE_BY_OTHERS == 0)
}

/// Whether a file belongs to the user or to the system, and not to another user.
pub fn is_users_or_systems(path: &Path) -> io::Result<bool> {
    // In a user namespace, the system's folders have another owner than root.
    let owners = [user(), 0, fs::metadata("/")?.uid()];
    Ok(owners.contains(&fs::symlink_metadata(path)?.uid()))
}

/// Makes a folder if need be, and returns its real path. Fails if another user could swap a file in it.
pub fn make_private_folder(folder: &Path) -> io::Result<PathBuf> {
    if !folder.is_absolute() {
        return Err(io::Error::other("it is not an absolute path"));
    }
    // What is there is checked first, so that root makes nothing in the home of the user who called sudo.
    if let Some(existing) = folder.ancestors().find(|above| above.exists()) {
        check_all_above(existing)?;
    }
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    let metadata = fs::symlink_metadata(folder)?;
    let real_path = folder.canonicalize()?;
    if !metadata.is_dir() || !is_private(folder) {
        return Err(io::Error::other("it is not private to you"));
    }
    check_all_above(&real_path)?;
    Ok(real_path)
}

/// Whoever can rename a folder, or any folder above it, can swap what is in it.
fn check_all_above(folder: &Path) -> io::Result<()> {
    for above in folder.canonicalize()?.ancestors() {
        let metadata = fs::metadata(above)?;
        // In a sticky folder, such as /tmp, each user can rename only what is their own.
        let is_open = metadata.mode() & WRITABLE_BY_OTHERS != 0 && metadata.mode() & libc::S_ISVTX == 0;
        if is_open || !is_users_or_systems(above)? {
            return Err(io::Error::other(format!("another user can change {}", above.display())));
        }
    }
    Ok(())
}
