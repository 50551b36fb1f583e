//! Builds the agent, for the binary to embed. Cargo can't depend on a cdylib, so it is run a second time.

use std::env;
use std::path::PathBuf;
use std::process::Command;

fn main() {
    let variable = |name: &str| env::var(name).unwrap_or_else(|_| panic!("cargo sets {name}"));
    let (target, folder) = (variable("TARGET"), PathBuf::from(variable("OUT_DIR")).join("agent"));
    let mut cargo = Command::new(variable("CARGO"));
    cargo.args(["build", "--package", "leakline-agent", "--profile", "agent", "--target", &target]);
    cargo.arg("--target-dir").arg(&folder);
    // Lints, coverage and sanitizers meant for the binary must not get into other people's processes.
    for name in ["RUSTC_WORKSPACE_WRAPPER", "CARGO_ENCODED_RUSTFLAGS", "RUSTFLAGS"] {
        cargo.env_remove(name);
    }
    let is_for_windows = variable("CARGO_CFG_TARGET_OS") == "windows";
    if is_for_windows {
        // The program may need another version of the C runtime, or none.
        cargo.env("RUSTFLAGS", "-C target-feature=+crt-static");
    }
    assert!(cargo.status().is_ok_and(|status| status.success()), "could not build the agent");

    let name = if is_for_windows { "leakline_agent.dll" } else { "libleakline_agent.so" };
    println!("cargo::rustc-env=LEAKLINE_AGENT={}", folder.join(target).join("agent").join(name).display());
    for input in ["crates/agent", "crates/model", "crates/preload", "crates/wire", "Cargo.toml", "Cargo.lock"] {
        println!("cargo::rerun-if-changed={input}");
    }
}
