//! CUDA's graphs, rarer objects, backlogs and devices, against the stand-in driver. `tests/gpu` has the same on a GPU.

use crate::cuda::{exact_leak, memory, on_stand_in};
use crate::rig::*;
use serde_json::json;

fn rarer(words: &str) -> Run {
    on_stand_in("", &format!("rarer {words}"))
}

#[test]
fn only_what_the_program_owns_and_keeps_is_a_leak() {
    for (scene, resource, bytes) in [
        ("captured_into", "cuda_graph", 0),
        ("conditional", "cuda_graph", 0),
        ("moved_child", "cuda_graph", 0),
        ("texture", "cuda_texture", 0),
        ("linker", "cuda_linker", 0),
        ("addresses", "cuda_address_range", 0),
        ("refused_free", "cuda_mem", 3000),
    ] {
        rarer(&format!("{scene} 60")).assert_clean(60);
        let run = rarer(&format!("{scene} 60 1"));
        assert_eq!(functions(&exact_leak(&run, resource, bytes)["stack"])[0], scene);
    }
}

#[test]
fn memory_on_the_host_is_not_the_devices_and_not_in_its_budget() {
    for (scene, bytes) in [("host_physical", 64 << 10), ("host_pool", 5000)] {
        let run = on_stand_in("--device-budget 4K", &format!("rarer {scene} 60 1"));
        assert_eq!(exact_leak(&run, "cuda_pinned", bytes)["device"], json!(null));
        assert_eq!(memory(&run, 0), [0; 3]);
        rarer(&format!("{scene} 60")).assert_clean(60);
    }
}

#[test]
fn a_free_that_fails_gives_no_room_in_the_budget() {
    assert_eq!(
        on_stand_in("--device-budget 30000", "rarer refused_free 60 1").json["out_of_memory"]["device_bytes"],
        30_000
    );
    on_stand_in("--device-budget 3000", "rarer refused_free 60").assert_clean(60);
}

#[test]
fn stream_ordered_memory_is_on_its_streams_device() {
    let run = rarer("on_other_stream 60");
    assert_eq!(exact_leak(&run, "cuda_mem", 7000)["device"], 1);
    assert_eq!([memory(&run, 0), memory(&run, 1)], [[0; 3], [60 * 7000, 0, 0]]);
}

/// The arrays have 64 by 30 elements.
#[test]
fn an_array_has_the_size_of_its_format_and_its_levels() {
    for (what, number, bytes) in [
        ("BC1", 0x04_91, 16 * 8 * 8),
        ("BC7", 0x04_9d, 16 * 8 * 16),
        ("four UNORM channels of 16 bits", 0x04_c5, 64 * 30 * 8),
        ("10-10-10-2", 0x04_50, 64 * 30 * 4),
        ("NV12", 0x03_b0, 64 * 30 * 3 / 2),
        ("sparse", 0x40_01_20, 0),
        ("three layers with two levels", 0x02_01_01_20, 3 * 4 * (64 * 30 + 32 * 15)),
    ] {
        eprintln!("{what}");
        exact_leak(&rarer(&format!("array 60 {number}")), "cuda_array", bytes);
    }
}

#[test]
fn launches_that_pile_up_are_a_backlog() {
    for words in ["behind_gate 480", "behind_gate 480 1"] {
        let run = rarer(words);
        run.assert_clean(480);
        let backlog = run.only("backlog");
        assert_eq!(json!([backlog["resource"], backlog["peak_depth"]]), json!(["cuda_command", 480]));
        assert_eq!(functions(&backlog["stack"])[0], "behind_gate");
        assert!(run.text.contains("queues up to 480 commands"));
    }
}

#[test]
fn running_ahead_within_a_pass_is_not_on_the_first_screen_and_keeping_up_is_no_backlog() {
    let run = rarer("ahead_in_each_pass 60");
    assert_eq!(json!([run.json["verdict"], run.only("backlog")["peak_depth"]]), json!(["clean", 160]));
    assert!(!run.text.contains("queues up"));
    let run = rarer("keeps_up 2000");
    run.assert_clean(2000);
    assert!(run.findings("backlog").is_empty() && !run.json["findings"].to_string().contains("cuda_event"));
}

#[test]
fn probes_end_with_their_context() {
    let run = rarer("reset_with_probes 60");
    assert_eq!(json!([run.status, run.json["verdict"]]), json!([0, "clean"]));
}

#[test]
fn copies_and_fills_keep_to_the_cap() {
    for kind in [0, 1] {
        assert_eq!(on_stand_in("--max-in-flight 8", &format!("rarer transfers 300 {kind}")).stdout, "8 deep\n");
    }
}

#[test]
fn ranks_with_their_own_visible_devices_are_on_two_gpus() {
    build_stand_ins();
    let both = |first: u32, second: u32| {
        let script = format!(
            "for it in {first} {second}; do CUDA_VISIBLE_DEVICES=$it ./stand-in/scenes device 800 1 & done; wait"
        );
        let run = run_with("sh -c", |command| _ = command.arg(script));
        let recording = run.recording();
        let judgement = leakline_verdict::judge(&recording);
        let gauges = leakline_analysis::views::gauges(&recording, &judgement, None);
        let used = gauges
            .devices
            .iter()
            .filter(|gauge| gauge.history.iter().any(|&bytes| bytes > 0.0) || gauge.used_bytes > 0);
        let numbers: std::collections::BTreeSet<_> = gauges.devices.iter().map(|gauge| gauge.gpu).collect();
        assert_eq!(numbers.len(), gauges.devices.len(), "each gauge has a number of its own");
        assert!(!run.report(&["--redact", "--format", "json"]).contains("GPU-"));
        used.count()
    };
    assert_eq!([both(2, 4), both(2, 2)], [2, 1]);
}

#[test]
fn a_plugin_that_is_bound_deeply_is_watched_and_casts_no_doubt() {
    build_stand_ins();
    build("cc $FLAGS $SRC/deep.c -o deep_host");
    for is_lazy in [0, 1] {
        let words = format!("./deep_host use_device 60 {is_lazy}");
        let run = run_with(&words, |command| _ = command.env("PLUGIN", "./stand-in/plugin.so"));
        let rates: Vec<_> = run.findings("leak").iter().map(|leak| &leak["bytes_per_pass"]).collect();
        assert_eq!(json!([rates, run.json["doubts"]]), json!([[5000, 3000], []]));
    }
}

#[test]
fn a_child_that_goes_past_the_hooks_is_named_beside_anothers_leak() {
    build_stand_ins();
    let script = "./stand-in/routes past_the_hooks 200; ./stand-in/scenes device 60 1; true";
    let run = run_with("sh -c", |command| _ = command.arg(script));
    assert_eq!(run.json["verdict"], "leak");
    assert!(run.text.contains("CUDA ran in a child, routes,"));
}

#[test]
fn an_older_pytorch_is_seen_through_and_an_unknown_one_is_a_doubt() {
    build_stand_ins();
    let on = |version: &str, words: &str| run(&format!("./stand-in/{version}/scenes {words}"));
    on("old", "tensors 60 1").leak("cuda_mem", 40_960.0, 1.0);
    on("old", "tensors 60").assert_clean(60);
    on("unknown", "tensors 60").assert_inconclusive("the hook for PyTorch did not bind");
}

#[test]
fn a_program_on_hip_or_level_zero_is_not_clean() {
    build(
        r#"cc $FLAGS -DAS_LIBRARY -shared -fPIC $SRC/unwatched.c -o libother_gpus.so
        cc $FLAGS $SRC/unwatched.c -o unwatched -L. -lother_gpus -Wl,-rpath,'$ORIGIN'"#,
    );
    run("./unwatched only_looks 100").assert_clean(100);
    for (scene, api) in [("hip", "HIP"), ("level_zero", "Level Zero")] {
        let run = run(&format!("./unwatched {scene} 100"));
        assert_eq!(run.status, 0);
        run.assert_inconclusive(&format!("uses {api}, so its device is not watched"));
    }
}
