//! Finds debug info that was split off, where gdb would: by build id, and by `.gnu_debuglink`.

use addr2line::Loader;
use memmap2::Mmap;
use object::{Object, ObjectSection};
use std::ffi::OsStr;
use std::fs::File;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

const SYSTEM_FOLDER: &str = "/usr/lib/debug";

pub fn map(file: &File) -> Option<Mmap> {
    // SAFETY: the bytes are only parsed. Libraries are replaced, not written over, and programs get a `private_copy`.
    unsafe { Mmap::map(file).ok() }
}

/// A copy of a program's file. A script may write over a program that has ended, and reading a mapping of that would
/// kill leakline. Nothing for a library, for a program whose `.dwp` must be found beside it, or if the `copied_bytes`
/// of the whole run would be too many.
pub fn private_copy(file: &File, path: &Path, copied_bytes: &mut u64) -> Option<File> {
    const MOST_BYTES: u64 = 64 << 20;
    let mut package = path.as_os_str().to_owned();
    package.push(".dwp");
    let is_library = path.file_name()?.to_string_lossy().contains(".so");
    if is_library || *copied_bytes + file.metadata().ok()?.len() > MOST_BYTES || Path::new(&package).exists() {
        return None;
    }
    let mut copy = leakline_platform::shared_memory::file_in_memory("leakline-program").ok()?;
    *copied_bytes += std::io::copy(&mut File::open(path_of(file)).ok()?, &mut copy).ok()?;
    Some(copy)
}

/// A path to an open file, even if it has no other.
pub fn path_of(file: &File) -> PathBuf {
    format!("/proc/self/fd/{}", file.as_raw_fd()).into()
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

pub fn build_id(object: &object::File) -> String {
    hex(object.build_id().ok().flatten().unwrap_or_default())
}

pub fn has_dwarf(object: &object::File) -> bool {
    object.section_by_name(".debug_info").is_some()
}

pub fn dwarf_bytes(object: &object::File) -> u64 {
    object.section_by_name(".debug_info").map_or(0, |section| section.size())
}

pub fn is_same(a: &Path, b: &Path) -> bool {
    let identity = |path: &Path| path.metadata().ok().map(|metadata| (metadata.dev(), metadata.ino()));
    identity(a).is_some_and(|a| Some(a) == identity(b))
}

fn by_build_id(id: &str) -> Option<PathBuf> {
    Some(format!("{SYSTEM_FOLDER}/.build-id/{}/{}.debug", id.get(..2)?, id.get(2..)?).into())
}

/// Runs `read` on the separate debug file of the module at `path`, if there is one and it matches.
pub fn with_separate<T>(
    path: &Path,
    object: &object::File,
    read: impl FnOnce(&Path, &object::File) -> Option<T>,
) -> Option<T> {
    let (id, link) = (build_id(object), object.gnu_debuglink().ok().flatten());
    let real = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let folder = real.parent()?;
    let folders =
        [folder.to_owned(), folder.join(".debug"), Path::new(SYSTEM_FOLDER).join(folder.strip_prefix("/").ok()?)];
    let linked = link.iter().flat_map(|(name, _)| folders.iter().map(|folder| folder.join(OsStr::from_bytes(name))));
    for candidate in by_build_id(&id).into_iter().chain(linked).filter(|candidate| candidate.is_file()) {
        let Some(bytes) = File::open(&candidate).ok().and_then(|file| map(&file)) else { continue };
        let Ok(separate) = object::File::parse(&*bytes) else { continue };
        let matches = match link {
            Some((_, checksum)) if id.is_empty() => crc32fast::hash(&bytes) == checksum,
            _ => build_id(&separate) == id,
        };
        if matches && has_dwarf(&separate) {
            return read(&candidate, &separate);
        }
    }
    None
}

/// Opens the DWARF in a file, with the part that `dwz` moved to a shared one.
pub fn load(path: &Path, object: &object::File) -> Option<Loader> {
    let shared = object.gnu_debugaltlink().ok().flatten().and_then(|(name, id)| {
        let named = path.canonicalize().ok()?.parent()?.join(OsStr::from_bytes(name));
        [Some(named), by_build_id(&hex(id))].into_iter().flatten().find(|candidate| candidate.is_file())
    });
    Loader::new_with_sup(path, shared).ok()
}
