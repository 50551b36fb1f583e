//! Python without the GIL, with threads that run at once. The other tests of Python cover these builds with one thread.

use crate::python::{bare, pythons};
use crate::rig::*;
use leakline_recording::Site;

fn free_threaded() -> Vec<String> {
    let found: Vec<_> = pythons().into_iter().filter(|python| python.is_free_threaded && python.minor <= 15).collect();
    if found.is_empty() {
        not_installed("a free-threaded Python");
    }
    found.into_iter().map(|python| python.path).collect()
}

/// Runs a scene, and checks that it gives what it gives bare, and with the GIL still off.
#[track_caller]
fn scene(python: &str, flags: &[&str], words: [&str; 2]) -> Run {
    let script = format!("{ROOT}/tests/programs/parallel.py");
    let words = [flags, &[&script], &words].concat();
    let run = run(&format!("{python} {}", words.join(" ")));
    assert_eq!((run.status, &run.stdout), (0, &bare(python, &words)), "{python} {words:?}");
    assert!(run.stdout.ends_with(" False\n"));
    run
}

#[test]
fn a_leak_of_several_threads_has_its_line_rate_and_holder() {
    for python in free_threaded() {
        for (name, bytes) in [("small", 200.0), ("large", 20_000.0), ("garbage", 200.0)] {
            let run = scene(&python, &[], [name, "leak"]);
            // The list's own array may be a second finding.
            let leak = run.findings("leak")[0];
            assert_eq!(run.json["causes"].as_array().unwrap().len(), 1, "{python} {name}");
            assert_near(&leak["bytes_per_pass"], bytes, 0.1);
            // All threads but the first run their own copies of the instructions.
            let lines: Vec<_> = own_frames(&leak["stack"]).iter().map(|frame| frame["line"].clone()).collect();
            assert_eq!(lines[0], line_of("parallel.py", "keep"), "{python} {name}");
            assert_eq!(lines[lines.len() - 1], line_of("parallel.py", "step"), "{python} {name}");
            assert_eq!(leak["held_by"]["path"][0]["name"], "kept[…]", "{python} {name}");
        }
    }
}

#[test]
fn healthy_threads_are_clean_and_what_the_interpreter_reserves_is_not_held() {
    for python in free_threaded() {
        for name in ["small", "large", "garbage", "pool"] {
            let run = scene(&python, &[], [name, "tidy"]);
            assert_eq!(run.json["verdict"], "clean", "{python} {name}");
            assert!(!run.text.contains("GiB"));
        }
    }
}

#[test]
fn a_lists_own_room_is_no_doubt_beside_the_minor_leak_of_its_entries() {
    for python in free_threaded() {
        let run = run(&format!("{python} {ROOT}/tests/programs/collecting.py cycles"));
        assert_near(&run.json["passes"], 2000.0, 0.01);
        assert_eq!(run.json["verdict"], "leak", "{python}");
        assert_eq!(run.json["causes"].as_array().unwrap().len(), 1, "{python}");
    }
}

#[test]
fn each_threads_copy_of_the_instructions_is_no_leak() {
    for python in free_threaded() {
        let run = scene(&python, &[], ["turns", "tidy"]);
        let of_work = run.findings("leak").into_iter().filter(|leak| functions(&leak["stack"]).contains(&"small"));
        // The free lists of the 19 threads still count, and hold under 2 KiB each.
        let held: u64 = of_work.map(|leak| leak["bytes"].as_u64().unwrap()).sum();
        assert!(held < 19 * 2048, "{python}: {held}");
    }
}

#[test]
fn tables_that_wait_for_the_other_threads_are_no_growth() {
    for python in free_threaded() {
        assert_eq!(scene(&python, &[], ["shared_containers", "tidy"]).json["verdict"], "clean", "{python}");
        // A second thread fills and clears a list of the first, and so gives up one array in each of 400 passes.
        let run = run(&format!("{python} {ROOT}/tests/programs/tracing.py thread tidy"));
        let recording = run.recording();
        let line = Some(line_of("tracing.py", "keep") as u32);
        let is_there = |site: &&Site| site.stack.iter().any(|&id| recording.frames[id as usize].line == line);
        let at_line = recording.processes[0].sites.iter().filter(is_there);
        let of_loop = at_line.filter(|site| (390..=400).contains(&site.hits()));
        let most_held = of_loop.map(|site| site.peak.objects).max();
        assert!(run.json["verdict"] == "clean" && most_held.is_some_and(|most| most < 10), "{python} {most_held:?}");
    }
}

#[test]
fn the_collector_still_finds_its_objects_under_other_allocators() {
    for python in free_threaded() {
        for flags in [["-X", "dev"], ["-X", "tracemalloc"]] {
            assert_eq!(scene(&python, &flags, ["garbage", "tidy"]).json["verdict"], "clean", "{python} {flags:?}");
        }
    }
}

#[test]
fn every_form_of_the_table_of_lines_is_read_as_python_reads_it() {
    for python in free_threaded() {
        let run = run(&format!("{python} {ROOT}/tests/programs/far_lines.py"));
        let recording = run.recording();
        let marked = recording.processes[0].sites.iter().filter(|site| site.peak.bytes / 1000 == 777);
        let frames = marked.flat_map(|site| &site.stack).map(|&id| &recording.frames[id as usize]);
        let in_function = frames.filter(|frame| frame.function.as_deref() == Some("generated"));
        let mut lines: Vec<_> = in_function.map(|frame| frame.line.unwrap()).collect();
        lines.sort_unstable();
        lines.dedup();
        assert_eq!(format!("{lines:?}\n"), run.stdout, "{python}");
    }
}

#[test]
fn an_object_from_before_the_agent_is_not_taken_for_no_holder() {
    for python in free_threaded() {
        let holder = |name: &str| {
            let run = run(&format!("{python} {ROOT}/tests/programs/pointers.py {name} 200"));
            run.findings("leak")[0]["held_by"]["kind"].clone()
        };
        assert_eq!(holder("lost_tuples"), "nothing", "{python}");
        assert_ne!(holder("interned"), "nothing", "{python}");
    }
}
