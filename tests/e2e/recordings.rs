use crate::command::assert_refused;
use crate::rig::*;

const FIXTURE: &str = "$ROOT/tests/fixtures/format-1.leakline";

#[test]
fn the_first_format_still_gives_its_report() {
    let expected = std::fs::read_to_string(format!("{ROOT}/tests/fixtures/format-1.txt")).unwrap();
    assert_eq!(text(&shell(&format!("cp {FIXTURE} .; leakline report format-1.leakline")).stdout), expected);
}

#[test]
fn the_first_format_still_gives_its_holders_and_its_source() {
    let page = text(&shell("leakline report $ROOT/tests/fixtures/format-1-holder.leakline --format markdown").stdout);
    assert!(
        ["a cycle", "Outline", "holders.cpp", "std::make_shared<Outline>()"].iter().all(|part| page.contains(part)),
        "{page}"
    );
}

#[test]
fn a_file_that_is_no_recording_gets_one_message() {
    assert_refused("leakline report missing", 125, "No such file");
    assert_refused(": >empty; leakline report empty", 125, "it is empty");
    assert_refused("leakline report /bin/sh", 125, "not a leakline recording");
    assert_refused(&format!("head -c 30 {FIXTURE} >cut; leakline report cut"), 125, "cut short");
    assert_refused(
        &format!("(echo leakline recording 999; tail -n +2 {FIXTURE}) >new; leakline report new"),
        125,
        "newer leakline",
    );
}

#[test]
fn a_recording_cut_short_gives_its_leak_and_is_never_clean() {
    let cut = |run: Run| {
        let file = std::fs::File::options().write(true).open(run.scratch.path().join("run.leakline")).unwrap();
        file.set_len(file.metadata().unwrap().len() * 2 / 3).unwrap();
        run.report(&[])
    };
    let leaking = cut(opencl("lose_buffer 50"));
    assert!(leaking.starts_with("LEAK  49 KiB of device memory") && leaking.contains("cut short"), "{leaking}");
    assert!(cut(opencl("balanced 50")).starts_with("INCONCLUSIVE  the recording is cut short"));
}

#[test]
fn the_size_follows_the_sites_and_not_the_length_of_the_run() {
    let size =
        |passes: u32| host(&format!("drip {passes}")).scratch.path().join("run.leakline").metadata().unwrap().len();
    assert!(size(100_000) < size(1000) * 2);
}
