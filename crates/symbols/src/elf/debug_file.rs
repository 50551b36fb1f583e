//! Finds debug info that was split off, where gdb would: by build id, and by `.gnu_debuglink`.

use crate::map;
use addr2line::Loader;
use leakline_platform::files::os_string;
use object::{Object, ObjectSection};
use std::fs::File;
use std::path::{Path, PathBuf};

/// Where distributions install debug info.
const SYSTEM_FOLDER: &str = "/usr/lib/debug";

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

/// Where the system would have the debug info with this build id.
fn by_build_id(id: &str) -> Option<PathBuf> {
    Some(format!("{SYSTEM_FOLDER}/.build-id/{}/{}.debug", id.get(..2)?, id.get(2..)?).into())
}

/// Runs `read` on the separate debug file of the module at `path`, if there is one and it matches.
pub fn with_separate<T>(
    path: &Path,
    object: &object::File,
    read: impl FnOnce(&Path, &object::File) -> Option<T>,
) -> Option<T> {
    let id = build_id(object);
    let link = object.gnu_debuglink().ok().flatten();
    let real = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let folder = real.parent()?;
    let system_folder = Path::new(SYSTEM_FOLDER).join(folder.strip_prefix("/").ok()?);
    let mut candidates = Vec::from_iter(by_build_id(&id));
    if let Some((name, _)) = link {
        let name = os_string(name.to_vec());
        candidates.extend([folder.join(&name), folder.join(".debug").join(&name), system_folder.join(&name)]);
    }
    for candidate in candidates.into_iter().filter(|candidate| candidate.is_file()) {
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
        let named = path.canonicalize().ok()?.parent()?.join(os_string(name.to_vec()));
        [Some(named), by_build_id(&hex(id))].into_iter().flatten().find(|candidate| candidate.is_file())
    });
    Loader::new_with_sup(path, shared).ok()
}
