//! An interpreter whose frames and objects can't be read gets its verdict from native stacks, or a doubt.

use crate::python::{Python, bare, pythons, scene, size_of_bytes};
use crate::rig::*;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::OnceLock;

/// Copies an interpreter, with a version that leakline does not know. Nothing if it has its version in a library.
fn from_the_future(python: &Python) -> Option<String> {
    let version = bare(&python.path, &["-c", r"import sys; print(sys.version.split()[0], end='\0')"]);
    let mut program = std::fs::read(&python.path).unwrap();
    let place = program.windows(version.len()).position(|bytes| bytes == version.as_bytes())?;
    program[place..][..4].copy_from_slice(b"3.99");
    // It finds its libraries, and the standard one, from its own folder.
    let home = folder().join(format!("future-3.{}-{}", python.minor, python.is_free_threaded));
    _ = std::fs::remove_dir_all(&home);
    std::fs::create_dir_all(home.join("bin")).unwrap();
    std::os::unix::fs::symlink(Path::new(&python.path).parent()?.with_file_name("lib"), home.join("lib")).unwrap();
    let copy = home.join("bin/python3");
    std::fs::write(&copy, program).unwrap();
    std::fs::set_permissions(&copy, std::fs::Permissions::from_mode(0o755)).unwrap();
    Some(copy.to_str()?.to_owned())
}

/// One version that is too old, and one with the GIL and one without that seem too new.
fn unread() -> &'static [String] {
    static FOUND: OnceLock<Vec<String>> = OnceLock::new();
    FOUND.get_or_init(|| {
        let all = pythons();
        let newest = |is_free_threaded: bool| {
            let builds = all.iter().rev().filter(|one| one.minor >= 10 && one.is_free_threaded == is_free_threaded);
            builds.into_iter().find_map(from_the_future)
        };
        let old = all.iter().rfind(|python| (6..9).contains(&python.minor)).map(|python| python.path.clone());
        let wanted = [
            (old, "a Python older than 3.9"),
            (newest(false), "a Python that is linked statically"),
            (newest(true), "a free-threaded Python that is linked statically"),
        ];
        wanted.iter().filter(|(found, _)| found.is_none()).for_each(|(_, what)| not_installed(what));
        wanted.into_iter().filter_map(|(found, _)| found).collect()
    })
}

#[test]
fn a_leak_has_its_rate_from_native_stacks_and_no_holder_is_guessed() {
    for python in unread() {
        for (name, passes, length) in [("keep_large", 2000, 100_000), ("keep_small", 3000, 200)] {
            let run = scene(python, &format!("{name} {passes}"));
            let leak = run.leak("heap", size_of_bytes(python, length) as f64, 1.0);
            assert!(leak["held_by"].is_null(), "{python} {name}");
            assert!(run.text.contains("stacks are native only") && run.text.contains("is not known: the objects of"));
        }
    }
}

#[test]
fn a_healthy_program_is_clean_from_native_stacks() {
    for python in unread() {
        for words in ["young_garbage 5000", "old_garbage 300", "bounded 1000", "look_up_new_names 1500"] {
            assert_eq!(scene(python, words).json["verdict"], "clean", "{python} {words}");
        }
    }
}

#[test]
fn a_leak_of_the_main_thread_is_not_clean_because_another_thread_outlasts_it() {
    for python in unread() {
        assert_ne!(scene(python, "keep_beside_a_busy_thread 400").json["verdict"], "clean", "{python}");
    }
}

#[test]
fn imports_are_no_leak_in_native_stacks() {
    for python in unread() {
        let run = run_with(&format!("{python} -c"), |command| {
            _ = command.arg("import asyncio, decimal, email.parser, unittest")
        });
        run.assert_inconclusive("stacks are native only");
    }
}

#[test]
fn objects_that_were_made_before_the_allocators_could_be_wrapped_are_a_doubt() {
    build("cc $FLAGS $SRC/embedder.c -o embedder $(/usr/bin/python3-config --includes --ldflags --embed)");
    let code = "kept = []\nfor n in range(1000):\n    bytearray(3000)\n    kept.append(n + 0.5)";
    let run = run_with("./embedder", |command| _ = command.arg(code));
    assert!(run.status == 0 && run.json["verdict"] != "clean" && run.text.contains("small objects of Python"));
}
