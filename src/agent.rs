//! Puts the embedded agent where the dynamic loader can get at it.
//!
//! The file outlives the run: a daemon that the program left behind still has its path in `LD_PRELOAD`, and the
//! loader would complain if it were gone. Its name comes from its contents, so runs and versions can share a folder.

use crate::staged::Staged;
use anyhow::{Context, Result, bail, ensure};
use std::fs::{self, DirBuilder};
use std::hash::BuildHasher;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use std::{env, ffi::CString};

const AGENT: &[u8] = include_bytes!(env!("LEAKLINE_AGENT"));
/// Another version's agent is deleted when it has not been used for this long.
const KEPT_FOR: Duration = Duration::from_secs(30 * 24 * 3600);

/// The path of the agent, in the first folder that will take it.
pub fn install() -> Result<PathBuf> {
    // SAFETY: it can't fail.
    let user = unsafe { libc::geteuid() };
    let cache = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".cache")));
    let temporary =
        [env::temp_dir(), "/tmp".into(), "/var/tmp".into()].map(|folder| folder.join(format!("leakline-{user}")));
    let mut problems = Vec::new();
    for folder in cache.map(|cache| cache.join("leakline")).into_iter().chain(temporary) {
        match install_in(&folder, user) {
            Ok(path) => return Ok(path),
            Err(error) => problems.push(format!("{}: {error:#}", folder.display())),
        }
    }
    bail!("found no folder for the agent ({}); set XDG_CACHE_HOME to one of your own", problems.join("; "))
}

/// Makes the folder, and returns its real path. Whoever can rename it, or a folder above it, can swap the agent.
fn private_folder(folder: &Path, user: u32) -> Result<PathBuf> {
    // In a user namespace, the system's folders have another owner than root.
    let owners = [user, 0, fs::metadata("/")?.uid()];
    let check = |path: &Path| {
        for above in path.canonicalize()?.ancestors() {
            let metadata = fs::metadata(above)?;
            let is_open = metadata.mode() & 0o022 != 0 && metadata.mode() & libc::S_ISVTX == 0;
            ensure!(owners.contains(&metadata.uid()) && !is_open, "another user can change {}", above.display());
        }
        Ok(())
    };
    ensure!(folder.is_absolute(), "it is not an absolute path");
    // First what is there, so that root makes nothing in the home of the user who called sudo.
    folder.ancestors().find(|above| above.exists()).map_or(Ok(()), check)?;
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    let (metadata, real) = (fs::symlink_metadata(folder)?, folder.canonicalize()?);
    ensure!(metadata.is_dir() && is_private(&metadata, user), "it is not private to you");
    check(&real).map(|()| real)
}

fn is_private(metadata: &fs::Metadata, user: u32) -> bool {
    metadata.uid() == user && metadata.mode() & 0o022 == 0
}

fn install_in(folder: &Path, user: u32) -> Result<PathBuf> {
    let folder = &private_folder(folder, user)?;
    let name = folder.as_os_str().as_bytes();
    ensure!(!name.iter().any(|byte| b" :$".contains(byte)), "LD_PRELOAD can't name this path");
    // SAFETY: the path is a C string, and all zeros is a valid statvfs.
    let is_noexec = unsafe {
        let mut mount: libc::statvfs = std::mem::zeroed();
        libc::statvfs(CString::new(name)?.as_ptr(), &mut mount) == 0 && mount.f_flag & libc::ST_NOEXEC != 0
    };
    ensure!(!is_noexec, "it is mounted noexec");

    let path = folder.join(format!("leakline-agent-{:016x}.so", rustc_hash::FxBuildHasher.hash_one(AGENT)));
    let is_own = fs::symlink_metadata(&path).is_ok_and(|metadata| metadata.is_file() && is_private(&metadata, user));
    if is_own && fs::read(&path).is_ok_and(|bytes| bytes == AGENT) {
        let _ = fs::File::open(&path).and_then(|file| file.set_modified(SystemTime::now()));
        return Ok(path);
    }
    delete_unused(folder);
    let mut staged = Staged::beside(&path)?;
    staged.file.write_all(AGENT)?;
    staged.replace(&path).context("could not rename the agent")?;
    Ok(path)
}

fn delete_unused(folder: &Path) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let age = entry.metadata().and_then(|metadata| metadata.modified()).ok().and_then(|used| used.elapsed().ok());
        if entry.file_name().as_bytes().starts_with(b"leakline-agent-") && age > Some(KEPT_FOR) {
            let _ = fs::remove_file(entry.path());
        }
    }
}
