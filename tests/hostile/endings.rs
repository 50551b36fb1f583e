//! The agent wraps `main`, hooks `exit`, and pauses a process that has a leak.

use crate::compare::scene;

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
fn a_backtrace_goes_through_main() {
    let run = scene("endings.cpp", "own_backtrace 1", 0).unwrap();
    assert!(run.stdout.contains("main\n__libc_start_main\n"), "{}", run.stdout);
}
