//! Finds a program's file, and tells what would keep a library from being loaded into it.

use crate::program::Obstacle;
use object::pe::{IMAGE_DIRECTORY_ENTRY_COM_DESCRIPTOR, IMAGE_FILE_MACHINE_AMD64};
use object::read::pe::PeFile64;
use object::{FileKind, LittleEndian, ReadCache};
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

/// How the name of a library ends, without the dot.
pub const LIBRARY_EXTENSION: &str = "dll";

/// The files that the system can start by itself, in the order in which a shell tries them.
const EXTENSIONS: [&str; 4] = ["com", "exe", "bat", "cmd"];
/// The name of the agent's file is shorter than this.
const NAME_BYTES: usize = 40;

pub(super) const OTHER_PROCESSOR: Obstacle = Obstacle { what: "not an x86-64 program", advice: "build it for x64" };
pub(super) const MANAGED: Obstacle =
    Obstacle { what: "a program for .NET Framework", advice: "start its code from a native program" };

/// The file that a shell would run for `name`, given its current folder and its `PATH`. If no file of that name can be
/// run, it is one that the shell would fail on.
pub fn locate(name: &OsStr, current_folder: &Path, search_path: Option<OsString>) -> Option<PathBuf> {
    let in_folder = |folder: &Path| {
        let path = current_folder.join(folder).join(name);
        let extended =
            EXTENSIONS.map(|extension| OsString::from_iter([path.as_ref(), ".".as_ref(), extension.as_ref()]));
        let mut candidates = [path].into_iter().filter(|path| is_executable(path)).chain(extended.map(PathBuf::from));
        candidates.find(|path| path.is_file())
    };
    let as_it_is = current_folder.join(name);
    if Path::new(name).file_name() != Some(name) {
        return in_folder(Path::new("")).or(Some(as_it_is));
    }
    let search_path = search_path.unwrap_or_default();
    let mut folders = [PathBuf::new()].into_iter().chain(std::env::split_paths(&search_path));
    folders.find_map(|folder| in_folder(&folder)).or(as_it_is.is_file().then_some(as_it_is))
}

/// Whether a file has the name of one that can be run.
pub fn is_executable(path: &Path) -> bool {
    path.extension().is_some_and(|extension| EXTENSIONS.iter().any(|known| extension.eq_ignore_ascii_case(known)))
}

/// What keeps a library out of a program. A batch file is run by the system's shell, which has no obstacle.
pub fn obstacle(path: &Path) -> Option<Obstacle> {
    let file = ReadCache::new(File::open(path).ok()?);
    let program = match FileKind::parse(&file).ok()? {
        FileKind::Pe64 => PeFile64::parse(&file).ok()?,
        FileKind::Pe32 => return Some(OTHER_PROCESSOR),
        _ => return None,
    };
    if program.nt_headers().file_header.machine.get(LittleEndian) != IMAGE_FILE_MACHINE_AMD64 {
        return Some(OTHER_PROCESSOR);
    }
    program.data_directory(IMAGE_DIRECTORY_ENTRY_COM_DESCRIPTOR).map(|_| MANAGED)
}

/// Fails, with the reason, if a library in this folder could not be loaded into a program.
pub fn check_library_folder(folder: &Path) -> io::Result<()> {
    // The loader reads a name in the machine's code page, which need not have the letters.
    if !folder.as_os_str().is_ascii() || folder.as_os_str().len() + NAME_BYTES > leakline_preload::MAX_PATH_BYTES {
        return Err(io::Error::other("a table of imports can't name this path"));
    }
    Ok(())
}
