//! Children, limits, rights and terminals.

use crate::compare::{build, build_scenes, host_scene, scene, unharmed, with_capped_leakline};

const UNWATCHED: &str = "could not be watched";

#[test]
fn a_fork_while_other_threads_allocate() {
    assert!(host_scene("fork_while_others_allocate 40").findings("leak").is_empty());
}

#[test]
fn a_chain_of_vfork_spawn_and_exec_with_a_cleared_environment() {
    assert!(scene("processes.c", "chain 1", 0).unwrap().stdout.contains("link 6 has no environment\nshell\n"));
}

#[test]
fn an_exec_that_fails() {
    scene("processes.c", "exec_fails 1", 0);
}

#[test]
fn closing_every_descriptor() {
    assert_eq!(host_scene("close_everything 50").leak("heap", 40.0, 1.0)["objects"], 50);
    assert!(scene("processes.c", "close_all 1", 0).unwrap().stdout.starts_with("0 1\n"));
}

#[test]
fn running_out_of_descriptors_or_addresses_is_reported() {
    for words in ["no_descriptors 1", "no_addresses 1"] {
        scene("processes.c", words, 0).unwrap().assert_inconclusive(UNWATCHED);
    }
}

#[test]
fn an_address_space_limit_from_the_start() {
    crate::rig::build_host();
    unharmed("ulimit -v 400000; $RUN ../host drip 50", 0).unwrap().leak("heap", 40.0, 1.0);
}

#[test]
fn a_soft_limit_on_the_size_of_files() {
    crate::rig::build_host();
    unharmed("ulimit -Sf 20000; $RUN bash -c 'ulimit -f; ../host drip 50'", 0).unwrap().leak("heap", 40.0, 1.0);
}

#[test]
fn a_hard_one_is_explained() {
    let output = crate::rig::shell("ulimit -f 20000; leakline run true");
    assert_eq!((output.status.code(), crate::rig::text(&output.stderr).contains("ulimit -f")), (Some(125), true));
}

#[test]
fn a_small_dev_shm() {
    crate::rig::build_host();
    let script = r#"small='mount -t tmpfs -o size=4k none /dev/shm'
        unshare -rm $small 2>/dev/null || { echo 'the right to mount'; exit 77; }
        unshare -rm sh -c "$small && head -c 4096 /dev/zero >/dev/shm/full && $RUN ../host drip 50""#;
    unharmed(script, 0).inspect(|run| _ = run.leak("heap", 40.0, 1.0));
}

#[test]
fn dropping_privileges() {
    scene("processes.c", "drop_privileges 1", 0).inspect(|run| assert!(run.text.contains(UNWATCHED)));
}

#[test]
fn changing_the_root() {
    build_scenes("processes.c");
    build("mkdir -p jail; cp processes jail; cp --parents $(ldd processes | grep -o '/[^ ]*') jail");
    scene("processes.c", "change_root 1", 0).inspect(|run| run.assert_inconclusive(UNWATCHED));
}

#[test]
fn a_child_in_a_pid_namespace_or_a_container() {
    scene("processes.c", "pid_namespace 1", 0).inspect(|run| _ = run.leak("heap", 4000.0, 1.0));
    scene("processes.c", "container 1", 0).inspect(|run| assert_eq!(run.json["verdict"], "leak"));
}

#[test]
fn a_second_preloaded_library() {
    build_scenes("endings.cpp");
    build("cc $FLAGS -shared -fPIC $HERE/preload.c -o libpreload.so");
    let run = unharmed("$RUN env LD_PRELOAD=./libpreload.so ./endings by_exit 1", 3).unwrap();
    assert!(run.stdout.ends_with("preloaded malloc\npreloaded exit\natexit\n"));
    run.leak("heap", 4000.0, 1.0);
}

#[test]
fn job_control_on_a_terminal() {
    build("cc $FLAGS $HERE/terminal.c -o terminal");
    let run = unharmed("./terminal $RUN cat", 0).unwrap();
    assert_eq!(run.stdout, "stopped by 21\nfirst\nstopped by 20\nsecond\nended with 130\n");
}

#[test]
fn a_terabyte_of_addresses_costs_leakline_nothing() {
    build_scenes("processes.c");
    let run = unharmed(&with_capped_leakline(300, "./processes reserve 1"), 0).unwrap();
    assert!(run.findings("leak").iter().any(|leak| leak["held_by"].is_object()));
}
