use crate::rig::*;

fn in_shell(script: &str) -> Run {
    build_host();
    run_with("bash -c", |command| _ = command.arg(script))
}

#[test]
fn a_wrapper_and_its_tools_are_not_the_program() {
    let run = in_shell(
        "for i in $(seq 40); do names[i]=$(echo $i | sort); done; seq 50000 | sort >/dev/null; ./host drip 50; exit 4",
    );
    let leak = run.leak("heap", 40.0, 1.0);
    assert_eq!((run.status, &run.json["passes"], &leak["owner"]["role"]), (4, &50.into(), &"program".into()));
    in_shell("seq 50000 | sort >/dev/null; ./host nothing 100 | cat").assert_clean(100);
}

#[test]
fn a_slight_tool_that_keeps_its_input_is_set_up() {
    in_shell("seq 20000 | tsort >/dev/null; ./host nothing 2000000").assert_clean(2_000_000);
}

#[test]
fn a_forked_child_is_judged_by_itself() {
    let run = host("drip_in_child 1 60");
    run.leak("heap", 40.0, 1.0);
    assert_eq!(run.json["passes"], 60);
}

#[test]
fn every_kind_of_exec_is_followed_even_with_no_environment() {
    for kind in 0..3 {
        assert_eq!(host(&format!("exec_itself 1 {kind}")).leak("heap", 40.0, 1.0)["objects"], 77);
    }
    in_shell("LD_PRELOAD=libm.so.6 ./host drip 30").leak("heap", 40.0, 1.0);
}

#[test]
fn a_cleared_environment_stays_clear() {
    assert_eq!(in_shell("env -i A=1 /usr/bin/env").stdout, "A=1\n");
}

#[test]
fn workers_with_one_fault_make_one_finding() {
    let run = in_shell("for i in 1 2 3; do ./host drip 40 & done; wait");
    assert_eq!(run.leak("heap", 40.0, 1.0)["process"]["count"], 3);
}

#[test]
fn a_static_child_is_said_to_be_unwatched() {
    build("c++ $FLAGS -static $SRC/host.cpp -o static_host");
    let run = in_shell("./static_host drip 50; true");
    assert_eq!(run.json["verdict"], "inconclusive");
    assert!(run.text.contains("./static_host, which is statically linked"));
}

#[test]
fn a_launcher_that_loads_its_locale_is_not_the_program() {
    build_host();
    run_with("setarch linux64 ./host throw_and_catch 50", |command| _ = command.env("LC_ALL", "C.UTF-8"))
        .assert_clean(50);
}
