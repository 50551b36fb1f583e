use crate::rig::*;

#[test]
fn balanced_calls_are_clean_and_give_the_same_result() {
    let run = opencl("balanced 120 1");
    run.assert_clean(120);
    assert_eq!(run.stdout, "120 launches\n");
}

#[test]
fn every_kind_of_object_is_one_finding_with_its_size() {
    for (scene, resource, bytes) in [
        ("lose_buffer", "cl_mem", 50_000),
        ("lose_image", "cl_mem", 32 * 16 * 16),
        ("lose_old_image", "cl_mem", 8 * 4 * 2 * 16),
        ("lose_view", "cl_mem", 300_000),
        ("lose_shared", "cl_svm", 7000),
        ("lose_mapping", "cl_mapping", 0),
        ("lose_event", "cl_event", 0),
        ("lose_kernel", "cl_kernel", 0),
        ("lose_program", "cl_program", 0),
        ("lose_sampler", "cl_sampler", 0),
        ("lose_context", "cl_context", 0),
        ("lose_device", "cl_device", 0),
        ("lose_queue", "cl_command_queue", 0),
    ] {
        let run = opencl(&format!("{scene} 60"));
        let leak = run.leak(resource, bytes.into(), 1.0);
        assert_eq!(
            (run.status, &run.json["passes"], &leak["owner"]["role"]),
            (0, &60.into(), &"program".into()),
            "{scene}"
        );
        assert!(functions(&leak["stack"]).contains(&scene));
    }
}

#[test]
fn the_drivers_memory_and_released_parents_fold_under_the_leaked_object() {
    assert_near(&opencl("lose_buffer 80").only("leak")["driver_host_bytes_per_pass"], 50_000.0, 0.05);
    assert_eq!(opencl("lose_queue 40").only("leak")["keeps"][0]["resource"], "cl_context");
}

#[test]
fn only_the_unbalanced_retain_is_named() {
    let run = opencl("retain_once_more 50");
    let retains = run.leak("cl_mem", 2048.0, 1.0)["retains"].as_array().unwrap();
    assert_eq!(retains.iter().map(|retain| functions(&retain["stack"])[0]).collect::<Vec<_>>(), ["share_for_good"]);
}

#[test]
fn a_leak_on_some_passes_is_measured_over_all() {
    let run = opencl("lose_now_and_then 280 7");
    run.leak("cl_mem", 10_000.0, 1.0 / 7.0);
    assert_eq!(run.json["passes"], 280);
}

#[test]
fn two_causes_are_two_findings_with_the_worst_first() {
    let run = opencl("lose_two_things 50");
    let leaks = run
        .findings("leak")
        .into_iter()
        .map(|leak| (leak["resource"].as_str().unwrap(), leak["bytes_per_pass"].as_u64().unwrap()));
    assert_eq!(leaks.collect::<Vec<_>>(), [("cl_mem", 50_000), ("heap", 640)]);
}

#[test]
fn buffers_that_the_driver_allocates_at_first_use_are_no_leak() {
    opencl("use_prepared 150").assert_clean(150);
}

#[test]
fn work_behind_a_gate_is_a_backlog_with_its_depth_and_what_it_keeps() {
    let run = opencl("wait_behind_gate 300");
    run.assert_clean(300);
    let backlog = run.only("backlog");
    assert_eq!((&backlog["peak_depth"], &backlog["bytes"]), (&300.into(), &(300 << 16).into()));
    opencl("wait_behind_gate 300 1").assert_inconclusive("still waiting at the end");
}

#[test]
fn commands_that_a_failed_user_event_has_ended_are_no_backlog() {
    build_opencl();
    for words in ["./opencl fail_gate 200", "./opencl fail_gate 200 1", "--max-in-flight 4 ./opencl fail_gate 200"] {
        let run = run(words);
        run.assert_clean(200);
        assert!(run.findings("backlog").is_empty() && !run.text.contains("let through"), "{words}");
    }
}

#[test]
fn an_unmap_that_fails_leaves_its_mapping() {
    opencl("refused_unmap 60").assert_clean(60);
    opencl("refused_unmap 60 1").leak("cl_mapping", 0.0, 1.0);
}

#[test]
fn commands_that_nobody_waits_for_are_seen_to_end() {
    opencl("never_wait 400").assert_clean(400);
    opencl("never_wait 400 1").assert_clean(400);
}

#[test]
fn a_callback_is_the_programs_code_on_any_thread() {
    for route in ["", "_now_and_then_at_once", "_by_turns", "_at_once_from_halfway"] {
        opencl(&format!("call_back{route} 100")).assert_clean(100);
        let run = opencl(&format!("call_back{route} 100 900"));
        assert_eq!(run.leak("heap", 900.0, 1.0)["owner"]["role"], "program");
    }
}

#[test]
fn a_callback_may_use_a_program_before_the_link_returns_it() {
    opencl("link_with_callback 14").assert_clean(14);
    let run = opencl("link_with_callback 14 1");
    let leaks = run.findings("leak");
    let leak = leaks.iter().find(|leak| leak["resource"] == "cl_program").unwrap();
    assert_eq!(functions(&leak["stack"])[0], "link_with_callback");
    assert!(run.findings("misuse").is_empty());
}

#[test]
fn misuse_is_named_with_both_places() {
    for (scene, kind, call, other) in [
        ("release_twice", "released_twice", "release_twice", "released_but_waiting"),
        ("use_released", "used_after_release", "use_released", "released_but_waiting"),
        ("share_kernel", "raced", "set_arguments", "set_arguments"),
    ] {
        build_opencl();
        let run = run(&format!("--check ./opencl {scene} 1"));
        let misuse = run.findings("misuse")[0];
        assert_eq!((run.status, misuse["misuse"]["kind"].as_str()), (23, Some(kind)));
        assert!(functions(&misuse["stack"]).contains(&call) && functions(&misuse["misuse"]["other"]).contains(&other));
    }
}

#[test]
fn the_report_is_whole_after_a_crash_or_a_kill() {
    for signal in [libc::SIGKILL, libc::SIGABRT] {
        let run = opencl(&format!("die 70 {signal}"));
        assert_eq!((run.status, &run.leak("cl_mem", 50_000.0, 1.0)["objects"]), (128 + signal, &70.into()));
    }
}

#[test]
fn a_failed_allocation_says_who_held_the_memory() {
    let run = opencl("run_out 30");
    let failure = &run.json["out_of_memory"];
    assert_eq!(
        (run.status, &failure["bytes"], &failure["holders"][0]["bytes"]),
        (3, &(64 << 20).into(), &(30 << 20).into())
    );
    assert!(functions(&failure["holders"][0]["stack"]).contains(&"run_out"));
    assert!(run.text.contains("OUT OF MEMORY") && run.text.contains("held 30 MiB of device memory"));
}

#[test]
fn with_the_heap_off_only_device_objects_are_judged() {
    build_opencl();
    let run = run("--heap off ./opencl lose_two_things 50");
    run.leak("cl_mem", 50_000.0, 1.0);
    assert!(run.text.contains("Host memory was not watched"));
}

#[test]
fn the_drivers_compiler_and_linker_are_not_the_program() {
    build_opencl();
    let run = run_with("./opencl balanced 30", |command| _ = command.env("POCL_KERNEL_CACHE", "0"));
    run.assert_clean(30);
    let recording =
        leakline_recording::read(std::fs::File::open(run.scratch.path().join("run.leakline")).unwrap()).unwrap();
    assert!(recording.processes.iter().all(|process| process.executable.ends_with("/opencl")));
    opencl("balanced 0").assert_inconclusive("no repeating work");
}

#[test]
fn every_way_to_a_driver_is_seen_and_counted_once() {
    // The bundled loader is the system's under another name of the same length, as a wheel would have it.
    build(
        r#"cc $FLAGS $SRC/loaders.c -o loaders
        cc $FLAGS -DAS_PLUGIN -shared -fPIC $SRC/loaders.c -o libsystem_plugin.so -lOpenCL
        LC_ALL=C sed 's/libOpenCL\.so\.1/libBundle.so.1/g' "$(cc -print-file-name=libOpenCL.so)" >libBundle.so.1
        cc $FLAGS -DAS_PLUGIN -shared -fPIC $SRC/loaders.c -o libbundled_plugin.so ./libBundle.so.1 -Wl,-rpath,'$ORIGIN'"#,
    );
    run("./loaders by_dlsym 40").leak("cl_mem", 1000.0, 1.0);
    run("./loaders built_in_loader 40").leak("cl_mem", 1000.0, 1.0);
    let lazy = run("./loaders from_callback 40");
    lazy.assert_clean(40);
    assert!(lazy.findings("unreleased").iter().all(|kept| kept["resource"] != "cl_mem"));
    let run = run("./loaders two_loaders 40");
    let mut leaks: Vec<_> = run
        .findings("leak")
        .iter()
        .map(|leak| (leak["owner"]["module"].to_string(), leak["objects"].as_u64().unwrap()))
        .collect();
    leaks.sort();
    assert_eq!(leaks, [(r#""libbundled_plugin.so""#.into(), 40), (r#""libsystem_plugin.so""#.into(), 40)]);
}

#[test]
fn the_verdicts_are_the_same_on_other_drivers() {
    build_opencl();
    let listed = std::process::Command::new(format!("{ROOT}/scripts/find-drivers")).output().unwrap();
    for line in text(&listed.stdout).lines() {
        let Some((name, settings)) = line.split_once(": ") else {
            not_installed(line);
            continue;
        };
        eprintln!("On {name}");
        let on = |words: &str| run(&format!("env {settings} ./opencl {words}"));
        on("balanced 100").assert_clean(100);
        on("wait_behind_gate 200").assert_clean(200);
        on("lose_buffer 100").leak("cl_mem", 50_000.0, 1.0);
        on("lose_event 100").leak("cl_event", 0.0, 1.0);
        on("retain_once_more 100").leak("cl_mem", 2048.0, 1.0);
    }
}

#[test]
fn a_shallow_backlog_is_no_leak_of_the_drivers() {
    for words in ["wait_behind_gate 12", "wait_behind_gate 12 1"] {
        assert!(opencl(words).findings("leak").is_empty(), "{words}");
    }
}

#[test]
fn the_rates_of_loops_that_follow_each_other_are_not_added() {
    let run = opencl("lose_in_two_loops 1");
    assert_eq!((run.findings("leak").len(), run.json["causes"].as_array().unwrap().len()), (2, 1));
    assert!(run.text.contains(" 1 cl_mem (49 KiB) each pass"), "{}", run.text);
}
