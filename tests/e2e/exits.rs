//! The last look at a Python program comes before its exit handlers, and the agent's callbacks leave no sites.

use crate::python::{size_of_bytes, supported};
use crate::rig::*;
use leakline_recording::{Amount, Process, Resource, Site};
use std::process::Command;

fn scene(python: &str, words: &str) -> Run {
    run(&format!("{python} {ROOT}/tests/programs/exits.py {words}"))
}

fn process(python: &str, words: &str) -> Process {
    scene(python, words).recording().processes.remove(0)
}

#[test]
fn what_an_exit_handler_drops_was_held_and_no_garbage() {
    for python in supported() {
        let (process, size) = (process(&python, "drop_at_exit 300"), size_of_bytes(&python, 7001));
        let pixels = process.sites.iter().find(|site| site.hits() > 290 && site.peak.bytes == site.hits() * size);
        let (pixels, ended) = (pixels.unwrap(), process.python.as_ref().unwrap().ended.unwrap());
        assert_eq!((pixels.garbage, pixels.left()), (Amount::default(), Amount::default()), "{python}");
        assert!(pixels.points.iter().all(|point| point.time > ended || point.live.objects == point.hits), "{python}");
        assert_eq!(pixels.held_by.as_ref().unwrap().path[0].name.as_deref(), Some("kept[…].pixels"), "{python}");
    }
}

#[test]
fn what_the_interpreter_keeps_for_reuse_is_no_leak_though_it_ends_at_once() {
    for python in supported() {
        assert_eq!(scene(&python, "drop_rows_and_end_at_once 500").json["verdict"], "clean", "{python}");
        assert_eq!(scene(&python, "look_up_names_and_end_at_once 200").json["verdict"], "clean", "{python}");
        assert_eq!(scene(&python, "keep_rows_and_end_at_once 500").json["verdict"], "leak", "{python}");
    }
}

#[test]
fn ending_at_once_keeps_its_status_and_runs_no_finalizer() {
    for python in supported() {
        let ended = scene(&python, "end_at_once 7");
        assert_eq!((ended.status, ended.stdout.as_str()), (7, "refused\n"), "{python}");
    }
}

#[test]
fn a_program_that_ends_itself_by_a_signal_has_its_holder_named() {
    let run = scene(&supported()[0], "keep_and_end_by_signal 300");
    assert_eq!(run.json["exit"], serde_json::json!({ "signal": 15 }));
    assert_eq!(run.json["causes"][0]["held_by"]["path"][0]["name"], "kept[…]");
}

#[test]
fn the_programs_exit_handlers_run_as_they_do_bare() {
    for python in supported() {
        let script = format!("{ROOT}/tests/programs/exits.py");
        let bare = text(&Command::new(&python).args([&script, "odd_handlers", "50"]).output().unwrap().stdout);
        assert!(bare.ends_with("equal\nfirst!\n"), "{bare}");
        assert_eq!(scene(&python, "odd_handlers 50").stdout, bare, "{python}");
    }
}

#[test]
fn collections_make_no_sites_but_the_code_that_they_run_does() {
    for python in supported() {
        let idle = scene(&python, "only_collect 30000").recording();
        // The collector of 3.14t reads a file of /proc each time, and does so bare too.
        let maker =
            |site: &Site| Some(idle.modules[idle.frames[*site.stack.first()? as usize].module? as usize].name());
        let is_object = |site: &&Site| site.resource == Resource::Heap && maker(site) != Some("libc.so.6");
        assert!(idle.processes[0].sites.iter().filter(is_object).all(|site| site.hits() < 25_000), "{python}");
        let bytes = 700 * size_of_bytes(&python, 103);
        let hoarding = process(&python, "keep_while_collected 700");
        assert!(hoarding.sites.iter().any(|site| site.peak == Amount { objects: 700, bytes }), "{python}");
    }
}
