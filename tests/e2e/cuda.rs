//! The CUDA hooks, against a stand-in driver that was written for these tests. They are no evidence that CUDA works:
//! they show what leakline makes of calls that behave as the stand-in does.

use crate::rig::*;
use serde_json::{Value, json};

/// Runs one of the programs. Their RPATH comes before any real driver.
pub fn on_stand_in(flags: &str, words: &str) -> Run {
    build_stand_ins();
    run(&format!("{flags} ./stand-in/{words}"))
}

fn cuda(words: &str) -> Run {
    on_stand_in("", &format!("scenes {words}"))
}

/// Checks that the only leak is the program's, and is exactly one object of this size in each of 60 passes.
#[track_caller]
pub fn exact_leak<'a>(run: &'a Run, resource: &str, bytes: u64) -> &'a Value {
    let leak = run.leak(resource, bytes as f64, 1.0);
    assert_eq!(
        json!([run.status, run.json["passes"], leak["bytes_per_pass"], leak["bytes"], leak["objects"]]),
        json!([0, 60, bytes, 60 * bytes, 60])
    );
    assert_eq!(leak["owner"]["role"], "program");
    leak
}

fn device(run: &Run, number: u64) -> &Value {
    run.json["devices"].as_array().unwrap().iter().find(|device| device["cuda"] == number).unwrap()
}

/// A device's `tracked`, `pool_reserved` and `pool_in_use`.
pub fn memory(run: &Run, number: u64) -> [u64; 3] {
    ["tracked", "pool_reserved", "pool_in_use"].map(|part| device(run, number)["memory"][part].as_u64().unwrap())
}

const OBJECTS: &[(&str, &str, u64)] = &[
    ("device", "cuda_mem", 50_000),
    ("pitched", "cuda_mem", 1024 * 30),
    ("managed", "cuda_mem", 7000),
    ("pinned", "cuda_pinned", 9000),
    ("pinned_by_address", "cuda_pinned", 9000),
    ("registered", "cuda_registered", 4096),
    ("ordered", "cuda_mem", 11_000),
    ("from_pool", "cuda_mem", 13_000),
    ("memory_pool", "cuda_mem_pool", 0),
    ("physical", "cuda_physical", 64 << 10),
    ("flat_array", "cuda_array", 32 * 16 * 4 * 4),
    ("solid_array", "cuda_array", 8 * 4 * 3 * 2 * 2),
    ("one_stream", "cuda_stream", 0),
    ("event", "cuda_event", 0),
    ("module", "cuda_module", 0),
    ("library", "cuda_library", 0),
    ("one_graph", "cuda_graph", 0),
    ("executable", "cuda_graph_exec", 0),
    ("context", "cuda_context", 0),
];

#[test]
fn every_way_to_the_driver_is_seen_and_counted_once() {
    for route in ["linked linked", "routes by_dlsym", "routes by_address", "routes by_address_v2"] {
        for (flag, per_thread) in [(0, 0), (2, 120)] {
            let run = on_stand_in("", &format!("{route} 60 {flag}"));
            assert_eq!(functions(&exact_leak(&run, "cuda_mem", 3000)["stack"])[0], "leak");
            assert_eq!(run.stdout, format!("60 launches, {per_thread} per thread\n"), "{route}");
        }
    }
}

#[test]
fn a_way_past_the_hooks_is_inconclusive() {
    on_stand_in("", "routes past_the_hooks 200").assert_inconclusive("CUDA ran");
    on_stand_in("", "routes only_loaded 200").assert_clean(200);
}

#[test]
fn every_kind_of_object_is_one_finding_with_its_size() {
    for &(scene, resource, bytes) in OBJECTS {
        let run = cuda(&format!("{scene} 60 1"));
        assert_eq!(functions(&exact_leak(&run, resource, bytes)["stack"])[0], scene);
    }
}

#[test]
fn balanced_calls_are_clean_and_give_the_same_result() {
    for scene in OBJECTS.iter().map(|object| object.0).chain(["mapped", "blas_handle"]) {
        let run = cuda(&format!("{scene} 60"));
        run.assert_clean(60);
        assert_eq!((run.stdout.as_str(), memory(&run, 0)), ("60 launches\n", [0; 3]), "{scene}");
    }
}

#[test]
fn a_mapping_that_an_unmap_misses_keeps_its_memory() {
    let run = cuda("mapped 60 1");
    let leak = run.only("leak");
    assert_eq!(json!([leak["resource"], leak["objects_per_pass"]]), json!(["cuda_mapping", 1]));
    assert_eq!(
        leak["keeps"],
        json!([{ "resource": "cuda_physical", "bytes_per_pass": 64 << 10, "objects_per_pass": 1 }])
    );
    assert_eq!(memory(&run, 0), [60 << 16, 0, 0]);
}

#[test]
fn what_the_last_pass_gives_back_is_not_counted_as_leaked() {
    assert_eq!(cuda("mapped 60 1").only("leak")["objects"], 60);
}

#[test]
fn the_end_of_a_context_frees_what_it_held() {
    for destroy_reset_release_or_detach in 0..4 {
        let run = cuda(&format!("end_context 60 {destroy_reset_release_or_detach}"));
        run.assert_clean(60);
        assert_eq!(memory(&run, 1), [0; 3]);
    }
    exact_leak(&cuda("release_but_not_last 60"), "cuda_mem", 6000);
}

#[test]
fn allocations_during_capture_are_the_graphs() {
    let run = cuda("capture 60");
    run.assert_clean(60);
    assert!(run.json["findings"].as_array().unwrap().iter().all(|finding| finding["resource"] != "cuda_mem"));
    exact_leak(&cuda("capture 60 1"), "cuda_graph", 0);
}

#[test]
fn each_device_has_its_own_figures() {
    let run = cuda("two_devices 60");
    assert_eq!(exact_leak(&run, "cuda_mem", 20_000)["device"], 1);
    assert_eq!([memory(&run, 0), memory(&run, 1)], [[1 << 20, 0, 0], [60 * 20_000 + (64 << 10), 0, 0]]);
    assert_eq!(json!([device(&run, 1)["name"], device(&run, 1)["bytes"]]), json!(["Stand-in 1", 32 << 20]));
}

#[test]
fn a_failed_allocation_says_who_held_the_memory() {
    let run = cuda("run_out 100");
    let failure = &run.json["out_of_memory"];
    assert_eq!((run.status, &failure["bytes"]), (3, &(1 << 20).into()));
    let holders = failure["holders"].as_array().unwrap().iter().take(2);
    let holders = holders.map(|holder| (functions(&holder["stack"])[0], holder["bytes"].as_u64().unwrap()));
    assert_eq!(holders.collect::<Vec<_>>(), [("run_out", 54 << 20), ("load_weights", 10 << 20)]);
    assert!(run.text.contains("OUT OF MEMORY") && run.text.contains("held 64 MiB of device memory"));
}

#[test]
fn misuse_is_named_with_both_places() {
    for (scene, number, resource, kind) in [
        ("free_twice", 0, "cuda_mem", "released_twice"),
        ("dead_stream", 0, "cuda_stream", "used_after_release"),
        ("dead_stream", 1, "cuda_stream", "used_after_release"),
        ("dead_event", 0, "cuda_event", "used_after_release"),
    ] {
        let run = on_stand_in("--check", &format!("scenes {scene} 1 {number}"));
        let found = run.only("misuse");
        assert_eq!(json!([run.status, found["resource"], found["misuse"]["kind"]]), json!([23, resource, kind]));
        assert_eq!([functions(&found["stack"])[0], functions(&found["misuse"]["other"])[0]], [scene, "give_back"]);
    }
}

#[test]
fn two_threads_on_one_stream_are_noted_and_no_fault() {
    let run = on_stand_in("--check", "scenes take_turns 60");
    assert_eq!(json!([run.status, run.json["verdict"]]), json!([0, "clean"]));
    let shared = &run.json["shared_stream"];
    let mut places = [0, 1].map(|thread| functions(&shared["stacks"][thread])[0]);
    places.sort();
    assert_eq!(
        (json!([shared["resource"], shared["turns"]]), places),
        (json!(["cuda_stream", 59]), ["infer", "render"])
    );
    assert!(run.text.contains("Two threads share one cuda_stream") && !run.text.contains("SHARED"));

    let apart = cuda("take_turns 60 2");
    assert_eq!((apart.stdout.as_str(), &apart.json["shared_stream"]), ("120 launches\n", &Value::Null));
}

#[test]
fn a_shared_stream_comes_first_after_a_crash() {
    let run = cuda("take_turns 60 1");
    assert_eq!(run.status, 128 + libc::SIGABRT);
    assert!(run.report(&[]).trim_start().starts_with("SHARED  two threads took turns on one cuda_stream, 59 times"));
}

#[test]
fn null_pointers_are_the_drivers_to_refuse() {
    let run = cuda("null_pointers 60");
    run.assert_clean(60);
    assert_eq!(run.stdout, "60 launches\n");
}

#[test]
fn a_leaked_tensor_is_a_finding_and_its_segments_are_none() {
    const SEGMENT: u64 = 256 << 10;
    let on_device = |run: &Run| {
        run.json["findings"].as_array().unwrap().iter().filter(|finding| finding["resource"] == "cuda_mem").count()
    };
    let run = cuda("tensors 60 1");
    let leak = run.leak("cuda_mem", 40_960.0, 1.0);
    assert_eq!(json!([run.status, leak["bytes"], leak["objects"]]), json!([0, 60 * 40_960, 60]));
    assert!(functions(&leak["stack"]).contains(&"tensors"));
    assert_eq!((on_device(&run), memory(&run, 0)), (1, [0, 16 * SEGMENT, 60 * 40_960]));

    let run = cuda("tensors 60");
    run.assert_clean(60);
    assert_eq!((on_device(&run), memory(&run, 0)), (0, [0, SEGMENT, 0]));
}

#[test]
fn a_leaked_tensor_is_not_the_pools_fault() {
    assert_eq!(cuda("tensors 60 1").only("leak")["owner"], json!({ "module": "scenes", "role": "program" }));
}

/// The rate and the line of the only leak of a resource, and the global that holds it.
fn leak_in_pool(run: &Run, resource: &str) -> Value {
    let leaks: Vec<_> = run.findings("leak").into_iter().filter(|leak| leak["resource"] == resource).collect();
    let [leak] = leaks[..] else { panic!("{} leaks of {resource}", leaks.len()) };
    json!([leak["bytes_per_pass"], own_frames(&leak["stack"])[0]["line"], leak["held_by"]["path"][0]["name"]])
}

#[test]
fn jaxs_arrays_are_seen_inside_its_pool_and_one_that_was_donated_holds_nothing() {
    let run = on_stand_in("", "frameworks arrays 60 1");
    assert_eq!(leak_in_pool(&run, "cuda_mem"), json!([4000, line_of("cuda/frameworks.cpp", "execute"), "history"]));
    assert_eq!((memory(&run, 0), &run.json["doubts"]), ([0, 32 << 20, 60 * 4000], &json!([])));
    let tidy = on_stand_in("--heap off", "frameworks arrays 60");
    assert_eq!((&tidy.json["verdict"], memory(&tidy, 0)), (&json!("clean"), [0, 32 << 20, 0]));
}

#[test]
fn a_pool_that_cannot_be_seen_through_gets_its_growth_and_the_name_that_leads_into_it() {
    build_stand_ins();
    let run = run(&format!("/usr/bin/python3 {ROOT}/tests/programs/cuda/opaque_pool.py"));
    let doubt = &run.json["doubts"][0];
    assert!(doubt["why"].as_str().unwrap().ends_with("which has 48 MiB and grew by 32 MiB during the work"), "{doubt}");
    assert!(doubt["advice"].as_str().unwrap().starts_with("history keeps more and more of them."), "{doubt}");
}

#[test]
fn a_pinned_tensor_has_its_own_size_and_line_and_not_its_segments() {
    let run = on_stand_in("", "frameworks pinned 60 1");
    assert_eq!(leak_in_pool(&run, "cuda_pinned"), json!([6000, line_of("cuda/frameworks.cpp", "batch"), "batches"]));
    on_stand_in("", "frameworks pinned 60").assert_clean(60);
}

#[test]
fn a_librarys_handle_is_one_finding_and_the_programs() {
    let run = cuda("blas_handle 60 1");
    let leak = run.only("leak");
    assert_eq!(
        json!([leak["resource"], leak["bytes_per_pass"], leak["handle"], leak["owner"]["role"]]),
        json!(["cuda_mem", 129 << 10, true, "program"])
    );
    assert_eq!(leak["stack"][0]["function"], "cublasCreate_v2");
    let kept = |resource: &str| leak["keeps"].as_array().unwrap().iter().find(|kept| kept["resource"] == resource);
    assert_eq!(kept("cuda_event").unwrap()["objects_per_pass"], 2);
    assert_eq!(kept("heap").unwrap()["bytes_per_pass"], 2000);
}

#[test]
fn memory_and_its_mapping_are_one_leak() {
    let run = cuda("mapped_and_held 60");
    assert_eq!(exact_leak(&run, "cuda_physical", 64 << 10)["keeps"][0]["resource"], "cuda_mapping");
}

#[test]
fn a_stream_keeps_to_the_cap_and_a_capture_is_left_alone() {
    // The stand-in runs a launch each time that the agent asks about one of its 31 probes.
    assert_eq!(cuda("flood 500").stdout, "469 deep, 500 launches\n");
    for (cap, words) in [(1, "flood 500"), (7, "flood 500"), (64, "flood 500"), (8, "flood 500 1")] {
        let run = on_stand_in(&format!("--max-in-flight {cap}"), &format!("scenes {words}"));
        assert_eq!(run.stdout, format!("{cap} deep, 500 launches\n"));
        assert!(run.json["verdict"] == "clean" && !run.json["findings"].to_string().contains("cuda_event"));
    }
}

#[test]
fn every_kind_of_device_memory_counts_against_the_budget_until_it_is_gone() {
    for &(scene, _, bytes) in
        OBJECTS.iter().filter(|(_, resource, _)| ["cuda_mem", "cuda_physical", "cuda_array"].contains(resource))
    {
        let budget = format!("--device-budget {}", 20 * bytes);
        on_stand_in(&budget, &format!("scenes {scene} 60")).assert_clean(60);
        let run = on_stand_in(&budget, &format!("scenes {scene} 60 1"));
        let failure = &run.json["out_of_memory"];
        assert_eq!(
            json!([failure["error"], failure["holders"][0]["objects"]]),
            json!(["CUDA_ERROR_OUT_OF_MEMORY", 20]),
            "{scene}"
        );
    }
    for (words, status) in
        [("mapped 60", 0), ("mapped 60 1", 70), ("end_context 60", 0), ("end_context 60 1", 0), ("pinned 1000 1", 0)]
    {
        let budget = if words.starts_with("mapped") { "1M" } else { "5M" };
        assert_eq!(
            on_stand_in(&format!("--device-budget {budget}"), &format!("scenes {words}")).status,
            status,
            "{words}"
        );
    }
}
