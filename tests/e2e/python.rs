use crate::rig::*;
use std::process::Command;

/// An interpreter that `scripts/find-pythons` knows.
pub struct Python {
    pub minor: u32,
    pub is_free_threaded: bool,
    pub path: String,
}

pub fn pythons() -> Vec<Python> {
    let listed = text(&Command::new(format!("{ROOT}/scripts/find-pythons")).output().unwrap().stdout);
    let parse = |(build, path): (&str, &str)| Python {
        minor: build.trim_end_matches('t').parse().unwrap(),
        is_free_threaded: build.ends_with('t'),
        path: path.to_owned(),
    };
    listed.lines().filter_map(|line| line.split_once(' ')).map(parse).collect()
}

/// The paths of the interpreters whose frames are read, with the GIL and without, the oldest first.
pub fn supported() -> Vec<String> {
    let found: Vec<_> = pythons().into_iter().filter(|python| (9..=15).contains(&python.minor)).collect();
    assert!(!found.is_empty(), "no Python from 3.9 to 3.15");
    for (minor, is_free_threaded) in [(9, false), (12, false), (14, false), (15, false), (13, true), (14, true)] {
        if !found.iter().any(|python| (python.minor, python.is_free_threaded) == (minor, is_free_threaded)) {
            not_installed(&format!("Python 3.{minor}{}", if is_free_threaded { "t" } else { "" }));
        }
    }
    found.into_iter().map(|python| python.path).collect()
}

/// What a script prints when it is not watched.
pub fn bare(python: &str, words: &[&str]) -> String {
    let output = Command::new(python).args(words).output().unwrap();
    assert!(output.status.success(), "{python}: {}", text(&output.stderr));
    text(&output.stdout)
}

pub fn is_free_threaded(python: &str) -> bool {
    bare(python, &["-c", "import sys; print(sys.abiflags)"]).contains('t')
}

/// The size of a `bytes` of this length. The header of an object differs from build to build.
pub fn size_of_bytes(python: &str, length: u64) -> u64 {
    bare(python, &["-c", &format!("print(bytes({length}).__sizeof__())")]).trim().parse().unwrap()
}

/// Installs the extension `lossy` and the package `hoarder` in the folder `site`.
pub fn build_extension() {
    build(
        r#"mkdir -p site/hoarder site/hoarder-1.0.dist-info
           cc $FLAGS -shared -fPIC $(/usr/bin/python3-config --includes) $SRC/lossy.c -o site/lossy.abi3.so
           printf 'all = []\ndef store(n):\n    all.append(bytes(100))\ndef make(n):\n    return bytes(n)\n' >site/hoarder/__init__.py
           printf 'more = []\ndef store_both(n):\n    all.append(bytes(n))\n    more.append(bytes(2 * n))\n' >>site/hoarder/__init__.py"#,
    );
}

pub fn scene(python: &str, words: &str) -> Run {
    run_with(&format!("{python} {ROOT}/tests/programs/scenes.py {words}"), |command| {
        _ = command.env("PYTHONPATH", folder().join("site"))
    })
}

#[test]
fn a_float_that_is_kept_is_traced_to_its_line_in_every_version() {
    for python in supported() {
        let run = scene(&python, "keep_floats 2000");
        let leak = run.only("leak");
        assert_eq!(
            (&run.json["passes"], &leak["owner"]["module"], &leak["owner"]["role"]),
            (&2000.into(), &"scenes.py".into(), &"program".into()),
            "{python}"
        );
        assert_near(&leak["objects_per_pass"], 1.0, 0.1);
        assert_eq!(functions(&leak["stack"]), ["remember_número", "keep_floats", "<module>"]);
        let lines: Vec<_> = own_frames(&leak["stack"]).iter().map(|frame| frame["line"].as_u64().unwrap()).collect();
        assert_eq!(lines, ["remember", "through_native", "loop"].map(|mark| line_of("scenes.py", mark)));
        let evaluator = "_PyEval_EvalFrameDefault";
        assert!(!leak.to_string().contains(evaluator) && run.report(&["--all"]).contains(evaluator));
    }
}

#[test]
fn garbage_free_lists_and_the_interpreters_caches_are_no_leaks() {
    for python in supported() {
        for (name, passes) in [
            ("young_garbage", 300),
            ("young_garbage", 5000),
            ("old_garbage", 300),
            ("bounded", 1000),
            ("look_up_new_names", 1500),
        ] {
            let run = scene(&python, &format!("{name} {passes}"));
            assert_eq!(run.json["verdict"], "clean", "{python} {name}");
            assert_near(&run.json["passes"], passes as f64, 0.01);
        }
    }
}

#[test]
fn what_a_busy_line_does_now_and_then_is_no_pass() {
    assert_near(&run(&format!("/usr/bin/python3 {ROOT}/tests/programs/rarely.py")).json["passes"], 5000.0, 0.01);
}

#[test]
fn collections_in_every_nth_pass_are_no_passes() {
    for python in supported() {
        let run = run(&format!("{python} {ROOT}/tests/programs/collecting.py"));
        assert_near(&run.json["passes"], 2000.0, 0.01);
        assert_eq!(run.json["severity"], "minor", "{python}");
    }
}

#[test]
fn a_site_that_misses_its_first_call_does_not_make_the_rest_of_the_pass_a_branch() {
    assert_eq!(run(&format!("/usr/bin/python3 {ROOT}/tests/programs/warming.py")).json["passes"], 300);
}

#[test]
fn what_a_pools_records_take_from_the_free_lists_is_no_leak_of_its_jobs() {
    for python in supported() {
        let pool = |bytes: u32| run(&format!("{python} {ROOT}/tests/programs/pools.py {bytes}"));
        assert_eq!(pool(0).json["verdict"], "clean", "{python}");
        // A pass can be a job or a burst of them, so the total tells more than the rate.
        let keeping = pool(16);
        let leak = keeping.findings("leak")[0];
        assert_eq!(functions(&leak["stack"])[0], "job", "{python}");
        assert_near(&leak["objects"], 3000.0, 0.1);
    }
}

#[test]
fn garbage_does_not_hide_a_leak_or_add_to_it() {
    assert_ne!(scene(&supported()[0], "garbage_beside_leak 400").json["verdict"], "clean");
    let run = scene(&supported()[0], "garbage_beside_leak 10000");
    assert_near(&run.findings("leak")[0]["bytes_per_pass"], 2550.0, 0.1);
}

#[test]
fn starting_and_stopping_tracemalloc_in_any_order_or_thread_hides_nothing_and_adds_nothing() {
    let script = format!("{ROOT}/tests/programs/tracing.py");
    for python in supported() {
        for (flags, steps, is_tracing) in [
            ("", "start", true),
            ("", "start,thread,stop", false),
            ("", "thread,start,stop,start", true),
            ("-X tracemalloc", "thread,stop", false),
            ("-X tracemalloc", "stop,thread,start", true),
        ] {
            let run = |work| run(&format!("{python} {flags} {script} {steps} {work}"));
            let (tidy, leaking) = (run("tidy"), run("leak"));
            assert_eq!(tidy.json["verdict"], "clean", "{python} {flags} {steps}");
            assert_eq!(tidy.stdout, if is_tracing { "True True\n" } else { "False False\n" });
            let leak = leaking.only("leak");
            assert_near(&leak["bytes_per_pass"], 260.0, 0.1);
            assert_eq!(
                own_frames(&leak["stack"])[0]["line"],
                line_of("tracing.py", "keep"),
                "{python} {flags} {steps}"
            );
        }
    }
}

#[test]
fn large_and_small_objects_have_their_line_rate_and_holder_in_every_version() {
    for python in supported() {
        for (name, passes, length) in [("keep_large", 2000, 100_000), ("keep_small", 3000, 200)] {
            let run = scene(&python, &format!("{name} {passes}"));
            let leak = run.leak("heap", size_of_bytes(&python, length) as f64, 1.0);
            assert_eq!(own_frames(&leak["stack"])[0]["line"], line_of("scenes.py", name), "{python}");
            assert_eq!(leak["held_by"]["path"][0]["name"], "kept[…]", "{python}");
        }
    }
}

#[test]
fn allocators_that_are_set_back_are_wrapped_again_and_the_gap_is_a_doubt() {
    for python in supported() {
        let run = |work| run(&format!("{python} {ROOT}/tests/programs/allocators.py {work}"));
        run("tidy").assert_inconclusive("replaced Python's allocators");
        assert_near(&run("leak").findings("leak")[0]["bytes_per_pass"], 260.0, 0.1);
    }
}

#[test]
fn imports_are_not_passes() {
    let run = run_with(&format!("{} -c", supported()[0]), |command| {
        _ = command.arg("import asyncio, decimal, email.parser, unittest")
    });
    run.assert_inconclusive("no repeating work");
}

#[test]
fn the_owner_is_whoever_is_at_fault() {
    let python = "/usr/bin/python3";
    build_extension();
    for (name, owner, role) in [
        ("lose_in_extension", "lossy", "library"),
        ("keep_from_extension", "scenes.py", "program"),
        ("keep_in_package", "hoarder", "library"),
        ("keep_in_thread", "scenes.py", "program"),
    ] {
        let run = scene(python, &format!("{name} 600"));
        assert!(!run.findings("leak").is_empty(), "{name}");
        assert!(
            run.findings("leak")
                .iter()
                .all(|leak| leak["owner"] == serde_json::json!({ "module": owner, "role": role })),
            "{name}"
        );
    }
    let run = scene(python, "lose_in_extension 600");
    assert_eq!(functions(&run.leak("heap", 100.0, 1.0)["stack"]), ["make", "lose", "lose_in_extension", "<module>"]);
}

#[test]
fn a_script_beside_installed_packages_is_the_program_and_generated_code_is_no_owner() {
    let script = r#"mkdir other-1.0.dist-info
        printf '%s\n' 'exec(compile("def make(): return bytes(900 + len(kept) * 0)", "<made here>", "exec"))' \
            'kept = []' 'for n in range(300): kept.append(make())' >app.py
        leakline run /usr/bin/python3 app.py"#;
    assert!(text(&shell(script).stderr).contains("1. `kept` (app.py:3) keeps"));
}

#[test]
fn a_call_through_ctypes_is_counted_once() {
    let run = scene(&supported()[0], "lose_through_ctypes 100");
    assert_eq!(functions(&run.leak("cl_mem", 3000.0, 1.0)["stack"])[0], "lose_through_ctypes");
}

#[test]
fn a_worker_that_leaks_has_its_holder() {
    let python = supported().pop().unwrap();
    for method in ["fork", "spawn"] {
        let run = run(&format!("{python} {ROOT}/tests/programs/workers.py {method} 5000"));
        assert_eq!(run.findings("leak")[0]["held_by"]["path"][0]["name"], "kept[…]", "{method}");
    }
}
