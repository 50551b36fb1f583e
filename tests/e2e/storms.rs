//! Programs with more stacks than there are sites for, as compilers have.

use crate::rig::*;
use leakline_recording::{HeldBy, HolderKind, Recording};
use serde_json::Value;

const BLOCK_BYTES: f64 = 48.0;

fn storm(words: &str) -> Run {
    build("cc $FLAGS $SRC/storms.c -o storms");
    run(words)
}

fn first_line(leak: &Value) -> u64 {
    own_frames(&leak["stack"])[0]["line"].as_u64().unwrap()
}

#[test]
fn a_healthy_storm_is_clean_and_the_report_says_what_was_folded() {
    for scene in ["healthy", "healthy_threads"] {
        let run = storm(&format!("./storms {scene} 12 80000"));
        run.assert_clean(12);
        assert!(run.text.contains("folded into their common callers"), "{scene}");
    }
}

#[test]
fn the_recording_does_not_grow_with_the_number_of_stacks() {
    let sites = |stacks: u32| storm(&format!("./storms healthy 3 {stacks}")).recording().processes[0].sites.len();
    let (some, many) = (sites(30_000), sites(300_000));
    assert!(some < 7000 && many < some + 100, "{some} and {many} sites");
}

#[test]
fn a_leak_that_is_spread_over_the_stacks_is_one_leak_at_their_common_caller() {
    let run = storm("./storms spread 12 80000");
    let leak = run.leak("heap", 80_000.0 * BLOCK_BYTES, 80_000.0);
    assert_eq!(functions(&leak["stack"]), ["compile", "spread", "main"]);
    assert_eq!((first_line(leak), &leak["held_by"]["kind"]), (line_of("storms.c", "compile"), &"nothing".into()));
    assert_near(&leak["folded_stacks"], 80_000.0, 0.2);
}

#[test]
fn threads_that_skip_stacks_lose_no_bytes() {
    let run = storm("./storms spread_over_threads 12 40000");
    let leaks = run.findings("leak");
    let total = |field: &str| Value::from(leaks.iter().map(|leak| leak[field].as_f64().unwrap()).sum::<f64>());
    assert_near(&total("bytes_per_pass"), 4.0 * 40_000.0 * BLOCK_BYTES, 0.05);
    assert!(leaks.len() <= 2 && leaks.iter().all(|leak| functions(&leak["stack"]).contains(&"compile")));
    let left: u64 = run.recording().processes[0].sites.iter().map(|site| site.left().objects).sum();
    assert!(left.abs_diff(12 * 4 * 40_000) < 50, "{left} blocks are left");
}

#[test]
fn a_leak_under_stacks_that_never_come_again_has_its_rate() {
    let run = storm("./storms ever_new 30 10000");
    assert_eq!(
        functions(&run.leak("heap", 10_000.0 * BLOCK_BYTES, 10_000.0)["stack"]),
        ["compile", "ever_new", "main"]
    );
    storm("./storms ever_new_and_healthy 30 10000").assert_clean(30);
}

#[test]
fn a_leak_under_a_recursion_is_found_at_its_caller_and_a_healthy_loop_before_it_does_not_hide_it() {
    let python = crate::python::supported().pop().unwrap();
    let run = run(&format!("{python} {ROOT}/tests/programs/rules.py"));
    let leak = run.findings("leak")[0];
    assert_eq!(leak["passes"], 600);
    assert_near(&leak["bytes_per_pass"], 200.0 * 241.0, 0.1);
    assert!(functions(&leak["stack"]).ends_with(&["walk", "request", "<module>"]), "{}", run.text);
    assert!(leak["held_by"]["path"][0]["name"].as_str().unwrap().starts_with("audit"));
}

#[test]
fn a_leak_after_a_storm_or_beside_one_has_its_line_and_its_holder() {
    for words in ["leak_after 200 300000", "leak_after_threads 200 200000", "leak_beside 20 80000"] {
        let run = storm(&format!("./storms {words}"));
        let leak = run.leak("heap", 1000.0, 1.0);
        assert_eq!(first_line(leak), line_of("storms.c", "remember"), "{words}");
        assert_eq!((&leak["held_by"]["path"][0]["name"], &leak["folded_stacks"]), (&"results".into(), &0.into()));
    }
}

#[test]
fn a_leak_after_a_deep_storm_in_python_has_its_whole_stack_and_its_holder() {
    let python = crate::python::supported().pop().unwrap();
    let run = run(&format!("{python} {ROOT}/tests/programs/compiler.py 100000"));
    let leak = run.only("leak");
    assert_near(&leak["bytes_per_pass"], 5060.0, 0.05);
    let lines: Vec<_> = own_frames(&leak["stack"]).iter().map(|frame| frame["line"].as_u64().unwrap()).collect();
    assert_eq!(lines, ["keep", "step"].map(|mark| line_of("compiler.py", mark)));
    assert!(leak["held_by"]["path"][0]["name"] == "kept[…]" && run.text.contains("folded into their common callers"));
}

#[test]
fn a_holder_that_one_process_has_shown_is_not_overruled_by_a_search_of_a_running_one() {
    build("echo './storms moving_list 100; ./storms moving_list 9000; true' >twice.sh");
    let run = storm("bash twice.sh");
    assert_eq!(run.only("leak")["held_by"]["path"][0]["name"], "results");

    // What such a search finds depends on the moment, so each of its mistakes is put into each process in turn.
    let recording = run.recording();
    let holder_of = |recording: &Recording| leakline_verdict::judge(recording).findings[0].held_by.clone();
    let right = holder_of(&recording);
    let leaking = (0..recording.processes.len()).filter(|&at| recording.processes[at].executable.ends_with("storms"));
    let leaking: Vec<usize> = leaking.collect();
    assert_eq!(leaking.len(), 2);
    for kind in [HolderKind::Stack, HolderKind::Cycle, HolderKind::Nothing] {
        for &mistaken in &leaking {
            let mut recording = recording.clone();
            for (index, process) in recording.processes.iter_mut().enumerate() {
                let held_by =
                    if index == mistaken { Some(HeldBy { kind, ..HeldBy::default() }) } else { right.clone() };
                process.sites.iter_mut().for_each(|site| site.held_by = held_by.clone());
            }
            assert_eq!(holder_of(&recording), right, "{kind:?} in process {mistaken}");
        }
    }
}

#[test]
fn an_exact_heap_keeps_every_stack_that_holds_something() {
    let recording = storm("--heap exact ./storms spread 2 70000").recording();
    let holding = recording.processes[0].sites.iter().filter(|site| site.left().objects > 0);
    let is_exact = |site: &&leakline_recording::Site| site.folded.is_none() && site.left().objects == 2;
    assert_eq!(holding.filter(is_exact).count(), 70_000);
}

#[test]
fn a_thread_costs_the_program_no_mapping() {
    build("cc $FLAGS $SRC/storms.c -o storms");
    let mappings = |front: &str| text(&shell(&format!("{front} storms crowd 1 2000")).stdout).trim().parse::<u32>();
    let (bare, watched) = (mappings("").unwrap(), mappings("leakline run").unwrap());
    assert!(watched < bare + 100, "{watched} mappings, and {bare} bare");
}
