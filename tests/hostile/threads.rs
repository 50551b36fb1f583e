//! Threads, signals and stacks.

use crate::compare::{build, host_scene, scene, unharmed};

fn runs(words: &str) -> crate::rig::Run {
    scene("threads.cpp", words, 0).unwrap()
}

#[test]
fn coroutines_tiny_stacks_and_deep_recursion_are_still_measured() {
    for words in ["drip_in_coroutine 50", "drip_on_tiny_stack 50", "drip_deep 50 10000"] {
        assert_eq!(host_scene(words).leak("heap", 40.0, 1.0)["objects"], 50, "{words}");
    }
}

#[test]
fn the_smallest_stack_has_room_to_spare_for_thread_local_variables() {
    crate::rig::build_host();
    build("echo '__thread char room[3072];' | cc -shared -fPIC -xc - -o librooms.so");
    unharmed("$RUN env LD_PRELOAD=./librooms.so ../host drip_on_tiny_stack 50", 0).unwrap().leak("heap", 40.0, 1.0);
}

#[test]
fn alternate_and_nearly_full_stacks() {
    runs("alternate_stack 3");
    runs("nearly_full_stack 1 8192");
}

#[test]
fn exceptions_long_jumps_and_cancellation() {
    host_scene("throw_and_catch 50").assert_clean(50);
    runs("long_jumps 100");
    runs("cancel 1");
}

#[test]
fn allocation_in_constructors_and_destructors() {
    assert!(runs("thread_destructors 3").stdout.ends_with("key\nmain returns\ndestructor: 100\n"));
}

#[test]
fn allocation_in_signal_handlers() {
    runs("signal_storm 1");
}

#[test]
fn code_without_unwind_tables() {
    runs("jit 50");
}

#[test]
fn a_thousand_threads() {
    assert!(!runs("thousand_threads 1").text.contains("could not be watched"));
}

#[test]
fn threads_that_load_and_unload_plugins() {
    runs("plugin_storm 1");
}

#[test]
fn errno_is_kept() {
    runs("keeps_errno 1");
}
