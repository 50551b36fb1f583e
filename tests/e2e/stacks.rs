use crate::rig::*;

fn plugins() -> Run {
    build(
        "cc $FLAGS -shared -fPIC $SRC/plugin.c -o libtidy.so; cc $FLAGS -DLEAKY -shared -fPIC $SRC/plugin.c -o libleaky.so",
    );
    host("load_plugins 50")
}

/// Runs the plugin scene in a folder of its own, after a shell command that may change the leaky plugin.
fn with_plugin(name: &str, flags: &str, change: &str) -> Run {
    build_host();
    build(&format!(
        "rm -rf {name}; mkdir {name}; cd {name}; cc $FLAGS -shared -fPIC $SRC/plugin.c -o libtidy.so
         cc $FLAGS {flags} -DLEAKY -shared -fPIC $SRC/plugin.c -o libleaky.so; {change}"
    ));
    run_with("../host load_plugins 50", |command| _ = command.current_dir(folder().join(name)))
}

#[test]
fn inlined_frames_have_their_own_lines() {
    let run = opencl("lose_buffer 20");
    let stack = &run.only("leak")["stack"];
    assert_eq!(
        (&stack[0]["function"], functions(stack)),
        (&"clCreateBuffer".into(), vec!["buffer", "lose_buffer", "main"])
    );
    let lines: Vec<_> =
        own_frames(stack).iter().map(|frame| (frame["line"].as_u64().unwrap(), frame["inlined"] == true)).collect();
    assert_eq!(lines[..2], [(line_of("opencl.c", "buffer"), true), (line_of("opencl.c", "lose_buffer"), false)]);
}

#[test]
fn deep_odd_and_interrupted_stacks_reach_main() {
    assert_eq!(functions(&host("drip_deep 20 300").only("leak")["stack"]).len(), 304);
    assert_eq!(functions(&host("drip_in_handler 20").only("leak")["stack"]), ["drip", "drip_in_handler", "main"]);
    let odd = host("drip_under_odd_frames 30");
    assert_eq!(
        functions(&odd.leak("heap", 40.0, 1.0)["stack"]),
        ["drip", "with_alloca", "realigned", "drip_under_odd_frames", "main"]
    );
}

#[test]
fn a_library_is_blamed_after_it_was_unloaded_and_another_took_its_place() {
    let run = plugins();
    let leak = run.leak("heap", 9024.0, 2.0);
    assert_eq!(leak["owner"], serde_json::json!({ "module": "libleaky.so", "role": "library" }));
    assert_eq!(leak["stack"][0]["line"], line_of("plugin.c", "table"));
}

#[test]
fn split_debug_info_is_found() {
    let split = "objcopy --only-keep-debug --compress-debug-sections libleaky.so leaky.debug; strip libleaky.so
                 objcopy --add-gnu-debuglink=leaky.debug libleaky.so; mkdir .debug; mv leaky.debug .debug";
    for run in [
        with_plugin("debuglink", "", split),
        with_plugin("no_id", "-Wl,--build-id=none", split),
        with_plugin("dwo", "-gsplit-dwarf", ""),
    ] {
        let top = &run.only("leak")["stack"][0];
        assert_eq!((&top["function"], &top["line"]), (&"make_table".into(), &line_of("plugin.c", "table").into()));
    }
}

#[test]
fn a_stripped_library_gives_module_offset_and_build_id_and_no_wrong_name() {
    let run = with_plugin("stripped", "-Wl,--build-id=0xfeedc0de", "cp libleaky.so full.so; strip libleaky.so");
    let top = &run.only("leak")["stack"][0];
    assert!(top["function"].is_null() && top["module"] == "libleaky.so" && top["build_id"] == "feedc0de");
    assert!(run.text.contains("feedc0de"));
    let resolved = shell(&format!("addr2line -fe {}/stripped/full.so {}", folder().display(), top["offset"]));
    assert!(text(&resolved.stdout).starts_with("make_table"));
}

#[test]
fn an_id_survives_a_rebuild_with_other_flags() {
    assert_eq!(
        plugins().only("leak")["id"],
        with_plugin("rebuilt", "-O1 -fno-omit-frame-pointer", "").only("leak")["id"]
    );
}

#[test]
fn an_unrolled_loop_has_the_passes_of_its_source() {
    build("cc $FLAGS $SRC/unrolled.c -o unrolled");
    for passes in [200, 203] {
        let run = run(&format!("./unrolled {passes}"));
        assert_eq!(run.json["passes"], passes);
        assert_near(&run.only("leak")["bytes_per_pass"], 40.0, 0.1);
    }
}

#[test]
fn a_users_function_is_no_plumbing_for_its_name_alone() {
    build("c++ $FLAGS $SRC/lookalikes.cpp -o lookalikes");
    for (scene, function) in [("in_core", "core::load"), ("upload", "cudaUpload")] {
        let run = run(&format!("./lookalikes {scene} 100"));
        assert_eq!(functions(&run.leak("heap", 5000.0, 1.0)["stack"])[0], function);
    }
}

#[test]
fn a_program_that_is_given_to_the_loader_is_not_taken_for_it() {
    build("c++ $FLAGS $SRC/lookalikes.cpp -o lookalikes");
    let loader =
        if cfg!(target_arch = "aarch64") { "/lib/ld-linux-aarch64.so.1" } else { "/lib64/ld-linux-x86-64.so.2" };
    let run = run(&format!("{loader} ./lookalikes in_core 100"));
    let leak = run.leak("heap", 5000.0, 1.0);
    assert_eq!(functions(&leak["stack"])[0], "core::load");
    assert_eq!(leak["owner"], serde_json::json!({ "module": "lookalikes", "role": "program" }));
}
