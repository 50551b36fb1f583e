//! Each kind of evidence that the verdict uses, on a program that needs it. `corpus/` measures the verdict as a whole.

use crate::rig::*;
use serde_json::json;

fn build_verdicts() {
    build("cc $FLAGS $SRC/verdicts.c -o verdicts");
}

fn scene(words: &str) -> Run {
    build_verdicts();
    run(&format!("./verdicts {words}"))
}

#[test]
fn a_few_blocks_at_odd_times_are_a_leak_only_if_nothing_points_to_them() {
    let lost = scene("now_and_then 1000");
    assert_eq!(lost.leak("heap", 800.0, 0.008)["lost"], true);
    scene("now_and_then 1000 1").assert_inconclusive("too few times");
}

#[test]
fn blocks_that_take_the_place_of_older_ones_are_a_leak_only_if_nothing_points_to_them() {
    assert_eq!(scene("work_through_items 600").leak("heap", 4096.0, 1.0)["lost"], true);
    scene("work_through_items 600 1").assert_clean(600);
}

#[test]
fn the_costly_misses_of_a_cache_are_no_passes_and_nor_are_the_turns_of_a_growing_inner_loop() {
    scene("costly_misses 10000 2500").assert_clean(10_000);
    scene("go_through_all_kept 600").leak("heap", 4000.0, 1.0);
}

#[test]
fn a_loop_whose_passes_get_lighter_halfway_is_counted_whole() {
    for change in [35, 50, 65] {
        let run = scene(&format!("until_cached 100 {change}"));
        run.leak("heap", 2000.0, 1.0);
        assert_eq!(run.json["loop"]["passes"], 100);
    }
}

#[test]
fn a_cache_whose_table_goes_at_the_end_has_lost_nothing_during_the_work() {
    scene("cache_until_the_end 2000").assert_clean(2000);
}

#[test]
fn a_stated_bound_excuses_entries_and_not_growth_inside_them() {
    let deque = |body: &str| {
        let script = format!("import collections, time\n{body}\n    time.sleep(0.001)");
        run_with("python3 -c", |command| _ = command.arg(script))
    };
    let filling = deque("ring = collections.deque(maxlen=5000)\nfor step in range(800):\n    ring.append(bytes(9000))");
    filling.assert_clean(800);
    let inside =
        "ring = collections.deque([[], []], 2)\nfor step in range(800):\n    ring[step % 2].append(bytes(9000))";
    assert_eq!(deque(inside).json["severity"], "serious");
    let endless = "ring = collections.deque(maxlen=10**9)\nfor step in range(800):\n    ring.append(bytes(9000))";
    assert_eq!(deque(endless).json["severity"], "serious");
}

#[test]
fn survivors_of_every_age_show_a_leak_under_a_larger_working_set() {
    scene("under_waves 1200 1").leak("heap", 1000.0, 1.0);
    scene("under_waves 1200").assert_clean(1200);
}

#[test]
fn survivors_of_every_age_rule_out_clean_under_a_table_that_filled_first() {
    for one_in in [52, 58, 64, 80, 90] {
        assert_ne!(scene(&format!("under_sessions 10000 {one_in}")).json["verdict"], "clean", "one in {one_in}");
    }
    scene("under_sessions 10000").assert_clean(10000);
}

#[test]
fn keeping_is_set_up_before_longer_work_and_a_leak_before_a_summary() {
    let loaded = scene("then_more_work 300 600");
    loaded.assert_clean(600);
    assert!(loaded.text.contains("2.9 MiB") && loaded.text.contains("verdicts.c:"), "{}", loaded.text);
    let leaking = scene("then_a_summary 1000");
    leaking.leak("heap", 10_000.0, 1.0);
    assert_eq!(leaking.json["loop"]["passes"], 1000);
    assert_eq!(own_frames(&leaking.json["loop"]["stack"])[0]["line"], line_of("verdicts.c", "pass"));
}

#[test]
fn a_loop_in_the_middle_of_one_call_of_a_library_is_set_up() {
    let script = "import forest\nmodel = forest.fit(60)\nfor step in range(40):\n    bytes(1000 + step)";
    let run = run_with("python3 -B -c", |command| {
        command.arg(script).env("PYTHONPATH", format!("{ROOT}/tests/programs/site-packages"));
    });
    run.assert_clean(40);
}

#[test]
fn a_thread_that_only_ticks_does_not_hide_a_short_loop() {
    scene("beside_a_monitor 1").assert_clean(3000);
    scene("beside_a_monitor 1 5000").leak("heap", 5000.0, 1.0);
}

#[test]
fn what_the_main_thread_makes_for_a_worker_is_set_up() {
    scene("hand_out_jobs 1").assert_clean(400);
}

#[test]
fn a_thread_that_was_busiest_at_first_has_not_ended_there() {
    for blocks_before_the_loop in [130_000, 330_000, 460_000] {
        scene(&format!("compile_at_first 1000 {blocks_before_the_loop}")).assert_clean(1000);
    }
}

#[test]
fn a_librarys_loop_that_is_over_early_in_the_users_is_warm_up_and_hides_no_leak() {
    build(
        "cc $FLAGS -shared -fPIC -DLIBRARY $SRC/planner.c -o libplanner.so
         cc $FLAGS $SRC/planner.c -L. -lplanner -Wl,-rpath,$PWD -o planner",
    );
    let [healthy, leaking] = ["./planner 1500", "./planner 1500 5000"].map(run);
    healthy.assert_clean(1500);
    assert!(healthy.text.contains("5.7 MiB that stopped growing at planner.c"));
    assert_near(&leaking.only("leak")["bytes_per_pass"], 5000.0, 0.05);
}

#[test]
fn touched_pages_are_a_leak_at_their_mapping_unless_it_was_made_to_be_filled() {
    let growing = scene("touch_pages 250 4000");
    let leak = growing.only("leak");
    assert_eq!(json!([leak["resource"], leak["resident"]]), json!(["mmap", true]));
    assert_near(&leak["bytes_per_pass"], 262_144.0, 0.15);
    assert!(leak["bytes"].as_u64().unwrap() <= 250 << 18);
    scene("touch_pages 250 250").assert_clean(250);
}

#[test]
fn descriptors_streams_and_threads_are_one_serious_leak_each() {
    for (words, resource) in [("lose_descriptor", "descriptor"), ("lose_stream", "heap"), ("never_join", "thread")] {
        let run = scene(&format!("{words} 100"));
        let leak = run.only("leak");
        assert_eq!(
            json!([leak["resource"], leak["severity"], leak["objects_per_pass"]]),
            json!([resource, "serious", 1])
        );
    }
}

#[test]
fn a_worker_that_is_replaced_regularly_is_bounded() {
    assert_eq!(scene("workers 20 4").json["verdict"], "clean");
    scene("workers 20 1").leak("heap", 10_000.0, 1.0);
}

#[test]
fn one_worker_with_many_leaks_is_not_many_workers() {
    assert_eq!(scene("worker_with_many_leaks 1").findings("leak").len(), 12);
}

#[test]
fn a_worker_that_copies_its_parents_pages_is_told_and_is_no_leak() {
    let run = scene("copy_pages 1");
    run.assert_clean(200);
    assert!(run.text.contains("copy-on-write"), "{}", run.text);
}

#[test]
fn a_pass_that_was_broken_off_does_not_make_its_inner_loop_the_pass() {
    scene("broken_off 1 100").leak("heap", 10_000.0, 1.0);
}

#[test]
fn a_program_that_failed_is_not_clean_but_one_that_was_asked_to_stop_is() {
    for (ending, verdict) in [(3, "inconclusive"), (-libc::SIGKILL, "inconclusive"), (-libc::SIGTERM, "clean")] {
        assert_eq!(scene(&format!("fail 50 {ending}")).json["verdict"], verdict, "{ending}");
    }
}

#[test]
fn no_child_is_dropped_in_silence() {
    build_verdicts();
    build("cp verdicts time-series; cc $FLAGS -static $SRC/verdicts.c -o static-verdicts");
    let after_a_clean_one =
        |command: &str| run_with("sh -c", |shell| _ = shell.arg(format!("./verdicts fail 5000 0; {command}; true")));
    after_a_clean_one("./time-series then_a_summary 1000").leak("heap", 10_000.0, 1.0);
    after_a_clean_one("./static-verdicts then_a_summary 1000").assert_inconclusive("static-verdicts");
    after_a_clean_one("(./verdicts then_more_work 10 2500 >/dev/null 2>&1 &)").assert_inconclusive("still running");
}
