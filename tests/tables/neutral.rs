//! Keeps the crates between the agent and the command from naming an API. They ask the model for a kind's role instead.

use leakline_recording::{Api, Resource};
use std::process::Command;

const NEUTRAL_CRATES: [&str; 8] = ["analysis", "collector", "gate", "inspector", "report", "top", "verdict", "wire"];

/// The APIs and their kinds of object, as Rust code or a text for the user would spell them.
fn spellings() -> Vec<String> {
    let kinds = Resource::ALL.iter().filter(|kind| kind.is_device_object());
    let of_kinds = kinds.flat_map(|kind| [format!("{kind:?}"), kind.name().into()]);
    let of_apis = Api::ALL.iter().flat_map(|api| [format!("{api:?}"), api.name().into(), api.title().into()]);
    of_kinds.chain(of_apis).collect()
}

fn lines_that_name_one(source: &str) -> Vec<&str> {
    // A file's tests come last in it, and may use whatever they need.
    let (code, _) = source.split_once("#[cfg(test)]\nmod tests {").unwrap_or((source, ""));
    let spellings = spellings();
    let names_one = |line: &&str| {
        let mut words = line.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
        !line.trim_start().starts_with("//") && words.any(|word| spellings.iter().any(|known| known == word))
    };
    code.lines().filter(names_one).collect()
}

#[test]
fn no_code_between_the_agent_and_the_command_names_an_api() {
    let folders = NEUTRAL_CRATES.map(|name| format!("{}/crates/{name}/src", env!("CARGO_MANIFEST_DIR")));
    let listed = Command::new("find").args(folders).args(["-name", "*.rs"]).output().unwrap().stdout;
    let listed = String::from_utf8(listed).unwrap();
    assert!(listed.lines().count() > 100);
    for path in listed.lines() {
        assert_eq!(lines_that_name_one(&std::fs::read_to_string(path).unwrap()), [""; 0], "{path}");
    }
    let planted = "// CUDA may be named here.\nkind == Resource::VkMemory\nsay(\"OpenCL failed\")\nlet ship = 1;";
    assert_eq!(lines_that_name_one(planted).len(), 2);
}
