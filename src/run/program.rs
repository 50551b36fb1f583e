//! Finds the program, and refuses one that no agent can enter.

use crate::failure::NotStarted;
use anyhow::{Result, bail};
use leakline_collector::Launch;
use object::elf::{EM_X86_64, FileHeader64, PT_INTERP};
use object::read::elf::{FileHeader, ProgramHeader};
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

pub struct Program<'a> {
    pub path: PathBuf,
    pub command: &'a [OsString],
}

/// The file that `execvp` would run in a folder with this `PATH`, or failing that, one that it would fail on.
fn locate(name: &OsStr, current: &Path, search_path: Option<OsString>) -> Option<PathBuf> {
    if name.as_bytes().contains(&b'/') {
        return Some(current.join(name));
    }
    let folders = search_path.unwrap_or_else(|| "/bin:/usr/bin".into());
    let files = std::env::split_paths(&folders)
        .map(|folder| Path::new(".").join(current).join(folder).join(name))
        .filter(|path| path.is_file());
    files.min_by_key(|path| !is_executable(path))
}

fn is_executable(path: &Path) -> bool {
    path.metadata().is_ok_and(|metadata| metadata.mode() & 0o111 != 0)
}

impl<'a> Program<'a> {
    pub fn find(command: &'a [OsString]) -> Result<Program<'a>> {
        let name = command[0].to_string_lossy().into_owned();
        let Some(path) = locate(&command[0], Path::new(""), std::env::var_os("PATH")) else {
            let hint = if Path::new(&command[0]).is_file() {
                format!("; for the one in this folder, type ./{name}")
            } else {
                String::new()
            };
            bail!(NotStarted::NotFound(name, format!("it is not on the PATH{hint}")));
        };
        if let Some((what, advice)) = obstacle(&path, 0).filter(|_| is_executable(&path)) {
            bail!("can't watch {name}: it is {what}, so the agent can't be loaded into it; {advice}");
        }
        Ok(Program { path, command })
    }

    /// What to call the recording: the program's name, or the script's if the program only runs one.
    pub fn name(&self) -> String {
        let stem = |word: &OsString| Some(Path::new(word).file_stem()?.to_string_lossy().into_owned());
        let is_script = |word: &&OsString| Path::new(word).extension().is_some_and(|end| end == "py" || end == "sh");
        let program = || Some(Path::new(&self.command[0]).file_name()?.to_string_lossy().into_owned());
        self.command.iter().take(2).find(is_script).and_then(stem).or_else(program).unwrap_or_else(|| "run".into())
    }

    pub fn not_started(&self, error: &io::Error) -> NotStarted {
        let name = self.command[0].to_string_lossy().into_owned();
        match error.kind() {
            io::ErrorKind::NotFound if self.path.exists() => {
                let crlf = start_of(&self.path).is_some_and(|start| {
                    start.split(|&byte| byte == b'\n').next().is_some_and(|line| line.ends_with(b"\r"))
                });
                let why = if crlf {
                    "its first line ends in CRLF; save it with Unix line ends"
                } else {
                    "its interpreter is missing"
                };
                NotStarted::NotFound(name, why.into())
            }
            io::ErrorKind::NotFound => NotStarted::NotFound(name, "there is no such file".into()),
            _ if self.path.is_dir() => NotStarted::CannotRun(name, "it is a folder".into()),
            io::ErrorKind::PermissionDenied => {
                NotStarted::CannotRun(name, "it is not executable (permission denied)".into())
            }
            _ => NotStarted::CannotRun(name, error.to_string()),
        }
    }
}

/// Says why a program that a watched process ran was not watched, if it can't be.
pub fn unwatchable_child(Launch { name, folder, search_path }: Launch) -> Option<String> {
    // Python's `ctypes` runs it to look for a library.
    let is_of_interest = |path: &PathBuf| path.file_stem().is_none_or(|stem| stem != "ldconfig");
    let path = locate(name.as_os_str(), &folder, search_path).filter(is_of_interest)?;
    let (what, _) = obstacle(&path, 0)?;
    Some(format!("{}, which is {what}", name.display()))
}

fn start_of(path: &Path) -> Option<Vec<u8>> {
    let mut start = Vec::new();
    path.is_file().then(|| File::open(path).ok()?.take(1 << 16).read_to_end(&mut start).ok())??;
    Some(start)
}

/// What keeps a preloaded library out of a program, and what to do about it.
fn obstacle(path: &Path, scripts: u32) -> Option<(&'static str, &'static str)> {
    let start = start_of(path).unwrap_or_default();
    if let Some(line) = start.strip_prefix(b"#!") {
        let interpreter = line.split(u8::is_ascii_whitespace).find(|word| !word.is_empty()).filter(|_| scripts < 4)?;
        return obstacle(Path::new(OsStr::from_bytes(interpreter)), scripts + 1);
    }
    let metadata = path.metadata().ok().filter(|metadata| metadata.is_file())?;
    // For its own user the bit changes nothing, but then neither does leaving it out.
    if metadata.mode() & (libc::S_ISUID | libc::S_ISGID) != 0 {
        return Some(("setuid or setgid", "run a copy without those bits"));
    }
    start.starts_with(b"\x7fELF").then_some(())?;
    let endian = object::LittleEndian;
    let Some(header) = FileHeader64::parse(&*start).ok().filter(|header| header.e_machine(endian) == EM_X86_64) else {
        return Some(("not an x86-64 program", "build it for x86-64"));
    };
    match header.program_headers(endian, &*start).ok()?.iter().find(|segment| segment.p_type(endian) == PT_INTERP) {
        // The loader can be run as a program, and has no loader itself.
        None if path.file_name()?.as_bytes().starts_with(b"ld-") => None,
        None => Some(("statically linked", "link it dynamically")),
        Some(segment) => {
            let loader = segment.interpreter(endian, &*start).ok()??;
            loader.windows(4).any(|part| part == b"musl").then_some(("linked with musl", "link it with glibc"))
        }
    }
}
