//! What `leakline attach` finds in programs that were running before it came.

use crate::attaching::*;
use crate::rig::*;
use serde_json::{Value, json};
use std::io::{Read, Write};

fn watched(words: &str) -> Run {
    watched_from(GATE, words)
}

fn watched_from(gate: u64, words: &str) -> Run {
    build_older();
    let mut program = Program::start(command(words).env("GATE", gate.to_string()));
    let run = program.watch_work("");
    program.finish();
    run
}

/// The function and the line at which the objects of the only leak are made, and what holds them.
fn place_and_holder(run: &Run) -> Value {
    let cause = &run.json["causes"][0];
    let leak = run.findings("leak").into_iter().find(|leak| leak["id"] == cause["findings"][0]).unwrap();
    let frame = own_frames(&leak["stack"])[0];
    let names: Vec<_> = cause["held_by"]["path"].as_array().into_iter().flatten().map(|step| &step["name"]).collect();
    json!([leak["resource"], frame["function"], frame["line"], cause["held_by"]["kind"], names.first()])
}

#[track_caller]
fn assert_same_cause(attached: &Run, started: &Run) {
    assert_eq!(place_and_holder(attached), place_and_holder(started));
    let rate = |run: &Run| run.findings("leak")[0]["bytes_per_pass"].clone();
    assert_near(&rate(attached), rate(started).as_f64().unwrap(), 0.05);
}

#[test]
fn a_leak_into_an_older_container_has_the_line_rate_and_holder_that_run_gives() {
    for scene in ["keep", "lose", "lose_mapping"] {
        let attached = watched(&format!("./older {scene} 420"));
        assert_same_cause(&attached, &run(&format!("./older {scene} 400")));
        assert!(attached.json["passes"] == 400 && attached.text.contains("It goes on unwatched."));
    }
    watched("./older tidy 420").assert_clean(400);
}

#[test]
fn a_cache_that_replaces_older_entries_is_no_leak_and_hides_none() {
    let ring = watched_from(1000, "./older ring 1800");
    ring.assert_clean(800);
    assert!(ring.json["memory"]["older"].as_u64().unwrap() > 1 << 20);
    watched_from(1000, "./older ring_and_leak 1800").leak("heap", 100_000.0, 1.0);
    watched_from(1000, "./older smaller_entries 1800").assert_clean(800);
    watched_from(1000, "./older jobs_and_leak 1800").leak("heap", 3000.0, 1.0);
    watched_from(200, "./older ring_of_files 380").assert_clean(180);
}

#[test]
fn plugins_threads_and_workers_are_watched_whether_they_come_before_or_after() {
    watched("./older lose_in_new_plugin 220 20").leak("heap", 5000.0, 1.0);
    watched("./older lose_in_thread 220").leak("heap", 4000.0, 1.0);
    watched("./older lose_in_worker 220 20").leak("heap", 4000.0, 1.0);

    let mut program = Program::start(&mut command("./older lose_in_worker 220"));
    let watcher = attach(program.pid, "");
    let worker = std::fs::read_to_string(format!("/proc/{0}/task/{0}/children", program.pid)).unwrap();
    let maps = || std::fs::read_to_string(format!("/proc/{}/maps", worker.trim())).unwrap();
    until(maps, |maps| maps.matches("memfd:leakline").count() > 1);
    program.work();
    watcher.interrupt().leak("heap", 4000.0, 1.0);
}

#[test]
fn a_program_that_ends_meanwhile_gets_its_report_and_check_its_status() {
    build_older();
    let mut program = Program::start(&mut command("./older keep 420"));
    let watcher = attach(program.pid, "--check");
    program.work();
    assert_eq!(program.finish(), "done\n");
    let run = watcher.report();
    assert!(run.status == 23 && run.text.contains("the global server") && run.text.contains("Then it ended."));
}

fn older_py(python: &str, words: &str) -> Run {
    let mut program = Program::start(&mut command(&format!("{python} {ROOT}/tests/programs/older.py {words}")));
    let run = program.watch_work("");
    // The agent's callback has been taken out again.
    assert_eq!(program.finish(), "callbacks: 0\n");
    run
}

#[test]
fn pythons_small_objects_and_names_are_seen_even_while_its_main_thread_only_waits() {
    for python in ["python3", "leakline run --dormant python3"] {
        for place in ["", "in_thread"] {
            let run = older_py(python, &format!("keep 5000 {place}"));
            let frame = own_frames(&run.findings("leak")[0]["stack"])[0];
            assert_eq!(frame["line"], line_of("older.py", "keep"));
            assert!(run.text.contains("held by  kept[…]"));
        }
    }
    assert_eq!(older_py("python3", "replace 2500").json["verdict"], "clean");
    assert_eq!(older_py("python3", "litter 3000").json["verdict"], "clean");
}

/// Starts the FastAPI server behind these words, and warms it up. Returns it with its port.
fn start_service(before: &str, mode: &str) -> (Program, u16) {
    let python = format!("{ROOT}/target/service/bin/python");
    assert!(std::path::Path::new(&python).exists(), "FastAPI is missing; scripts/test installs it");
    let mut command = command(&format!("{before} {python} {ROOT}/tests/programs/service.py {mode}"));
    let (program, port) = Program::start_and_read(&mut command);
    let port = port.trim().parse().unwrap();
    request(port, 50);
    (program, port)
}

fn request(port: u16, count: usize) {
    for number in 0..count {
        let mut connection = std::net::TcpStream::connect(("127.0.0.1", port)).unwrap();
        let request = format!("GET /predict/{number} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n");
        connection.write_all(request.as_bytes()).unwrap();
        let mut answer = String::new();
        connection.read_to_string(&mut answer).unwrap();
        assert!(answer.ends_with(&format!("{{\"number\":{number},\"size\":20000}}")), "{answer}");
    }
}

#[test]
fn a_fastapi_server_gets_the_cause_that_run_gives_and_its_healthy_twin_no_alarm() {
    let attach_to = |mode: &str| {
        let (server, port) = start_service("", mode);
        let watcher = attach(server.pid, "--check=serious");
        request(port, 1000);
        let run = watcher.interrupt();
        request(port, 50);
        server.finish();
        run
    };
    let scratch = tempfile::TempDir::new().unwrap();
    let (server, port) =
        start_service(&format!("leakline run -o {}/run.leakline", scratch.path().display()), "leaking");
    request(port, 1000);
    server.finish();
    let started = Run::after(std::process::Command::new("true").output().unwrap(), scratch);

    let attached = attach_to("leaking");
    assert_same_cause(&attached, &started);
    assert_eq!(place_and_holder(&attached)[2], line_of("service.py", "features"));
    assert!(attached.status == 23 && attached.text.contains("held by  audit[…]"));
    assert_eq!(attach_to("healthy").status, 0);
}

#[test]
fn pointers_in_the_heaps_free_room_hold_nothing() {
    let run = watched("./older lose_after_noting 420");
    let leak = run.findings("leak").into_iter().find(|leak| leak["held_by"]["kind"] == "nothing").unwrap();
    assert_near(&leak["bytes_per_pass"], 4000.0, 0.05);
}

#[test]
fn an_opencl_loop_gets_the_cause_that_run_gives_and_older_objects_are_no_misuse() {
    build_opencl();
    assert_same_cause(&watched("./opencl lose_buffer 220"), &opencl("lose_buffer 200"));
    watched("./opencl balanced 220").assert_clean(200);
}

#[test]
fn a_thread_that_was_left_inside_a_call_is_the_programs_when_it_is_watched_again() {
    build_opencl();
    let mut program = Program::start(command("./opencl lose_between_waits 601").env_remove("GATE"));
    for _ in 0..3 {
        let run = program.watch_work("");
        run.leak("cl_mem", 50_000.0, 1.0);
        assert!(run.text.contains("200 passes of the loop at opencl.c"), "{}", run.text);
    }
    program.finish();
}

#[test]
fn pointers_that_were_looked_up_long_ago_lead_to_the_hooks() {
    build_stand_ins();
    for scene in ["kept_in_variable", "kept_on_heap", "by_address_v2"] {
        for before in ["", "leakline run --dormant"] {
            let attached = watched(&format!("{before} ./stand-in/routes {scene} 80"));
            assert_same_cause(&attached, &run(&format!("./stand-in/routes {scene} 60")));
        }
    }
}

#[test]
fn opengl_is_watched_in_a_context_that_was_current_before() {
    crate::opengl::build_opengl();
    for program in ["./opengl", "./opengl_looked_up", "leakline run --dormant ./opengl_looked_up"] {
        let run = watched(&format!("env LIBGL_ALWAYS_SOFTWARE=1 {program} lose_texture 80"));
        run.leak("gl_texture", 256.0 * 256.0 * 4.0, 1.0);
    }
    watched("env LIBGL_ALWAYS_SOFTWARE=1 ./opengl_looked_up balanced 120").assert_clean(100);
}

#[test]
fn vulkan_is_watched_but_for_a_devices_own_pointers_which_are_a_doubt() {
    build_vulkan();
    for program in ["./vulkan", "leakline run --dormant ./vulkan_looked_up"] {
        watched(&format!("{program} lose_memory 70")).leak("vk_memory", 1_048_576.0, 1.0);
    }
    watched("leakline run --dormant ./vulkan_looked_up balanced 120").assert_clean(100);
    watched("./vulkan_looked_up balanced 120").assert_inconclusive("addresses that it looked up before");
}

#[test]
fn the_metrics_and_the_recording_are_current_while_it_watches() {
    build_endless();
    let output = shell(
        "endless 5000 1000 >/dev/null & program=$!
        leakline attach $program --metrics 0 -o now.leakline 2>log & watcher=$!
        for _ in $(seq 600); do
            url=$(grep -o 'http://[^ ]*' log) && curl -s $url >metrics
            grep -q '^leakline_leak.* [1-9]' metrics && leakline report now.leakline | grep 'still being watched' && break
            sleep .1
        done 2>/dev/null
        kill $watcher; wait $watcher; echo status $?; kill $program && echo alive; ls -A",
    );
    let seen = text(&output.stdout);
    assert!(
        seen.contains("still being watched") && seen.contains("status 0\nalive\nlog\nmetrics\nnow.leakline\n"),
        "{seen}"
    );
}
