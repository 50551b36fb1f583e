//! The hook in CuPy's pools, against a stand-in that was written for these tests. `tests/gpu/cupy_threads.py` has the
//! same scenes for the real CuPy.

use crate::python::supported;
use crate::rig::*;
use serde_json::{Value, json};

fn scene(python: &str, name: &str) -> Run {
    build("mkdir -p with-cupy/site-packages; cp -r $SRC/site-packages/cupy with-cupy/site-packages");
    build(&format!(
        r#"cd with-cupy/site-packages/cupy/cuda
        ask() {{ {python} -c "import sysconfig; print(sysconfig.get_config_var('$1'))"; }}
        suffix=$(ask EXT_SUFFIX)
        cc $FLAGS -shared -fPIC -I$(ask INCLUDEPY) modules.c -o memory$suffix
        cp memory$suffix memory_hook$suffix; cp memory$suffix pinned_memory$suffix"#
    ));
    run_with(&format!("--for 100s {python} {ROOT}/tests/programs/cupy_scenes.py {name}"), |command| {
        _ = command.env("PYTHONPATH", folder().join("with-cupy/site-packages"))
    })
}

/// Checks that the only leak of a resource is one block of 4,096 bytes in each pass.
#[track_caller]
fn assert_keeps<'a>(run: &'a Run, resource: &str) -> &'a Value {
    let leaks: Vec<_> = run.findings("leak").into_iter().filter(|leak| leak["resource"] == resource).collect();
    assert_eq!((run.status, leaks.len()), (0, 1));
    assert_near(&leaks[0]["bytes_per_pass"], 4096.0, 0.05);
    leaks[0]
}

#[test]
fn arrays_are_seen_in_a_thread_from_before_the_import_and_in_the_one_that_imports() {
    for python in supported() {
        for name in ["older_thread", "importing_thread"] {
            let run = scene(&python, name);
            let line = &own_frames(&assert_keeps(&run, "cuda_mem")["stack"])[0]["line"];
            assert_eq!(line, line_of("cupy_scenes.py", "keep"), "{python} {name}");
        }
    }
}

#[test]
fn an_array_that_an_older_thread_frees_is_no_leak() {
    assert_eq!(scene(&supported()[0], "freed_by_older_thread").json["verdict"], "clean");
}

#[test]
fn the_programs_own_hook_works_beside_the_agents() {
    let run = scene(&supported()[0], "own_hook");
    assert_keeps(&run, "cuda_mem");
    assert_eq!(run.stdout, "200\n");
}

#[test]
fn pinned_blocks_are_seen_though_the_main_thread_only_waits() {
    assert_keeps(&scene(&supported()[0], "pinned"), "cuda_pinned");
}

#[test]
fn a_cupy_that_is_loaded_some_other_way_is_found_by_the_main_thread() {
    assert_keeps(&scene(&supported()[0], "own_loader"), "cuda_mem");
}

#[test]
fn daemon_threads_can_be_ended_inside_the_agents_wrappers() {
    for python in supported() {
        let run = scene(&python, "daemons");
        assert_eq!((&run.json["exit"], run.stdout.as_str()), (&json!({ "status": 0 }), "ending\n"), "{python}");
    }
}
