//! The files of a process that may be another user's, or in a container.

use super::files::path_of_open_file;
use super::proc;
use procfs::process::Status;
use rustix::fs::{Mode, OFlags, ResolveFlags, StatVfsMountFlags, fstatvfs, mkdirat, openat, openat2};
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

/// Where a folder for the agent is tried. A container whose files can't be written has at least one of the last three.
const PLACES: [&str; 5] = ["tmp", "var/tmp", "run", "dev/shm", "dev"];

/// The root folder of the watched program, if that is not leakline's.
static PROGRAMS_ROOT: OnceLock<File> = OnceLock::new();

/// A folder in which a process finds what leakline puts there, and that only its user can enter.
pub struct Home {
    folder: File,
    /// The path by which the process knows it.
    pub inner_path: PathBuf,
    user: [u32; 2],
}

fn root_of(pid: u32) -> io::Result<File> {
    File::open(proc::path(pid, "root"))
}

fn has_own_root(pid: u32) -> io::Result<bool> {
    let identity = |pid: u32| {
        let root = root_of(pid)?.metadata()?;
        io::Result::Ok((root.dev(), root.ino(), fs::read_link(proc::path(pid, "ns/mnt")).ok()))
    };
    Ok(identity(pid)? != identity(std::process::id())?)
}

/// From here on, [`in_programs_files`] leads to the files as this process sees them.
pub fn adopt_files_of(pid: u32) -> io::Result<()> {
    if has_own_root(pid)? {
        let _ = PROGRAMS_ROOT.set(root_of(pid)?);
    }
    Ok(())
}

/// The path by which leakline can open what the watched program knows by this one.
pub fn in_programs_files(path: &Path) -> PathBuf {
    let Some(root) = PROGRAMS_ROOT.get().filter(|_| path.is_absolute()) else { return path.into() };
    let real_path = |file: &File| fs::read_link(path_of_open_file(file)).ok();
    // The kernel lists the files of a process that has only changed its root by their whole paths.
    let path = real_path(root).and_then(|root| path.strip_prefix(root).ok()).unwrap_or(path);
    // A link there must not lead into leakline's own files.
    let found = openat2(root, path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty(), ResolveFlags::IN_ROOT);
    let inside = found.ok().and_then(|file| Some(real_path(&file.into())?.strip_prefix(real_path(root)?).ok()?.into()));
    let inside: PathBuf = inside.unwrap_or_else(|| path.strip_prefix("/").unwrap_or(path).into());
    path_of_open_file(root).join(inside)
}

/// As [`in_programs_files`], but all paths of one file give the same.
pub fn real_path_in_programs_files(path: &Path) -> PathBuf {
    match PROGRAMS_ROOT.get() {
        Some(_) => in_programs_files(path),
        None => path.canonicalize().unwrap_or_else(|_| path.into()),
    }
}

/// Runs `work` with the rights to files that a user and a group have. What it makes belongs to them.
fn with_rights_of<T>([user, group]: [u32; 2], work: impl FnOnce() -> T) -> T {
    // SAFETY: these calls take numbers and concern only this thread. Each returns the id from before.
    let (own_group, own_user) = unsafe { (libc::setfsgid(group), libc::setfsuid(user)) };
    let result = work();
    // SAFETY: as above.
    unsafe { (libc::setfsuid(own_user as u32), libc::setfsgid(own_group as u32)) };
    result
}

impl Home {
    /// Makes it, with this name and the user's number, in the first place from which the process can load a library.
    /// Gives nothing for a process that has the same user and the same files as leakline.
    pub fn of(pid: u32, name: &str) -> io::Result<Option<Home>> {
        let status: Status = proc::parsed(pid, "status").ok_or(io::ErrorKind::NotFound)?;
        if status.fuid == rustix::process::geteuid().as_raw() && !has_own_root(pid)? {
            return Ok(None);
        }
        let (root, user) = (root_of(pid)?, [status.fuid, status.fgid]);
        let name = format!("{name}-{}", status.fuid);
        let mut problems = Vec::new();
        for place in PLACES {
            match with_rights_of(user, || make_folder(&root, place, &name, status.fuid)) {
                Ok(folder) => {
                    return Ok(Some(Home { folder, inner_path: Path::new("/").join(place).join(name), user }));
                }
                Err(error) => problems.push(format!("/{place}: {error}")),
            }
        }
        Err(io::Error::other(problems.join("; ")))
    }

    /// Runs `work` with the rights of the process's user. It gets the path by which leakline can reach the folder.
    pub fn work_in<T>(&self, work: impl FnOnce(&Path) -> T) -> T {
        with_rights_of(self.user, || work(&path_of_open_file(&self.folder)))
    }
}

/// No link is followed, since an absolute one would lead out of the process's files.
fn make_folder(root: &File, place: &str, name: &str, user: u32) -> io::Result<File> {
    let enter = |above: &File, name: &str| {
        let flags = OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        io::Result::Ok(File::from(openat(above, name, flags, Mode::empty())?))
    };
    let above = place.split('/').try_fold(root.try_clone()?, |above, name| enter(&above, name))?;
    if fstatvfs(&above)?.f_flag.contains(StatVfsMountFlags::NOEXEC) {
        return Err(io::Error::other("it is mounted with noexec"));
    }
    match mkdirat(&above, name, Mode::RWXU) {
        Ok(()) | Err(rustix::io::Errno::EXIST) => {}
        Err(error) => return Err(error.into()),
    }
    let folder = enter(&above, name)?;
    let metadata = folder.metadata()?;
    if metadata.uid() != user || metadata.mode() & 0o077 != 0 {
        return Err(io::Error::other(format!("{name} is not private to the program's user")));
    }
    Ok(folder)
}
