//! `leakline-pool` under leakline. Each test runs itself again as the watched program.

use leakline_pool::backend::{Host, OpenCl};
use leakline_pool::{Config, Pool};
use serde_json::{Value, json};
use std::process::Command;

const LEAKLINE: &str = env!("CARGO_BIN_EXE_leakline");
const PASSES: u64 = 60;
const WATCHED: &str = "POOL_TEST_IS_WATCHED";

/// Each pass takes three blocks on two streams.
fn program(pool: Pool, leaks: bool) {
    let [first, second] = [(); 2].map(|()| pool.stream().unwrap());
    for _ in 0..PASSES {
        let mut image = first.alloc(50_000).unwrap();
        image.write(&[1; 100]).and_then(|()| image.use_on(&second)).unwrap();
        second.scratch(|scratch| scratch.alloc(700).unwrap().write(&[2; 100])).unwrap();
        let result = first.alloc(3000).unwrap();
        if leaks {
            std::mem::forget(result);
        }
        leakline_marks::end_pass();
    }
}

/// The JSON report, or nothing in the watched program itself.
fn report(pool: fn(Config) -> Pool, leaks: bool) -> Option<Value> {
    if std::env::var_os(WATCHED).is_some() {
        program(pool(Config { budget_bytes: 512 << 10, ..Config::default() }), leaks);
        return None;
    }
    let folder = tempfile::tempdir().unwrap();
    let leakline = |words: &[&str]| {
        let mut command = Command::new(LEAKLINE);
        let output = command.args(words).current_dir(&folder).env(WATCHED, "1").output().unwrap();
        eprintln!("{}", String::from_utf8_lossy(&output.stderr));
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stdout));
        output.stdout
    };
    let (own_file, thread) = (std::env::current_exe().unwrap(), std::thread::current());
    leakline(&["run", "-o", "run.leakline", "--", own_file.to_str().unwrap(), "--exact", thread.name().unwrap()]);
    Some(serde_json::from_slice(&leakline(&["report", "run.leakline", "--format", "json"])).unwrap())
}

fn faults(report: &Value) -> Vec<&Value> {
    let findings = report["findings"].as_array().unwrap();
    findings.iter().filter(|finding| finding["class"] == "leak" || finding["class"] == "misuse").collect()
}

fn assert_leak_is_found(pool: fn(Config) -> Pool) {
    let Some(report) = report(pool, true) else { return };
    let [leak] = faults(&report)[..] else { panic!("not one finding: {:#?}", faults(&report)) };
    assert_eq!(
        json!([report["verdict"], leak["resource"], leak["bytes_per_pass"], leak["objects"]]),
        json!(["leak", "pool", 3000, PASSES])
    );
    let line = include_str!("pool.rs").lines().position(|line| line.contains("alloc(3000)")).unwrap() + 1;
    let is_the_call =
        |frame: &Value| frame["line"] == line && frame["file"].as_str().unwrap().ends_with("tests/pool.rs");
    assert!(leak["stack"].as_array().unwrap().iter().any(is_the_call), "{leak:#}");
}

fn assert_is_clean(pool: fn(Config) -> Pool) {
    let Some(report) = report(pool, false) else { return };
    assert_eq!(json!([report["verdict"], report["passes"], faults(&report)]), json!(["clean", PASSES, []]));
}

fn on_host(config: Config) -> Pool {
    Pool::new(Host, config)
}

fn on_opencl(config: Config) -> Pool {
    Pool::new(OpenCl::new(0).unwrap(), config)
}

#[test]
fn a_leaked_host_block_is_found() {
    assert_leak_is_found(on_host);
}

#[test]
fn a_leaked_opencl_block_is_found() {
    assert_leak_is_found(on_opencl);
}

#[test]
fn a_healthy_host_pool_is_clean() {
    assert_is_clean(on_host);
}

#[test]
fn a_healthy_opencl_pool_is_clean() {
    assert_is_clean(on_opencl);
}
