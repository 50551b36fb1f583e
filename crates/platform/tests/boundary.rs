//! Keeps the crates that should work on any system from talking to one. They ask the platform crate instead.

use std::fs;
use std::path::{Path, PathBuf};

const PORTABLE_CRATES: [&str; 11] = [
    "analysis",
    "collector",
    "files",
    "gate",
    "inspector",
    "metrics",
    "recording",
    "report",
    "session",
    "top",
    "verdict",
];
/// Each of these ties a line of Rust to a system.
const IN_SOURCE: [&str; 10] = [
    "libc::",
    "rustix::",
    "procfs::",
    "nix::",
    "windows_sys::",
    "std::os::",
    "extern \"C\" {",
    "\"/proc",
    "\"/sys/",
    "\"/dev/shm",
];
/// These do so inside a `cfg`, however they are nested there.
const IN_CFG: [&str; 3] = ["target_", "unix", "windows"];

/// Whether a line of Rust makes a system call, names a system's own files, or is compiled for some systems only.
fn is_tied_to_a_system(line: &str) -> bool {
    let code = line.trim_start();
    if code.starts_with("//") {
        return false;
    }
    let is_conditional = ["cfg(", "cfg!(", "cfg_attr("].iter().any(|start| code.contains(start));
    IN_SOURCE.iter().any(|sign| code.contains(sign)) || is_conditional && IN_CFG.iter().any(|sign| code.contains(sign))
}

fn sources_under(folder: &Path) -> Vec<PathBuf> {
    let mut sources = Vec::new();
    for entry in fs::read_dir(folder).unwrap_or_else(|error| panic!("can't list {}: {error}", folder.display())) {
        let path = entry.unwrap().path();
        if path.is_dir() {
            sources.extend(sources_under(&path));
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            sources.push(path);
        }
    }
    sources
}

#[test]
fn the_portable_crates_make_no_system_calls_and_have_no_code_for_one_system() {
    let crates = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    let mut found = Vec::new();
    for path in PORTABLE_CRATES.iter().flat_map(|name| sources_under(&crates.join(name).join("src"))) {
        let source = fs::read_to_string(&path).unwrap();
        // A file's tests come last in it, and may use whatever they need.
        let (code, _) = source.split_once("#[cfg(test)]\nmod tests {").unwrap_or((&source, ""));
        for (number, line) in (1..).zip(code.lines()).filter(|(_, line)| is_tied_to_a_system(line)) {
            found.push(format!("{}:{number}: {}", path.display(), line.trim()));
        }
    }
    assert!(found.is_empty(), "these lines belong in the platform crate:\n{}", found.join("\n"));
}

#[test]
fn the_check_tells_such_lines_from_others() {
    let tied = [
        "unsafe { libc::kill(pid, 0) }",
        "use std::os::unix::fs::MetadataExt;",
        "read(format!(\"/proc/{pid}/stat\"))",
        "#[cfg(target_os = \"linux\")]",
        "#[cfg(not(windows))]",
        "if cfg!(unix) {",
    ];
    assert_eq!(tied.map(is_tied_to_a_system), [true; 6]);
    let free = ["// It reads \"/proc\".", "#[cfg(test)]", "for pair in values.windows(2) {", "name == \"libc.so\""];
    assert_eq!(free.map(is_tied_to_a_system), [false; 4]);
}
