//! On Windows leakline watches only the programs that it starts. So each way into another process is refused, and every
//! watched process has leakline's own user and files.

use super::files::plain_path;
use super::shared_memory::SharedMemory;
use crate::attach::{Call, Failure, Hindrance};
use std::io;
use std::path::{Path, PathBuf};

/// Fails, with the reason, on a system where no process can be attached to.
pub fn check_offered() -> io::Result<()> {
    Err(not_offered())
}

fn not_offered() -> io::Error {
    io::Error::new(io::ErrorKind::Unsupported, "that is not possible on Windows; start the program with `leakline run`")
}

/// There is none on this system.
pub enum Door {}
/// There is none on this system.
pub enum DoorFile {}

impl Door {
    /// It fails.
    pub fn open(_: &Path, _: &SharedMemory) -> io::Result<(Door, DoorFile)> {
        Err(not_offered())
    }

    /// No path has one.
    pub fn is_at(_: &Path) -> bool {
        false
    }

    /// It is never called.
    pub fn serve(self, _: impl Fn(u32) -> bool) {}
}

/// There is none on this system.
pub struct Home {
    /// The path by which the process knows it.
    pub inner_path: PathBuf,
}

impl Home {
    /// It fails.
    pub fn of(_: u32, _: &str) -> io::Result<Option<Home>> {
        Err(not_offered())
    }

    /// Runs `work` with the path of the folder.
    pub fn work_in<T>(&self, work: impl FnOnce(&Path) -> T) -> T {
        work(&self.inner_path)
    }
}

/// It fails.
pub fn adopt_files_of(_: u32) -> io::Result<()> {
    Err(not_offered())
}

/// The path by which leakline can open what the watched program knows by this one.
pub fn in_programs_files(path: &Path) -> PathBuf {
    path.into()
}

/// As [`in_programs_files`], but all paths of one file give the same.
pub fn real_path_in_programs_files(path: &Path) -> PathBuf {
    path.canonicalize().map_or_else(|_| path.into(), plain_path)
}

/// There is none on this system.
pub enum Injection {}

impl Injection {
    /// It is never called.
    pub fn failure(&self) -> Option<Failure> {
        match *self {}
    }
}

/// It fails.
pub fn inject(pid: u32, _: Call) -> Result<Injection, Hindrance> {
    Err(explain(pid, &not_offered()))
}

/// Puts an error into words.
pub fn explain(_: u32, error: &io::Error) -> Hindrance {
    Hindrance::Unfit(error.to_string())
}

/// There is none on this system.
pub enum SharedPage {}

impl SharedPage {
    /// No process has one.
    pub fn all_of(_: u32) -> Vec<SharedPage> {
        Vec::new()
    }

    /// It is never called.
    pub fn as_ptr(&self) -> *const u8 {
        match *self {}
    }
}

/// It is not known.
pub fn process_of_thread(_: u32) -> Option<u32> {
    None
}

/// It is not known.
pub fn command(_: u32) -> Vec<String> {
    Vec::new()
}

/// It is not known.
pub fn environment(_: u32) -> std::collections::BTreeMap<String, String> {
    Default::default()
}

/// It is not known.
pub fn age(_: u32) -> Option<std::time::Duration> {
    None
}

/// They are not known.
pub fn descendants(_: u32) -> Vec<u32> {
    Vec::new()
}

/// It is not known.
pub fn has_ancestor(_: u32, _: u32) -> bool {
    false
}
