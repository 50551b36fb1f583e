use crate::rig::*;

/// Checks that a command fails with this status and one line that says this.
#[track_caller]
pub fn assert_refused(script: &str, status: i32, message: &str) {
    let output = shell(script);
    let said = text(&output.stderr);
    assert_eq!(
        (output.status.code(), said.lines().count(), text(&output.stdout)),
        (Some(status), 1, String::new()),
        "{said}"
    );
    assert!(said.starts_with("leakline: ") && said.contains(message), "{said}");
}

#[test]
fn check_turns_the_verdict_into_a_status_unless_the_program_failed() {
    build_host();
    let status = |words: &str| run(words).status;
    assert_eq!(
        ["--check ./host drip 50", "--check ./host nothing 50", "--check true", "--check false", "./host drip 50"]
            .map(status),
        [23, 0, 24, 1, 0]
    );
}

#[test]
fn a_program_that_cannot_be_run_or_watched_gets_one_message() {
    build("c++ $FLAGS -static $SRC/host.cpp -o static_host");
    assert_refused("leakline run no-such-program", 127, "not on the PATH");
    assert_refused("leakline run ./missing", 127, "no such file");
    assert_refused("touch plain; leakline run ./plain", 126, "not executable");
    assert_refused("leakline run /tmp", 126, "a folder");
    assert_refused(r"printf '#!/bin/sh\r\n' >s; chmod +x s; leakline run ./s", 127, "CRLF");
    assert_refused("leakline run static_host drip 50", 125, "statically linked");
    assert_refused("cp /bin/true t; chmod u+s t; leakline run ./t", 125, "setuid");
    assert_eq!(shell("leakline run --no-such-flag true").status.code(), Some(125));
}

#[test]
fn an_output_that_cannot_be_written_stops_the_run_before_it_starts() {
    assert_refused("leakline run -o no/such/folder echo ran", 125, "does not exist");
    assert_refused("leakline run -o . echo ran", 125, "a folder");
    assert_refused("echo notes >notes; leakline run -o notes echo ran", 125, "is not a recording");
}

#[test]
fn a_recording_is_never_silently_replaced() {
    let output = shell(
        "leakline run true; leakline run true; ls -A; leakline run -o true.leakline true; leakline run -o /dev/null true",
    );
    assert_eq!((output.status.code(), text(&output.stdout)), (Some(0), "true.2.leakline\ntrue.leakline\n".into()));
    assert_eq!(text(&output.stderr).matches("Replaced the earlier recording").count(), 1);
    assert_refused("leakline run true 2>/dev/null; leakline report true.leakline -o true.leakline", 125, "won't write");
}

#[test]
fn colour_is_for_terminals_that_want_it() {
    let report = "leakline report $ROOT/tests/fixtures/format-1.leakline";
    let has_colour = |script: String| {
        let shown = text(&shell(&script).stdout);
        assert!(shown.contains("LEAK"));
        shown.contains('\x1b')
    };
    assert!(has_colour(format!("TERM=xterm script -qec '{report}' /dev/null")));
    assert!(!has_colour(format!("TERM=xterm NO_COLOR=1 script -qec '{report}' /dev/null")));
    assert!(!has_colour(report.into()));
}

#[test]
fn the_demo_says_what_it_uses_and_finds_its_leak() {
    let with = text(&shell("leakline demo").stdout);
    assert!(
        with.contains("uses OpenCL")
            && with.contains("LEAK  391 KiB of device memory each pass\n      200 passes of the loop at "),
        "{with}"
    );
    let without = text(&shell("mkdir none; OCL_ICD_VENDORS=$PWD/none leakline demo").stdout);
    assert!(
        without.contains("uses host memory")
            && without.contains("LEAK  391 KiB of host memory each pass\n      200 passes of the loop at "),
        "{without}"
    );
    assert!([with, without].iter().all(|report| report.contains("program.rs:")));
}

#[test]
fn the_doctor_lists_the_agent_the_loader_the_driver_and_the_device() {
    let output = shell("leakline doctor");
    let said = text(&output.stdout);
    assert!(
        output.status.success()
            && ["loads, from", "libOpenCL", "libpocl", "Portable Computing", "  device"]
                .iter()
                .all(|part| said.contains(part)),
        "{said}"
    );
}
