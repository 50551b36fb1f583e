//! The agent wraps `main`, hooks `exit`, and makes a copy of a process that has a leak.

use crate::compare::{build_scenes, scene, unharmed};
use crate::rig::{folder, shell, text};

fn ends(name: &str, status: i32) {
    scene("endings.cpp", &format!("{name} 1"), status);
}

#[test]
fn in_the_usual_ways() {
    ends("by_return", 0);
    ["by_exit", "at_once", "quickly"].into_iter().for_each(|name| ends(name, 3));
}

#[test]
fn by_abort_or_an_exception_out_of_main() {
    ["by_abort", "by_exception"].into_iter().for_each(|name| ends(name, 128 + libc::SIGABRT));
}

#[test]
fn by_exit_in_a_thread_a_signal_handler_or_an_exit_handler() {
    ends("in_a_thread", 3);
    ends("in_a_handler", 3);
    ends("twice", 4);
}

#[test]
fn by_exit_in_a_child() {
    ["in_a_fork", "in_a_vfork"].into_iter().for_each(|name| ends(name, 0));
}

#[test]
fn while_other_threads_go_on() {
    ["while_others_allocate", "main_thread_first"].into_iter().for_each(|name| ends(name, 0));
}

#[test]
fn a_later_exit_does_not_overtake_a_paused_one() {
    ends("second_exit", 3);
}

#[test]
fn the_copy_is_no_child_and_keeps_no_pipe_lock_or_port() {
    let run = scene("endings.cpp", "unseen_copy 1", 0).unwrap();
    assert_eq!(run.stdout, "child: 0\nchildren: none\nsignals: 1\npipe: 0\nlock: 0\nport: 0\nmain returns\n");
    // Only a copy can have shown this, since the child lives for milliseconds.
    assert_eq!(run.only("leak")["held_by"]["kind"], "nothing");
}

#[test]
fn a_process_that_may_not_fork_leaves_no_copy() {
    let Some(run) = scene("endings.cpp", "killed_if_it_forks 1", 3) else { return };
    assert!(run.only("leak")["held_by"].is_null() && run.text.contains("its seccomp filter"));
}

#[test]
fn a_programs_file_can_be_written_to_as_soon_as_it_has_ended() {
    build_scenes("endings.cpp");
    let writers = ["cp endings $0", "cat endings >$0", "tee $0 <endings", "dd status=none if=endings of=$0"];
    let steps = writers.map(|writer| format!("$0 with_a_large_leak 1; {writer} | wc -c")).join("; ");
    let run =
        unharmed(&format!("cp endings $SCRATCH; $RUN bash -o pipefail -ec '{steps}' $SCRATCH/endings"), 0).unwrap();
    assert_eq!(run.only("leak")["held_by"]["path"][0]["name"], "newest");
}

#[test]
fn no_copy_outlasts_the_run() {
    build_scenes("endings.cpp");
    let script = "setsid -w bash -c 'leakline run -- $0 in_a_fork 1 >&2; pgrep -s 0 -l leakline; echo $?'";
    let program = folder().join("hostile/endings");
    let output = shell(&format!("{script} {}", program.display()));
    assert!(text(&output.stderr).contains("held by  nothing"));
    assert_eq!(text(&output.stdout), "1\n");
}

#[test]
fn a_backtrace_goes_through_main() {
    let run = scene("endings.cpp", "own_backtrace 1", 0).unwrap();
    assert!(run.stdout.contains("main\n__libc_start_main\n"), "{}", run.stdout);
}
