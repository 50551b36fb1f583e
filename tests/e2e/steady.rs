//! A busy thread follows routes, numbers its stacks and takes some at a glance. Each block must still get its own stack.

use crate::rig::*;
use leakline_recording::{Recording, Resource, Site};

fn steady(words: &str) -> Run {
    build("cc $FLAGS $SRC/steady.c -o steady");
    run(words)
}

/// The most blocks that were alive at the sites under the line with this name.
fn kept_under(recording: &Recording, file: &str, name: &str) -> u64 {
    let is_the_line = |&id: &u32| {
        let frame = &recording.frames[id as usize];
        frame.file.as_ref().is_some_and(|path| path.ends_with(file)) && frame.line == Some(line_of(file, name) as u32)
    };
    let all = recording.processes.iter().flat_map(|process| &process.sites);
    let sites = all.filter(|site| site.stack.iter().any(is_the_line));
    sites.filter(|site| site.resource == Resource::Heap && site.peak.objects > 1).map(|site| site.peak.objects).sum()
}

#[test]
fn each_stack_has_exactly_its_own_hits() {
    for order in [0, 1] {
        let run = steady(&format!("./steady ways 400 {order}"));
        let recording = run.recording();
        for (way, taken) in (0..).zip(run.stdout.lines()) {
            let is_of_way = |site: &&Site| site.peak.bytes == 1000 + way && site.left().objects == 0;
            let hits: Vec<u64> = recording.processes[0].sites.iter().filter(is_of_way).map(Site::hits).collect();
            assert_eq!(hits, [taken.parse::<u64>().unwrap()], "way {way}, order {order}");
        }
        assert_eq!(run.stdout.lines().count(), 64);
    }
}

#[test]
fn callers_far_outside_the_frames_that_change_are_told_apart() {
    for (scene, name, blocks) in [("rare_caller", "rare", 300), ("twin_callers", "twin", 4000)] {
        assert_eq!(kept_under(&steady(&format!("./steady {scene} 4000")).recording(), "steady.c", name), blocks);
        let python = run(&format!("python3 {ROOT}/tests/programs/steady.py {name} 4000"));
        assert_eq!(kept_under(&python.recording(), "steady.py", name), blocks);
    }
}

#[test]
fn a_caller_that_changes_under_a_trusted_step_is_found_soon_and_with_an_exact_heap_at_once() {
    let kept = |flags: &str, more: u32| {
        kept_under(&steady(&format!("{flags}./steady late_caller 4000 {more}")).recording(), "steady.c", "late")
    };
    assert!([0, 29].iter().all(|more| (1800..=2000).contains(&kept("", *more))));
    assert_eq!(kept("--heap exact ", 0), 2000);
}
