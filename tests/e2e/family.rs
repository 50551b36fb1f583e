//! No process is dropped from a recording in silence.

use crate::rig::*;
use leakline_recording::{Process, Recording};
use std::process::Stdio;

fn build_family() {
    build("cc $FLAGS $SRC/family.c -o family");
}

fn keeps_blocks(process: &&Process) -> bool {
    process.sites.iter().any(|site| site.left().bytes > 0 && site.left().bytes == 333 * site.left().objects)
}

#[test]
fn busy_children_push_out_neither_one_that_grew_nor_the_program() {
    build_family();
    let Recording { run, processes, .. } = run("./family crowd 600 1").recording();
    assert_eq!((processes.len() as u64 + run.processes_left_out, run.growing_left_out), (601, 0));
    assert!(run.processes_left_out > 0 && processes[0].is_root);
    assert_eq!(processes.iter().filter(keeps_blocks).count(), 1);
}

#[test]
fn children_that_grew_and_had_to_go_are_counted() {
    build_family();
    let Recording { run, processes, .. } = run("./family crowd 600 590").recording();
    assert!(run.growing_left_out > 0);
    assert_eq!(processes.iter().filter(keeps_blocks).count() as u64 + run.growing_left_out, 590);
}

#[test]
fn a_child_that_ends_just_after_the_program_is_seen_to_its_end() {
    build_family();
    let processes = run("./family outlive 1").recording().processes;
    assert_eq!(
        processes.iter().map(|one| (keeps_blocks(&one), one.outlived)).collect::<Vec<_>>(),
        [(false, false), (true, false)]
    );
}

#[test]
fn a_child_that_goes_on_has_outlived_the_program_even_if_it_called_no_hook() {
    build_family();
    for (scene, program) in [("outlive 1 1", "/family"), ("spawn_a_reader 1", "/cat")] {
        let (mut command, scratch) = prepare_run(&format!("./family {scene}"));
        let mut leakline = command.stdin(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let _keeps_the_child_waiting = leakline.stdin.take();
        assert!(leakline.wait().unwrap().success());
        let file = std::fs::File::open(scratch.path().join("run.leakline")).unwrap();
        let processes = leakline_recording::read(file).unwrap().processes;
        let outlived: Vec<_> = processes.iter().filter(|process| process.outlived).collect();
        assert!(outlived.len() == 1 && !outlived[0].is_root && outlived[0].executable.ends_with(program), "{scene}");
    }
}

#[test]
fn a_static_child_is_named_wherever_it_was_found() {
    build("mkdir -p far; cc $FLAGS -static $SRC/family.c -o far/static_family");
    for (script, name) in [
        ("cd far; ./static_family crowd 0; true", "./static_family"),
        ("PATH=far; env() { /usr/bin/env \"$@\"; }; env static_family crowd 0; true", "static_family"),
    ] {
        let run = run_with("bash -c", |command| _ = command.arg(script));
        assert_eq!(run.recording().run.unwatched, [format!("{name}, which is statically linked")]);
    }
}
