//! Which leaks are one cause, in which order the causes come, and what is said of them.

use crate::python::{build_extension, supported};
use crate::rig::*;
use serde_json::{Value, json};

fn native(flags: &str, words: &str) -> Run {
    build("c++ -std=c++17 $FLAGS $SRC/causes.cpp -o causes -lOpenCL");
    run(&format!("{flags} ./causes {words}"))
}

fn python(interpreter: &str, flags: &str, words: &str) -> Run {
    build_extension();
    let words = format!("{flags} {interpreter} {ROOT}/tests/programs/habits.py {words}");
    run_with(&words, |command| _ = command.env("PYTHONPATH", folder().join("site")))
}

fn habit(words: &str) -> Run {
    python("/usr/bin/python3", "", words)
}

fn causes(run: &Run) -> &[Value] {
    run.json["causes"].as_array().unwrap()
}

#[track_caller]
fn only_cause(run: &Run) -> &Value {
    assert_eq!(causes(run).len(), 1);
    &causes(run)[0]
}

fn names(cause: &Value) -> Vec<&str> {
    cause["held_by"]["path"].as_array().unwrap().iter().filter_map(|step| step["name"].as_str()).collect()
}

#[test]
fn a_cycle_that_keeps_buffers_kernels_and_blocks_from_dozens_of_stacks_is_one_cause_in_every_format() {
    let run = native("", "cycle 60");
    let (cause, leaks) = (only_cause(&run), run.findings("leak"));
    assert!(leaks.len() >= 36 && leaks.iter().all(|leak| leak["severity"] == "serious"));
    assert_eq!(cause["findings"], leaks.iter().map(|leak| leak["id"].clone()).collect::<Value>());
    assert_eq!((&cause["held_by"]["kind"], names(cause)), (&json!("cycle"), vec!["Pipeline", "Cache"]));
    assert!(run.text.contains("1. causes leaks 12 cl_mem (12 KiB), 12 cl_kernel and ") && !run.text.contains("\n2. "));

    let sarif: Value = serde_json::from_str(&run.report(&["--format", "sarif"])).unwrap();
    assert_eq!(sarif["runs"][0]["results"].as_array().unwrap().len(), 1);
    assert_eq!(run.report(&["--format", "html"]).matches("card finding").count(), 1);
    let markdown = run.report(&["--format", "markdown"]);
    assert!(markdown.contains("### 1. ") && !markdown.contains("### 2. ") && !markdown.contains("Smaller findings"));
    let in_full = run.report(&["--all"]);
    assert!(leaks.iter().all(|leak| in_full.contains(leak["id"].as_str().unwrap())));

    let fixed = native("", "cycle 60 1");
    let files = [&run, &fixed].map(|one| one.scratch.path().join("run.leakline"));
    let diff = text(&leakline().arg("diff").args(files).output().unwrap().stdout);
    assert!(diff.starts_with("FIXED  1 leak fixed") && diff.matches("fixed:").count() == 1, "{diff}");
    assert_eq!(only_cause(&native("", "cycle 30"))["id"], cause["id"]);
}

#[test]
fn what_is_lost_at_one_line_is_one_cause_and_as_severe_as_all_of_it() {
    let run = native("", "lost_at_one_line 100");
    assert_eq!((run.findings("leak").len(), &only_cause(&run)["severity"]), (4, &json!("serious")));
    assert_near(&only_cause(&run)["bytes_per_pass"], 1600.0, 0.01);
}

#[test]
fn device_memory_comes_first_and_its_causes_share_one_forecast_from_what_the_budget_leaves() {
    let run = native("--device-budget 1000000", "three_causes 100");
    let holders: Vec<_> = causes(&run).iter().map(|cause| names(cause).first().copied()).collect();
    assert_eq!(holders, [Some("frames"), Some("masks"), None]);
    let forecast = &run.findings("leak")[0]["consequence"];
    assert_near(&forecast["bytes"], 600_000.0, 0.02);
    assert_near(&forecast["passes"], 150.0, 0.02);
    assert_eq!(run.text.matches("left of the budget last about 150 more passes").count(), 1);
}

#[test]
fn the_peak_says_what_held_the_device_by_line() {
    let run = native("", "peak 100");
    let line = |line: &Value| json!([line["bytes"], own_frames(&line["stack"])[0]["line"]]);
    let lines: Value = run.json["peak"]["lines"].as_array().unwrap().iter().map(line).collect();
    assert_eq!(lines, json!([[9000, line_of("causes.cpp", "large")], [1000, line_of("causes.cpp", "small")]]));
    assert_near(&run.json["peak"]["pass"], 51.0, 0.03);
    assert!(run.report(&["--format", "html"]).contains("the program had 9.8 KiB of device memory in use"));
}

#[test]
fn python_holders_are_named_in_every_version_with_the_whole_heap_or_a_sample() {
    let scenes = [
        ("errors 200", &["kept[…]", "hidden in score()"][..]),
        ("closure 200", &["seen[…] in <lambda>()"]),
        ("chain 200", &["Chain.head"]),
    ];
    for (interpreter, flags) in supported().iter().flat_map(|one| [(one, ""), (one, "--heap sampled")]) {
        for (words, path) in scenes {
            assert_eq!(names(only_cause(&python(interpreter, flags, words))), path, "{interpreter} {flags} {words}");
        }
    }
}

#[test]
fn a_functions_variable_is_named_while_its_frames_and_its_chain_keep_changing() {
    for interpreter in supported() {
        let run = python(&interpreter, "--for 2s", "chain_in_function 1");
        assert_eq!(names(only_cause(&run)), ["head in chain_in_function()"], "{interpreter}");
    }
}

#[test]
fn each_container_that_one_function_of_a_library_fills_is_named() {
    let run = habit("in_two_of_library 200");
    assert_eq!(names(only_cause(&run)), ["hoarder.more[…]"]);
    assert!(run.text.contains("Other parts are held by hoarder.all."));
}

#[test]
fn a_python_holder_is_named_past_four_million_blocks() {
    let run = habit("among_millions 600");
    assert_eq!(names(&causes(&run)[0]), ["kept[…]"]);
}

#[test]
fn the_owner_is_whoever_keeps_it_and_its_maker_still_names_it_in_a_suppression() {
    let run = habit("from_library 300");
    assert_eq!(only_cause(&run)["owner"], json!({ "module": "habits.py", "role": "program" }));
    let config = run.scratch.path().join("leakline.toml");
    std::fs::write(&config, "[[suppress]]\nowner = 'hoarder'\nreason = 'known'").unwrap();
    assert!(run.report(&["--config", config.to_str().unwrap(), "--all"]).contains("Excused: known"));
}

#[test]
fn a_lists_own_room_is_part_of_its_entries_though_it_grows_too_unevenly_to_be_a_leak_alone() {
    for seed in [1, 5, 15, 16] {
        let run = run(&format!("/usr/bin/python3 {ROOT}/tests/programs/sometimes.py {seed}"));
        assert_near(&run.only("leak")["bytes_per_pass"], 5000.0, 0.15);
    }
}

#[test]
fn an_allocator_does_not_own_what_is_kept_in_its_mappings() {
    build(
        "cc $FLAGS -shared -fPIC -DLIBRARY $SRC/arena.c -o libarena.so
         cc $FLAGS $SRC/arena.c -L. -larena -Wl,-rpath,$PWD -o arena",
    );
    let run = run("./arena");
    let blocks = run.findings("leak").into_iter().find(|leak| leak["resource"] == "heap").unwrap();
    assert_eq!(blocks["held_by"]["kind"], "global");
    assert_eq!(blocks["owner"], json!({ "module": "arena", "role": "program" }));
}

#[test]
fn two_containers_that_one_function_fills_are_two_causes_and_one_can_be_fixed() {
    let run = habit("two_containers 200");
    assert_eq!(causes(&run).iter().map(names).collect::<Vec<_>>(), [["others[…]"], ["kept[…]"]]);
    assert_near(&causes(&run)[1]["bytes_per_pass"], 30_000.0, 0.02);

    let fixed = habit("two_containers 200 fixed");
    let files = [&run, &fixed].map(|one| one.scratch.path().join("run.leakline"));
    let diff = text(&leakline().arg("diff").args(files).output().unwrap().stdout);
    assert!(diff.contains("unchanged: `kept`") && diff.contains("fixed: `others`"), "{diff}");

    // A run that finds no holders has one finding, so its id stands for both.
    let config = run.scratch.path().join("leakline.toml");
    let id = &causes(&run)[0]["findings"][0];
    std::fs::write(&config, format!("[[suppress]]\nid = {id}\nreason = 'known'")).unwrap();
    let report = run.report(&["--config", config.to_str().unwrap(), "--format", "json"]);
    assert_eq!(serde_json::from_str::<Value>(&report).unwrap()["causes"], json!([]));
}

#[test]
fn what_one_function_loses_is_not_put_down_to_the_global_that_it_fills() {
    let run = native("", "kept_and_lost 100");
    assert_eq!(causes(&run).iter().map(|cause| &cause["held_by"]["kind"]).collect::<Vec<_>>(), ["global", "nothing"]);
}

#[test]
fn a_bounded_container_excuses_only_what_it_alone_holds() {
    for (words, name) in [
        ("shared_with_bounded 300", "Archive.frames[…]"),
        ("shared_with_bounded 1200", "Archive.frames[…]"),
        ("beside_bounded 300", "kept[…]"),
    ] {
        assert_eq!(names(only_cause(&habit(words))), [name], "{words}");
    }
}

#[test]
fn a_container_is_named_though_the_only_way_to_it_is_through_its_newest_entry() {
    assert_eq!(names(only_cause(&habit("through_newest 200"))), ["newest.siblings[…].data"]);
}

#[test]
fn a_known_habit_gets_its_fix_and_a_file_can_add_one() {
    let run = habit("errors 200");
    let title = format!("1. `kept` (habits.py:{}) keeps exceptions", line_of("habits.py", "errors"));
    assert!(run.text.contains(&title) && only_cause(&run)["fix"].as_str().unwrap().contains("str(error)"));
    let config = run.scratch.path().join("leakline.toml");
    std::fs::write(&config, "[[habit]]\nclasses = 'ValueError'\nfix = 'Ask the team.'").unwrap();
    assert!(run.report(&["--config", config.to_str().unwrap()]).contains("\n   Ask the team.\n"));
    assert!(only_cause(&habit("cached 200"))["fix"].as_str().unwrap().contains("maxsize"));
}

#[test]
fn a_view_that_keeps_its_base_is_told_from_a_copy_and_from_views_of_all_of_it() {
    let tools = text(&std::process::Command::new(format!("{ROOT}/scripts/python-tools")).output().unwrap().stdout);
    let fix = |words| only_cause(&python(&format!("{}/python", tools.trim()), "", words))["fix"].clone();
    assert!(fix("views 300").as_str().unwrap().contains(".copy()"));
    assert_eq!([fix("copies 300"), fix("rows 300")], [Value::Null, Value::Null]);
}

#[test]
fn an_object_with_no_referrer_is_put_down_to_the_extension_that_was_handed_it() {
    let run = habit("handed_over 300");
    assert_eq!(
        json!([only_cause(&run)["held_by"]["kind"], only_cause(&run)["owner"]["module"]]),
        json!(["nothing", "lossy"])
    );
}

#[test]
fn a_table_that_a_global_has_is_not_put_down_to_an_object_that_merely_knows_it() {
    assert_eq!(names(only_cause(&habit("in_registry 300"))), ["registry"]);
}

#[test]
fn a_cycle_of_python_objects_is_named_whether_it_leaks_or_only_waits() {
    for interpreter in supported() {
        let run = python(&interpreter, "", "garbage 3000");
        let line = format!("from habits.py:{} waited in reference cycles", line_of("habits.py", "features"));
        assert_ne!(run.json["severity"], "serious", "{interpreter}");
        assert!(
            run.text.contains(&line) && run.text.contains(": Request.on_done → method.__self__ → "),
            "{interpreter}"
        );
    }
    assert_eq!(names(only_cause(&habit("uncollected 200"))), ["Request.on_done", "method.__self__"]);
}

#[test]
fn the_cycle_of_garbage_is_the_one_that_most_of_it_hangs_from() {
    assert!(habit("garbage_with_onlookers 3000").text.contains(": Request.on_done → method.__self__ → "));
}

#[test]
fn a_word_of_a_type_that_looks_like_a_pointer_to_garbage_makes_no_cycle() {
    assert!(habit("garbage_under_flags 3000").text.contains(": Request.on_done → method.__self__ → "));
}

#[test]
fn a_large_cache_with_a_bound_gets_its_size_and_its_remedy() {
    let run = habit("bounded 300");
    assert_eq!(run.json["verdict"], "clean");
    assert!(
        run.text.contains("Not a leak: 29 MiB of host memory")
            && run.text.contains("in bounded, which holds at most 500")
    );
}

#[test]
fn a_small_leak_that_pins_the_heaps_holes_is_serious() {
    build("cc $FLAGS $SRC/pages.c -o pages");
    let run = run("./pages pin_holes 2000");
    assert!(only_cause(&run)["bytes_per_pass"].as_f64() < Some(100.0) && only_cause(&run)["severity"] == "serious");
    assert!(run.text.contains("fragment the heap") && !run.text.contains("million passes"));
}
