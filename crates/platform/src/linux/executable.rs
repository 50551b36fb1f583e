//! Finds a program's file, and tells what would keep `LD_PRELOAD` from working.

use crate::program::Obstacle;
use object::elf::{ELFMAG, FileHeader64, PT_INTERP};
use object::read::elf::{FileHeader, ProgramHeader};
use rustix::fs::{StatVfsMountFlags, statvfs};
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// How the name of a library ends, without the dot.
pub const LIBRARY_EXTENSION: &str = "so";

/// Where `execvp` looks if there is no `PATH`.
const DEFAULT_SEARCH_PATH: &str = "/bin:/usr/bin";
/// This much of a program's file holds its headers and the name of its loader.
const HEADER_BYTES: u64 = 1 << 16;
/// The kernel follows this many scripts that each name the next as their interpreter.
const MAX_SCRIPTS: u32 = 4;

const PRIVILEGED: Obstacle = Obstacle { what: "setuid or setgid", advice: "run a copy without those bits" };
/// The processor that this leakline's agent is for, and what is said of a program for another.
const MACHINE: u16 = if cfg!(target_arch = "aarch64") { object::elf::EM_AARCH64 } else { object::elf::EM_X86_64 };
const OTHER_PROCESSOR: Obstacle = if cfg!(target_arch = "aarch64") {
    Obstacle { what: "not an aarch64 program", advice: "build it for aarch64" }
} else {
    Obstacle { what: "not an x86-64 program", advice: "build it for x86-64" }
};
const STATIC: Obstacle = Obstacle { what: "statically linked", advice: "link it dynamically" };
const MUSL: Obstacle = Obstacle { what: "linked with musl", advice: "link it with glibc" };

/// The file that a process would run for `name`, given its current folder and its `PATH`. If no file of that name can
/// be run, it is one that the process would fail on.
pub fn locate(name: &OsStr, current_folder: &Path, search_path: Option<OsString>) -> Option<PathBuf> {
    if name.as_bytes().contains(&b'/') {
        return Some(current_folder.join(name));
    }
    let search_path = search_path.unwrap_or_else(|| DEFAULT_SEARCH_PATH.into());
    // The dot keeps the result from being a bare name, which would be looked up again.
    let candidates =
        std::env::split_paths(&search_path).map(|folder| Path::new(".").join(current_folder).join(folder).join(name));
    candidates.filter(|path| path.is_file()).min_by_key(|path| !is_executable(path))
}

/// Whether anybody has the right to run a file.
pub fn is_executable(path: &Path) -> bool {
    path.metadata().is_ok_and(|metadata| metadata.mode() & 0o111 != 0)
}

/// What keeps a library out of a program. For a script, its interpreter counts.
pub fn obstacle(path: &Path) -> Option<Obstacle> {
    obstacle_after_scripts(path, 0)
}

fn obstacle_after_scripts(path: &Path, scripts: u32) -> Option<Obstacle> {
    // A program that may be run but not read can still be setuid.
    let header = read_header(path).unwrap_or_default();
    if let Some(line) = header.strip_prefix(b"#!") {
        if scripts >= MAX_SCRIPTS {
            return None;
        }
        let interpreter = line.split(u8::is_ascii_whitespace).find(|word| !word.is_empty())?;
        return obstacle_after_scripts(Path::new(OsStr::from_bytes(interpreter)), scripts + 1);
    }
    let metadata = path.metadata().ok().filter(|metadata| metadata.is_file())?;
    // For the file's own user the bits change nothing, but then neither does running a copy without them.
    if metadata.mode() & (libc::S_ISUID | libc::S_ISGID) != 0 {
        return Some(PRIVILEGED);
    }
    if header.starts_with(&ELFMAG) { obstacle_in_elf(path, &header) } else { None }
}

fn obstacle_in_elf(path: &Path, bytes: &[u8]) -> Option<Obstacle> {
    let endian = object::LittleEndian;
    let Some(header) = FileHeader64::parse(bytes).ok().filter(|header| header.e_machine(endian) == MACHINE) else {
        return Some(OTHER_PROCESSOR);
    };
    let segments = header.program_headers(endian, bytes).ok()?;
    let Some(naming_loader) = segments.iter().find(|segment| segment.p_type(endian) == PT_INTERP) else {
        // The loader can be run as a program, and has no loader itself.
        let is_loader = path.file_name()?.as_bytes().starts_with(b"ld-");
        return (!is_loader).then_some(STATIC);
    };
    let loader = naming_loader.interpreter(endian, bytes).ok()??;
    String::from_utf8_lossy(loader).contains("musl").then_some(MUSL)
}

/// The start of a regular file. Reading a pipe or a device could wait, or take what is meant for the program.
fn read_header(path: &Path) -> Option<Vec<u8>> {
    if !path.is_file() {
        return None;
    }
    let mut header = Vec::new();
    File::open(path).ok()?.take(HEADER_BYTES).read_to_end(&mut header).ok()?;
    Some(header)
}

/// Why the system says that there is no such file, when asked to run a file that is there.
pub(super) fn why_not_found(path: &Path) -> &'static str {
    let header = read_header(path).unwrap_or_default();
    let first_line = header.split(|&byte| byte == b'\n').next().unwrap_or_default();
    if first_line.ends_with(b"\r") {
        "its first line ends in CRLF; save it with Unix line ends"
    } else {
        "its interpreter is missing"
    }
}

/// Fails, with the reason, if a library in this folder could not be loaded into a program.
pub fn check_library_folder(folder: &Path) -> io::Result<()> {
    // The loader splits its list at spaces and colons, and expands what follows a dollar sign.
    if folder.as_os_str().as_bytes().iter().any(|byte| b" :$".contains(byte)) {
        return Err(io::Error::other("LD_PRELOAD can't name this path"));
    }
    if statvfs(folder).is_ok_and(|mount| mount.f_flag.contains(StatVfsMountFlags::NOEXEC)) {
        return Err(io::Error::other("it is mounted noexec"));
    }
    Ok(())
}
