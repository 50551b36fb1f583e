use crate::rig::*;
use std::io::{BufRead, BufReader};
use std::process::Stdio;

#[test]
fn the_program_inherits_what_it_would_have() {
    let look = "grep -E '^Sig(Blk|Ign)' /proc/self/status; ls /proc/self/fd; ulimit -n; cat; exit 9";
    for setting in ["", "trap '' PIPE HUP INT;", "exec 2>&-;"] {
        let [bare, watched] =
            ["", "leakline run --"].map(|front| shell(&format!("{setting} echo input | {front} bash -c \"{look}\"")));
        assert_eq!((watched.status.code(), text(&watched.stdout)), (Some(9), text(&bare.stdout)), "{setting}");
    }
}

#[test]
fn a_signal_to_leakline_reaches_the_program_and_the_report_follows() {
    build_host();
    for signal in [libc::SIGINT, libc::SIGTERM] {
        let scratch = tempfile::tempdir().unwrap();
        let mut command = leakline();
        command.args(["run", "-o"]).arg(scratch.path().join("run.leakline")).args([
            "./host",
            "drip_until_stopped",
            "60",
        ]);
        // SAFETY: `signal` is safe after a fork. A test runner in the background ignores SIGINT.
        unsafe {
            std::os::unix::process::CommandExt::pre_exec(&mut command, move || {
                Ok(_ = libc::signal(signal, libc::SIG_DFL))
            })
        };
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
        // SAFETY: the process is this test's own child.
        unsafe { libc::kill(child.id() as i32, signal) };
        let run = Run::after(child.wait_with_output().unwrap(), scratch);
        assert_eq!((run.status, &run.leak("heap", 40.0, 1.0)["objects"]), (128 + signal, &60.into()));
    }
}

#[test]
fn the_program_finishes_if_leakline_is_killed() {
    build_host();
    assert_eq!(text(&shell("leakline run host outlive_leakline 50000 | cat").stdout), "finished\n");
}

#[test]
fn a_program_that_writes_over_the_ring_is_not_called_clean() {
    let run = host("scribble 100");
    assert_eq!(run.status, 0);
    run.assert_inconclusive("wrote over");
}

#[test]
fn a_heap_that_cannot_be_seen_is_not_called_clean() {
    build(
        r#"echo 'void *__libc_malloc(unsigned long); void *malloc(unsigned long n) { return __libc_malloc(n); }' >own.c
           cc -c own.c; c++ $FLAGS $SRC/host.cpp own.o -o own_malloc"#,
    );
    run("./own_malloc allocate 100 -2").assert_inconclusive("its own malloc");
}
