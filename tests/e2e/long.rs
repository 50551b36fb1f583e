//! Programs that run for long, or for ever.

use crate::rig::*;
use serde_json::json;

/// Bash that waits until a command succeeds. It gives up after a minute of pauses, which only a hang takes.
const UNTIL: &str =
    "until_true() { for _ in $(seq 600); do eval \"$1\" 2>/dev/null && return; sleep .1; done; exit 70; }";

/// `endless` makes about this many calls in 200 passes, which are plenty for a verdict.
const ENOUGH_EVENTS: u64 = 3600;

/// Runs `endless` with `--for`. If the machine was too busy for it to do enough in that time, it gets more time.
fn run_endless_for_long_enough(bytes: u32) -> Run {
    for seconds in [1, 4, 16, 48] {
        let run = run(&format!("--for {seconds}s --check ./endless {bytes} 1000"));
        let recording = run.recording();
        let mut samples = recording.processes.iter().flat_map(|process| &process.timeline);
        if samples.any(|sample| sample.wall_ms < seconds * 1000 && sample.time >= ENOUGH_EVENTS) {
            return run;
        }
    }
    panic!("the program never got far before its time was up");
}

#[test]
fn a_sample_finds_a_leak_of_small_blocks_and_says_how_sure_it_is() {
    build_host();
    let run = run("--heap sampled ./host drip 100000");
    let leak = run.only("leak");
    assert_near(&run.json["passes"], 100_000.0, 0.15);
    assert_near(&leak["bytes_per_pass"], 40.0, 0.2);
    assert_near(&leak["objects"], 100_000.0, 0.15);
    assert!(leak["estimated"] == true && (0.03..0.2).contains(&leak["relative_error"].as_f64().unwrap()));
    assert!(run.text.contains("leaks about") && run.text.contains("estimated from a sample"));
}

#[test]
fn a_sample_leaves_device_objects_exact_and_says_what_it_could_have_missed() {
    build_opencl();
    let run = run("--heap sampled ./opencl lose_buffer 200");
    assert_eq!(
        json!([run.json["passes"], run.only("leak")["objects"], run.only("leak")["estimated"]]),
        json!([200, 200, false])
    );
    let run = crate::rig::run("--heap sampled ./opencl balanced 256");
    run.assert_clean(256);
    assert!(run.json["smallest_leak_bytes_per_pass"] == 1024 && run.text.contains("under 1 KiB a pass"));
}

#[test]
fn the_recording_can_be_read_meanwhile_and_after_everything_was_killed() {
    build_endless();
    let output = shell(&format!(
        "{UNTIL}; leakline run endless 5000 1000 >pid 2>log & watcher=$!
        until_true 'leakline report endless.leakline | grep -q \"still running\"'
        until_true 'leakline report endless.leakline | grep -q \"the global kept\"'
        until_true 'grep -q \"so far\" log'
        # A whole look lies between two more writes, and it must not repeat the warning.
        written() {{ stat -c %y endless.leakline; }}
        for _ in 1 2; do was=$(written); until_true '[ \"$(written)\" != \"$was\" ]'; done
        kill -9 $watcher $(cat pid); wait; cat log; leakline report endless.leakline; ls -A"
    ));
    let seen = text(&output.stdout);
    assert!(seen.matches("leakline: so far").count() == 1 && seen.contains("LEAK  4.9 KiB"), "{seen}");
    assert!(
        seen.contains("the global kept")
            && seen.contains(" an hour, at ")
            && seen.ends_with("endless.leakline\nlog\npid\n"),
        "{seen}"
    );
}

#[test]
fn the_program_goes_on_while_a_dead_leakline_waits_to_be_reaped() {
    build_host();
    let mut child = leakline()
        .args(["run", "-o", "/dev/null", "./host", "outlive_leakline", "50000"])
        .stdout(std::process::Stdio::piped())
        .spawn()
        .unwrap();
    assert_eq!(std::io::read_to_string(child.stdout.take().unwrap()).unwrap(), "finished\n");
    child.wait().unwrap();
}

#[test]
fn a_write_that_fails_costs_neither_the_program_nor_the_last_good_recording() {
    build_endless();
    let output = shell(&format!(
        "{UNTIL}; (leakline run -o r endless 5000 1000 2>&1 >pid & echo $! >watcher; wait) | cat >log &
        until_true 'test -s watcher && leakline report r | grep -q ^LEAK'; prlimit --fsize=100 --pid $(cat watcher)
        until_true 'grep -q \"could not write\" log'; kill -0 $(cat pid) && echo alive
        kill $(cat pid); wait; cat log; leakline report r | grep -c 'still running'; ls -A"
    ));
    let seen = text(&output.stdout);
    assert!(
        seen.starts_with("alive") && seen.contains("LEAK") && seen.ends_with("\n1\nlog\npid\nr\nwatcher\n"),
        "{seen}"
    );
}

#[test]
fn a_program_that_never_ends_gets_a_verdict_and_is_stopped_or_left_running() {
    build_endless();
    let run = run_endless_for_long_enough(5000);
    assert_eq!(
        json!([run.status, run.json["stop"], run.leak("heap", 5000.0, 1.0)["held_by"]["kind"]]),
        json!([23, "time_up", "global"])
    );
    let healthy = run_endless_for_long_enough(0);
    assert!(healthy.status == 0 && healthy.text.contains("stopped the program with SIGTERM"));

    // The program has gone on if it leaks another 5 MB once leakline has ended.
    let output = shell(&format!(
        "{UNTIL}; leakline run --for 1s --then detach endless 5000 1000 >pid 2>log; echo $?; cat log
        until_true 'test -s pid'; kibibytes() {{ awk '/^VmData/ {{ print $2 }}' /proc/$(cat pid)/status; }}
        was=$(kibibytes); until_true '(($(kibibytes) > was + 5000))'; kill $(cat pid) && echo alive"
    ));
    let seen = text(&output.stdout);
    assert!(seen.starts_with("0\n") && seen.contains("goes on unwatched") && seen.ends_with("alive\n"), "{seen}");
}

#[test]
fn a_servers_passes_are_its_requests_of_all_kinds() {
    build("cc $FLAGS $SRC/kinds.c -o kinds");
    let run = run("./kinds 1000");
    assert_eq!(run.json["passes"], 1000);
    assert_near(&run.only("leak")["bytes_per_pass"], 500.0, 0.15);

    let [healthy, leaking] = ["healthy", "leaking"]
        .map(|kind| crate::rig::run(&format!("/usr/bin/python3 {ROOT}/tests/programs/server.py {kind} 600")));
    assert_eq!(healthy.json["verdict"], "clean");
    let leak = leaking.only("leak");
    assert_near(&leaking.json["passes"], 600.0, 0.02);
    assert_near(&leak["bytes_per_pass"], 5000.0, 0.2);
    assert!(leak["bytes_per_second"].as_f64().unwrap() > 0.0 && leak["held_by"]["path"][0]["name"] == "audit[…]");
}
