//! Runtimes with their own ideas about memory. They reserve terabytes, so leakline's own memory is capped.

use crate::compare::{build, unharmed, with_capped_leakline};
use crate::rig::Run;

fn capped(program: &str, status: i32) -> Option<Run> {
    unharmed(&with_capped_leakline(1000, program), status)
}

fn sanitized(name: &str, flags: &str) {
    build(&format!("cc -O1 -g -fno-omit-frame-pointer -pthread {flags} $HERE/sanitized.c -o {name}"));
}

/// Some kernels spread addresses further than the sanitizers can bear.
const FIXED_ADDRESSES: &str = "$(setarch -R true 2>/dev/null && echo setarch -R)";

#[test]
fn a_sanitized_program_runs_and_is_not_called_clean() {
    for name in ["address", "thread", "leak"] {
        sanitized(name, &format!("-fsanitize={name}"));
        capped(&format!("{FIXED_ADDRESSES} ./{name} correct 20"), 0).unwrap().assert_inconclusive("sanitizer");
    }
}

#[test]
fn address_sanitizer_keeps_its_options_its_findings_and_its_suppressions() {
    sanitized("optioned", "-fsanitize=address -DOWN_OPTIONS");
    build("echo leak:known_leak >known.txt");
    let program = format!("env ASAN_OPTIONS=log_path=$SCRATCH/log {FIXED_ADDRESSES} ./optioned");
    capped(&format!("{program} overflow 1"), 42);
    capped(&format!("{program} leaks 20"), 42);
    capped(&format!("env LSAN_OPTIONS=suppressions=known.txt {program} leaks 20"), 0);
}

/// That is how an extension for Python is checked.
#[test]
fn address_sanitizer_as_a_preload() {
    let preload = "LD_PRELOAD=$(cc -print-file-name=libasan.so) ASAN_OPTIONS=detect_leaks=0";
    capped(&format!("{FIXED_ADDRESSES} env {preload} sh -c 'env echo child; exit 3'"), 3);
}

fn if_installed(tool: &str, arguments: &str) -> Option<Run> {
    if std::process::Command::new(tool).arg("--version").output().is_err() {
        crate::rig::not_installed(tool);
        return None;
    }
    unharmed(&with_capped_leakline(1000, &format!("{tool} {arguments}")), 3)
}

#[test]
fn java() {
    build("cp $HERE/Busy.java .; ! command -v javac || javac Busy.java");
    let compiled = crate::rig::folder().join("hostile/Busy.class").exists();
    if compiled {
        if_installed("java", "Busy").inspect(|run| assert_eq!(run.stdout, "20000 caught\nchild\n"));
    } else {
        crate::rig::not_installed("javac");
    }
}

#[test]
fn node() {
    build("cp $HERE/busy.js .");
    if_installed("node", "busy.js").inspect(|run| assert_eq!(run.stdout, "200000 65536\nchild\n"));
}
