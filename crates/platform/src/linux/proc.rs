//! Opens the files in a process's folder in `/proc`, and hands their text to the parsers of `procfs`.

use procfs::FromRead;
use std::io;
use std::path::PathBuf;

/// The path of a file in a process's folder.
pub fn path(pid: u32, file: &str) -> PathBuf {
    format!("/proc/{pid}/{file}").into()
}

/// The text of such a file. The names of programs and files in it may be any bytes, and those that are not UTF-8 are
/// replaced.
pub fn text(pid: u32, file: &str) -> io::Result<String> {
    let bytes = std::fs::read(path(pid, file))?;
    Ok(String::from_utf8(bytes).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned()))
}

/// Such a file, parsed. When `procfs` opens a file itself, one name that is not UTF-8 makes it refuse the whole.
pub fn parsed<T: FromRead>(pid: u32, file: &str) -> Option<T> {
    T::from_read(text(pid, file).ok()?.as_bytes()).ok()
}

/// The number that follows `label` at the start of a line. With an empty label, it is the first number of the text.
pub fn number_after(text: &str, label: &str) -> Option<u64> {
    text.lines().find_map(|line| line.strip_prefix(label)?.split_whitespace().next()?.parse().ok())
}
