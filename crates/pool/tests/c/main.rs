//! The C interface, tried by a C program.

use std::process::Command;

/// Builds `program.c` with this command, runs it, and checks that it came to its end.
fn build_and_run(name: &str, build: &str) {
    // Cargo puts the libraries beside the tests.
    let libraries = std::env::current_exe().unwrap().parent().unwrap().to_owned();
    let script = format!(
        r#"set -- -Wall -Wextra -Wpedantic -Werror -pthread -I../../include tests/c/program.c -o "$OUT"
        {build}
        "$OUT""#
    );
    let mut shell = Command::new("sh");
    shell.args(["-ec", &script]).current_dir(env!("CARGO_MANIFEST_DIR")).env("LIB", libraries);
    let output = shell.env("OUT", format!("{}/{name}", env!("CARGO_TARGET_TMPDIR"))).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    assert_eq!(String::from_utf8_lossy(&output.stdout), "all held\n");
}

#[test]
fn c99_with_the_shared_library() {
    build_and_run("pool-c", r#"cc -std=c99 "$@" "$LIB/libleakline_pool.so" -lOpenCL"#);
}

#[test]
fn cpp_with_the_static_library() {
    build_and_run("pool-cpp", r#"c++ -x c++ -std=c++11 "$@" -x none "$LIB/libleakline_pool.a" -lOpenCL -ldl"#);
}
