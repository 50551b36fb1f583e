use crate::rig::*;
use serde_json::{Value, json};
use std::process::Stdio;

fn build_holders() {
    build("c++ $FLAGS $SRC/holders.cpp -o holders");
}

fn scene(flags: &str, words: &str) -> Run {
    build_holders();
    run(&format!("{flags} ./holders {words}"))
}

/// Runs a program that frees its leak when its input ends, and ends that once the recording has a holder.
fn run_until_searched(words: &str) -> Run {
    let (mut command, scratch) = prepare_run(words);
    let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut report = leakline();
    report.args(["report", "--format", "json"]).arg(scratch.path().join("run.leakline"));
    let has_holder = |json: &str| {
        serde_json::from_str::<Value>(json).is_ok_and(|so_far| so_far["findings"][0]["held_by"].is_object())
    };
    until(|| text(&report.output().unwrap().stdout), has_holder);
    Run::after(child.wait_with_output().unwrap(), scratch)
}

/// The worst leak's kind of holder, then each step's name or else its line, with a star if it repeats.
fn holder(run: &Run) -> Value {
    let held_by = &run.findings("leak")[0]["held_by"];
    let step = |step: &Value| {
        let name = step["name"]
            .as_str()
            .map(String::from)
            .unwrap_or_else(|| own_frames(&step["stack"])[0]["line"].to_string());
        json!(name + if step["repeats"] == true { "*" } else { "" })
    };
    [held_by["kind"].clone()].into_iter().chain(held_by["path"].as_array().into_iter().flatten().map(step)).collect()
}

fn line(name: &str, star: &str) -> String {
    format!("{}{star}", line_of("holders.cpp", name))
}

#[test]
fn a_global_is_named_and_its_list_or_tree_is_one_step() {
    assert_eq!(holder(&scene("", "global_list 200")), json!(["global", "history", line("push", "*")]));
    assert_eq!(holder(&scene("", "global_tree 200")), json!(["global", "tree", line("branch", "*")]));
    assert_eq!(holder(&scene("", "global_array 200")), json!(["global", "table"]));
    assert_eq!(holder(&scene("", "global_object 200")).as_array().unwrap()[..3], ["global", "registry", "Registry"]);
}

#[test]
fn the_search_comes_before_the_destructors() {
    let found = holder(&scene("", "static_vector 200"));
    assert!(found[0] == "global" && found[1].as_str().unwrap().ends_with("::freed_at_exit"), "{found}");
}

#[test]
fn a_path_may_lead_through_a_block_from_before_a_fork() {
    assert_eq!(holder(&scene("", "after_fork 1")).as_array().unwrap()[..3], ["global", "registry", "Registry"]);
}

#[test]
fn threads_hold_in_their_stacks_and_their_variables() {
    assert_eq!(holder(&scene("", "on_stack 1 200")), json!(["stack", "the main thread"]));
    assert_eq!(holder(&scene("", "thread_local_list 200")), json!(["stack", "recent", line("push", "*")]));
}

#[test]
fn a_cycle_is_told_from_what_is_merely_lost() {
    let mut cycle: Vec<String> = serde_json::from_value(holder(&scene("", "cycle 200"))).unwrap();
    cycle.sort();
    assert_eq!(cycle, ["Outline", "Shape", "cycle"]);
    assert_eq!(holder(&scene("", "lost 200")), json!(["nothing"]));
    assert_eq!(holder(&scene("", "lost_with_wrapper 200")), json!(["nothing", line("wrapper", "")]));
}

#[test]
fn no_allocator_holds_what_it_handed_out() {
    build_holders();
    for allocator in ["", "libjemalloc.so.2", "libtcmalloc_minimal.so.4", "libmimalloc.so.2"] {
        let run = run_with("./holders lost_list 1", |command| _ = command.env("LD_PRELOAD", allocator));
        assert_eq!(holder(&run)[0], "nothing", "{allocator}");
    }
}

#[test]
fn the_driver_is_not_what_holds_a_lost_buffer() {
    assert_eq!(holder(&opencl("lose_buffer 100")), json!(["nothing"]));
}

#[test]
fn what_is_freed_before_the_end_is_found_while_it_runs_or_the_report_says_why_not() {
    build_holders();
    assert_eq!(holder(&run_until_searched("./holders freed_by_its_function 1"))[0], "stack");
    for (flags, words, why) in
        [("", "freed_by_its_function 1", "freed it before"), ("--heap sampled", "lost 2000", "run without `--heap`")]
    {
        let run = scene(flags, words);
        assert!(run.findings("leak")[0]["held_by"].is_null() && run.text.contains(why));
    }
}

#[test]
fn a_process_that_could_not_wait_for_a_stopped_leakline_is_said_to_have_no_holder_for_that_reason() {
    build_holders();
    // The stop can make the run doubtful too, and beside a doubt only a serious leak gets a word on its holder.
    let as_a_child = "holders global_array 300; kill -CONT $PPID";
    let as_the_program = "(until grep -q zombie /proc/$$/status; do sleep .1; done; kill -CONT $PPID) &
        exec holders global_array 300";
    for script in [as_a_child, as_the_program] {
        let report = text(&shell(&format!("leakline run bash -c 'kill -STOP $PPID; {script}'")).stderr);
        assert!(report.contains("is not known: leakline had fallen behind"), "{report}");
    }
}

#[test]
fn a_container_is_named_before_the_loops_variable_that_leads_to_the_same_table() {
    build("cc $FLAGS -shared -fPIC $SRC/siblings.c -o libsiblings.so");
    let run = run(&format!("/usr/bin/python3 {ROOT}/tests/programs/siblings.py"));
    let name = &run.findings("leak")[0]["held_by"]["path"][0]["name"];
    assert!(name.as_str().is_some_and(|name| name.starts_with("kept[…]")), "{name}");
}

#[test]
fn python_paths_have_names_and_never_keys_in_every_version() {
    let paths = [
        ("attribute 200", "viewer.undo_steps[…]"),
        ("opened 200", "opened.undo_steps[…]"),
        ("keyed 200", "viewer.by_name[…]"),
        ("slot 200", "slotted.rows[…]"),
        ("class 200", "Viewer.shared[…]"),
        ("deque 200", "recent[…]"),
        ("module 200", "collections.stray[…]"),
    ];
    for python in crate::python::supported() {
        for (words, path) in paths {
            let run = run(&format!("{python} {ROOT}/tests/programs/holders.py {words}"));
            assert_eq!(holder(&run), json!(["python", path]), "{python} {words}");
        }
        let run = run_until_searched(&format!("{python} {ROOT}/tests/programs/holders.py local 250"));
        assert_eq!(holder(&run), json!(["python", "results[…] in in_a_function()"]), "{python}");
    }
}

#[test]
fn a_recording_has_none_of_the_programs_data_or_unlisted_settings() {
    build_holders();
    let script = "TOKEN=hunter3 MALLOC_ARENA_MAX=3 leakline run -o r holders global_tree 200; tail -n +2 r | gunzip";
    let contents = text(&shell(script).stdout);
    assert!(
        contents.contains(r#""MALLOC_ARENA_MAX":"3""#) && contents.contains("held_by") && !contents.contains("hunter")
    );
}
