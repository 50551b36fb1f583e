use crate::rig::*;

#[test]
fn every_allocation_function_is_counted_exactly_once() {
    for function in 1..=12 {
        assert_eq!(
            host(&format!("allocate 100 {function}")).leak("heap", 256.0, 1.0)["bytes"],
            25_600,
            "function {function}"
        );
        host(&format!("allocate 100 -{function}")).assert_clean(100);
    }
}

#[test]
fn a_failed_resize_keeps_its_block_and_errno() {
    let run = host("failed_resize 100");
    assert_eq!((run.status, &run.leak("heap", 100.0, 1.0)["objects"]), (0, &100.into()));
}

#[test]
fn mappings_are_followed_page_by_page() {
    host("unmap_the_middle 100").leak("mmap", 3.0 * 4096.0, 1.0);
    host("grow_a_mapping 100").leak("mmap", 4096.0, 0.0);
    host("unmap_in_pieces 100").assert_clean(100);
}

#[test]
fn a_vector_that_only_grows_is_a_leak_at_the_rate_that_it_is_filled() {
    for passes in [100, 333, 1500] {
        let run = host(&format!("grow_a_vector {passes}"));
        assert_eq!(functions(&run.leak("heap", 800.0, 0.0)["stack"])[0], "grow_a_vector");
    }
}

#[test]
fn caches_are_no_leaks() {
    for keys in [50, 280] {
        let run = host(&format!("bounded_table 400 {keys}"));
        run.assert_clean(400);
        assert!(run.findings("plateau").iter().any(|plateau| functions(&plateau["stack"])[0] == "bounded_table"));
    }
    host("replace_what_was_loaded 200").assert_clean(200);
}

#[test]
fn loading_the_input_is_not_the_loop() {
    let run = host("nothing 100");
    run.assert_clean(100);
    assert!(
        run.findings("unreleased")
            .iter()
            .any(|kept| kept["objects"] == 3000 && functions(&kept["stack"])[0] == "load_input")
    );
}

#[test]
fn too_few_passes_are_never_clean() {
    for passes in [0, 1, 3, 6, 9] {
        assert_eq!(host(&format!("drip {passes}")).json["verdict"], "inconclusive", "{passes} passes");
    }
    host("drip 10").leak("heap", 40.0, 1.0);
}

#[test]
fn blocks_that_change_threads_are_all_accounted_for() {
    let run = host("hand_over 40");
    run.assert_clean(40);
    let all = run.json["findings"].as_array().unwrap().iter();
    let left =
        all.filter(|finding| finding["class"] == "unreleased" && finding["stack"].to_string().contains("operator()"));
    assert!(left.map(|finding| finding["objects"].as_u64().unwrap()).sum::<u64>() <= 4);
}

#[test]
fn many_short_threads_make_one_finding() {
    assert_eq!(host("drip_in_threads 1500").leak("heap", 40.0, 1.0)["objects"], 1500);
}

#[test]
fn a_leak_under_many_different_callers_is_one_finding() {
    for passes in [200, 3000] {
        host(&format!("drip_at_any_depth {passes}")).leak("heap", 40.0, 1.0);
    }
}

#[test]
fn other_allocators_are_kept_and_seen() {
    build_host();
    for allocator in ["libjemalloc.so.2", "libtcmalloc_minimal.so.4", "libmimalloc.so.2"] {
        let with =
            |words: &str| run_with(&format!("./host {words}"), |command| _ = command.env("LD_PRELOAD", allocator));
        assert_eq!(with("name_the_allocator 1").stdout, "1024\n", "{allocator}");
        for function in [1, 10, 11, 12] {
            with(&format!("allocate 100 {function}")).leak("heap", 256.0, 1.0);
            with(&format!("allocate 100 -{function}")).assert_clean(100);
        }
    }
    build("c++ $FLAGS $SRC/host.cpp -o host_jemalloc -Wl,-z,now -l:libjemalloc.so.2");
    run("./host_jemalloc allocate 100 10").leak("heap", 256.0, 1.0);
    run("./host_jemalloc throw_and_catch 50").assert_clean(50);
}

#[test]
fn memory_that_the_allocator_kept_is_explained_and_no_leak() {
    let run = host("free_after_a_peak 150");
    run.assert_clean(150);
    assert_near(&run.json["memory"]["allocator"], 40e6, 0.1);
    assert!(
        run.json["memory"]["unexplained"].as_u64().unwrap() < 1 << 20 && run.text.contains("kept by the allocator")
    );
}

#[test]
fn growth_that_no_hook_sees_is_said_aloud() {
    host("map_behind_the_hooks 400").assert_inconclusive("that no allocation explains");
}

#[test]
fn a_leak_that_ends_with_its_thread_is_no_plateau() {
    host("uneven_workers 1 1").leak("heap", 200.0, 0.25);
    host("uneven_workers 1 0").assert_clean(800);
}
