use crate::rig::*;
use serde_json::json;

fn limited(flags: &str, words: &str) -> Run {
    build("cc $FLAGS $SRC/limits.c -o limits -lOpenCL");
    run(&format!("{flags} ./limits {words}"))
}

/// How many jobs ran, and the most that were unfinished at once.
fn depth(run: &Run) -> (u32, u32) {
    let (finished, deepest) = run.stdout.trim().split_once(' ').unwrap();
    (finished.parse().unwrap(), deepest.parse().unwrap())
}

#[test]
fn a_queue_never_has_more_than_the_cap_and_the_agents_events_are_no_findings() {
    assert!(depth(&limited("", "flood 600")).1 > 100);
    for (cap, words) in [
        (1, "flood 600"),
        (7, "flood 600"),
        (64, "flood 600"),
        (8, "flood 600 1"),
        (8, "two_threads 3"),
        (8, "unrelated_gate 600"),
    ] {
        let run = limited(&format!("--max-in-flight {cap}"), words);
        let (finished, deepest) = depth(&run);
        assert!(finished == 600 && deepest <= cap, "{words}: {deepest} of {finished} under {cap}");
        assert!(run.text.contains("Enqueues waited") && !run.text.contains("let through"));
        assert!(run.findings("leak").is_empty() && run.findings("misuse").is_empty());
        assert!(words.contains("gate") || !run.json["findings"].to_string().contains("cl_event"));
    }
}

#[test]
fn work_behind_a_user_event_is_let_through_until_it_is_set() {
    for (words, jobs) in [("gated 30", 2400), ("gated 30 1", 2430)] {
        let run = limited("--max-in-flight 8", words);
        assert!(depth(&run).0 == jobs && depth(&run).1 <= 8, "{}", run.stdout);
        assert!(run.text.contains("let through past that cap 30 times, since it waited on a user event"));
    }
}

#[test]
fn an_allocation_past_the_budget_fails_and_the_holder_is_named() {
    let run = limited("--device-budget 0.0390625gb", "fill_device 100");
    assert_eq!((run.status, &run.stdout[..]), (3, "error -4 in pass 40\n"));
    let failure = &run.json["out_of_memory"];
    assert_eq!(json!([failure["device_bytes"], failure["holders"][0]["objects"]]), json!([40 << 20, 40]));
    assert_eq!(own_frames(&failure["holders"][0]["stack"])[0]["line"], line_of("limits.c", "fill"));
    assert!(run.text.contains("refused 1 allocation past --device-budget 40 MiB"));
    assert_eq!(limited("--device-budget 5M", "fill_shared 100").stdout, "nothing in pass 5\n");
}

#[test]
fn what_is_given_back_leaves_the_budget() {
    limited("--device-budget 1MiB", "fill_device 300 1").assert_clean(300);
    limited("--device-budget 1MiB", "fill_shared 300 1").assert_clean(300);
}

#[test]
fn a_runaway_is_stopped_with_the_full_report() {
    build_endless();
    for (words, signal) in [
        ("./endless 1000000 2000", libc::SIGTERM),
        ("./endless 1000000 2000 stubborn", libc::SIGKILL),
        ("timeout 100 ./endless 1000000 2000", libc::SIGTERM),
    ] {
        let run = run(&format!("--host-limit 100M {words}"));
        let leak = run.leak("heap", 1e6, 1.0);
        assert_eq!(
            json!([run.status, run.json["stop"], leak["held_by"]["path"][0]["name"]]),
            json!([128 + signal, "host_limit", "kept"])
        );
        assert!(leak["bytes"].as_u64().unwrap() < 300 << 20 && run.text.contains("passed --host-limit 100 MiB"));
    }
}

#[test]
fn a_limit_that_makes_no_sense_is_refused_before_the_program_runs() {
    for (flags, why) in [
        ("--max-in-flight 0", "whole number"),
        ("--device-budget 1,5G", "comma"),
        ("--host-limit 0", "more than 0"),
        ("--for soon", "10m"),
    ] {
        let output = shell(&format!("leakline run {flags} echo ran"));
        assert!(
            output.status.code() == Some(125) && output.stdout.is_empty() && text(&output.stderr).contains(why),
            "{flags}"
        );
    }
}
