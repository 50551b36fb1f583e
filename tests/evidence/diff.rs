use crate::made::*;
use crate::rig::*;
use leakline_analysis::diff::{self, Blindness, Change, Side};
use leakline_recording::{Books, HeapMode, Resource, Sample};
use leakline_verdict::judge;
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

/// A run whose pass is counted in `counted`, and in each of which the batch's code runs `batches` times.
fn training(passes: u64, counted: &str, batches: u64, bytes_per_batch: u64) -> Made {
    let mut made = Made::new(passes);
    made.recording.processes[0].sites[0].stack = made.stack(&format!("app:{counted} app:main"));
    for (name, bytes, leaks) in [("forward", 64, 0), ("backward", 64, 0), ("remember", bytes_per_batch, 1)] {
        let stack = made.stack(&format!("libnet.so:{name} app:batch app:main"));
        let site = made.site(Resource::Heap, stack, bytes * batches, |passes| passes * leaks);
        site.points.iter_mut().for_each(|point| point.hits *= batches);
    }
    made
}

#[test]
fn runs_that_counted_different_lines_are_compared_for_the_same_work() {
    let [batches, epochs] = [training(300, "batch", 1, 9000), training(20, "epoch", 50, 9000)].map(|made| made.save());
    assert_eq!([&batches, &epochs].map(|saved| saved.json(&[])["passes"].clone()), [300, 20]);
    assert_eq!(changes(&batches, &epochs), (0, "same".into()));
    assert_eq!(changes(&epochs, &batches), (0, "same".into()));
    let said = text(&batches.diff(&epochs, &[]).stdout);
    assert!(said.contains("A pass of the second run is 50 passes of the first"), "{said}");
    assert_eq!(changes(&batches, &training(20, "epoch", 50, 27_000).save()), (23, "worse".into()));
    assert_eq!(changes(&training(20, "epoch", 50, 3000).save(), &batches), (23, "worse".into()));
    // Where the same line is counted, more work in a pass is a change in the program.
    assert_eq!(changes(&training(20, "epoch", 10, 9000).save(), &epochs), (23, "worse".into()));
}

#[test]
fn a_small_leak_that_a_large_fix_uncovers_is_better() {
    let other = "app:log app:main";
    expect(leaking(50, LOAD, 2 << 20), leaking(50, other, 480), 0, "new fixed");
    expect(leaking(50, LOAD, 2 << 20), leaking(2500, other, 480), 0, "new fixed");
    expect(leaking(50, LOAD, 2 << 20), leaking(50, other, 9000), 23, "new fixed");
    expect(leaking(50, LOAD, 2000), leaking(50, other, 480), 23, "new fixed");
    let said = text(&leaking(50, LOAD, 2 << 20).save().diff(&leaking(50, other, 480).save(), &[]).stdout);
    assert!(said.starts_with("BETTER  1 leak new but minor and 1 fixed\n"), "{said}");
}

#[test]
fn a_leak_is_not_fixed_while_its_code_or_its_process_grows_as_much() {
    let before = leaking(100, LOAD, 1 << 20).recording;
    // Whatever the second run shows, its verdict has missed it.
    let fate = |after: Made| {
        let (old, mut new) = (judge(&before), judge(&after.recording));
        new.findings.clear();
        new.doubts.clear();
        new.settle();
        let sides = [(&before, &old), (&after.recording, &new)];
        let [first, second] = sides.map(|(recording, judgement)| Side { recording, judgement });
        let entry = diff::diff(first, second).entries[0];
        (entry.change, entry.blindness)
    };
    assert_eq!(fate(leaking(100, LOAD, 1 << 20)), (Change::Unknown, Some(Blindness::StillGrows)));
    let mut bounded = Made::new(100);
    let stack = bounded.stack(LOAD);
    bounded.site(Resource::Heap, stack, 1 << 20, |passes| passes.min(20));
    assert_eq!(fate(bounded), (Change::Fixed, None));

    let with_resident = |mib_at: fn(u64) -> u64| {
        let mut made = Made::new(100);
        let process = &mut made.recording.processes[0];
        let books = |pass| Some(Books { resident: mib_at(pass) << 20, ..Books::default() });
        let sample = |pass| Sample { time: pass * process.events / 102, books: books(pass), ..Sample::default() };
        process.timeline = (0..=102).map(sample).collect();
        made
    };
    assert_eq!(fate(with_resident(|pass| pass)), (Change::Unknown, Some(Blindness::MemoryGrows)));
    assert_eq!(fate(with_resident(|pass| 100 + pass % 10 * 8)), (Change::Fixed, None));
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
