use crate::made::*;
use crate::rig::*;
use leakline_recording::{HeapMode, Resource};
use serde_json::Value;

const LOAD: &str = "libnet.so.1:parse libnet.so.1:load app:step app:main";

fn leaking(passes: u64, stack: &str, bytes: u64) -> Made {
    Made::new(passes).with(Resource::Heap, stack, bytes)
}

/// The status of `--check`, and each change with the reason for which a run was blind to it.
fn changes(before: &Saved, after: &Saved) -> (i32, String) {
    let output = before.diff(after, &["--check", "--format", "json"]);
    let json: Value = serde_json::from_slice(&output.stdout).unwrap();
    let words = json["changes"].as_array().unwrap().iter().flat_map(|one| [&one["change"], &one["blind"]]);
    (output.status.code().unwrap(), words.filter_map(Value::as_str).collect::<Vec<_>>().join(" "))
}

#[track_caller]
fn expect(before: Made, after: Made, status: i32, words: &str) {
    assert_eq!(changes(&before.save(), &after.save()), (status, words.into()));
}

#[test]
fn a_real_fix_is_seen_across_runs_of_different_length() {
    let [leak, longer, fixed, idle] =
        ["lose_buffer 30", "lose_buffer 120", "balanced 60", "balanced 0"].map(|words| Saved::from(opencl(words)));
    assert_eq!(changes(&leak, &longer), (0, "same".into()));
    assert_eq!(changes(&leak, &fixed), (0, "fixed".into()));
    assert_eq!(changes(&fixed, &leak), (23, "new".into()));
    assert_eq!(changes(&leak, &idle), (24, "unknown doubts".into()));
    assert!(fixed.diff(&leak, &[]).status.success());
    let said = text(&leak.diff(&fixed, &[]).stdout);
    assert!(said.starts_with("FIXED  1 leak fixed\n\nfixed: opencl leaked 1 cl_mem (49 KiB) each pass\n"), "{said}");
    assert_eq!(changes(&fixed, &opencl("release_twice 1").into()), (23, "new".into()));
}

#[test]
fn rates_are_compared_per_pass_with_room_for_noise() {
    expect(leaking(40, LOAD, 9000), leaking(90, LOAD, 9500), 0, "same");
    expect(leaking(90, LOAD, 9000), leaking(20, LOAD, 12_000), 23, "worse");
    expect(leaking(20, LOAD, 9000), leaking(90, LOAD, 4000), 0, "better");
    expect(Made::new(50), Made::new(50), 0, "");
    expect(Made::new(50), Made::new(3), 24, "");
}

#[test]
fn a_leak_is_known_again_in_another_version() {
    for changed in [
        "libnet2.so.7:parse libnet2.so.7:load app:step app:main",
        "libnet.so.1:parse_all libnet.so.1:load app:step app:main",
        "libnet.so.1:allocate libnet.so.1:parse libnet.so.1:load app:step app:main",
        "libnet.so.1: libnet.so.1: app:step app:main",
        "app:parse app:load app:step app:main",
    ] {
        expect(leaking(50, LOAD, 9000), leaking(50, changed, 9000), 0, "same");
    }
}

#[test]
fn another_leak_does_not_pass_for_the_old_one() {
    let other = "libnet.so.1:draw libnet.so.1:show app:step app:main";
    expect(leaking(50, LOAD, 9000), leaking(50, other, 3000), 23, "new fixed");
    expect(leaking(50, LOAD, 9000), leaking(50, "libgui.so:draw app:step app:main", 9000), 23, "new fixed");
    expect(leaking(50, LOAD, 9000), Made::new(50).with(Resource::Mmap, LOAD, 9000), 23, "new fixed");
}

#[test]
fn of_two_leaks_with_one_id_the_right_one_is_fixed() {
    let with_sizes = |sizes: &[u64]| {
        let mut made = Made::new(50);
        for &size in sizes {
            let frame = made.leak(Resource::ClMem, "app:upload app:main", size).stack[0];
            made.recording.frames[frame as usize].line = Some(size as u32);
        }
        made
    };
    expect(with_sizes(&[1000, 9000]), with_sizes(&[9000]), 0, "same fixed");
}

#[test]
fn a_leak_is_not_fixed_by_a_run_that_could_not_have_shown_it() {
    let mut unwatched = Made::new(50);
    unwatched.recording.run.heap = HeapMode::Off;
    expect(leaking(50, LOAD, 9000), unwatched, 24, "unknown host_unwatched");
    expect(Made::new(50).with(Resource::ClMem, LOAD, 9000), Made::new(50), 24, "unknown api_unused");

    let mut cut = leaking(50, "libgui.so:draw app:main", 100);
    cut.recording.cut_short = true;
    expect(leaking(50, LOAD, 9000), cut, 23, "new unknown doubts");

    let mut rare = Made::new(400);
    let stack = rare.stack(LOAD);
    rare.site(Resource::Heap, stack, 90_000, |passes| passes / 20);
    expect(rare, Made::new(15), 24, "unknown too_short");
}

#[test]
fn a_suppressed_leak_fails_no_check() {
    let (before, after) = (Made::new(50).save(), leaking(50, LOAD, 9000).save());
    let config = after.folder.path().join("leakline.toml");
    std::fs::write(&config, "[[suppress]]\nowner = \"libnet*\"\nreason = \"reported\"\n").unwrap();
    let output = before.diff(&after, &["--check", "--config", config.to_str().unwrap()]);
    assert!(output.status.success() && text(&output.stdout).contains("1 finding is suppressed"), "{output:?}");
}

#[test]
fn every_format_says_what_changed_and_a_missing_file_is_named() {
    let (before, after) = (leaking(50, LOAD, 9000).save(), leaking(50, LOAD, 27_000).save());
    for format in ["text", "markdown", "html", "sarif"] {
        let said = text(&before.diff(&after, &["--format", format]).stdout);
        assert!(said.contains("It was 8.8 KiB of heap (1 block) each pass, and is now 3 times as much."), "{said}");
    }
    std::fs::remove_file(&after.path).unwrap();
    let output = before.diff(&after, &[]);
    assert!(output.status.code() == Some(125) && text(&output.stderr).contains(after.path.to_str().unwrap()));
}
