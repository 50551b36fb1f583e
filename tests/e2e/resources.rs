//! What a recording says of descriptors, threads and mappings of files.

use crate::rig::*;
use leakline_recording::{Amount, Recording, Resource, Site};

fn build_resources() {
    build("cc $FLAGS -D_FORTIFY_SOURCE=2 -fexceptions -Wl,-z,now $SRC/resources.c -o resources");
}

fn record(flags: &str, words: &str) -> Recording {
    build_resources();
    let run = run(&format!("{flags} ./resources {words}"));
    assert_eq!(run.status, 0, "{words}");
    run.recording()
}

fn sites(recording: &Recording, resource: Resource) -> impl Iterator<Item = &Site> {
    recording.processes[0].sites.iter().filter(move |site| site.resource == resource)
}

/// How many objects a scene made, and how many of them are left.
fn count(words: &str, resource: Resource) -> (u64, u64) {
    let recording = record("", words);
    sites(&recording, resource).fold((0, 0), |(made, left), site| (made + site.hits(), left + site.left().objects))
}

#[test]
fn every_way_to_open_a_descriptor_is_counted_once_at_its_caller() {
    assert_eq!(count("open_in_every_way 10 0", Resource::Descriptor), (320, 320));
    assert_eq!(count("open_in_every_way 10 1", Resource::Descriptor), (320, 0));
    let recording = record("--heap sampled", "open_in_every_way 2 0");
    let is_scene = |&frame: &u32| recording.frames[frame as usize].function.as_deref() == Some("open_in_every_way");
    assert_eq!(sites(&recording, Resource::Descriptor).filter(|site| site.stack.iter().any(is_scene)).count(), 30);
}

#[test]
fn a_descriptor_that_is_closed_past_the_hooks_is_not_left() {
    for way in 0..3 {
        assert_eq!(count(&format!("close_in_other_ways 200 {way}"), Resource::Descriptor), (200, 0), "way {way}");
    }
    assert_eq!(count("close_in_other_ways 200 3", Resource::Descriptor), (200, 200), "those are closed only by exec");
    let recording = record("", "reuse_a_number_closed_unseen 200");
    assert_eq!(sites(&recording, Resource::Descriptor).map(|site| site.peak.objects).max(), Some(1));
}

#[test]
fn the_descriptors_of_a_vfork_child_are_not_its_parents() {
    assert_eq!(count("close_in_a_vfork_child 20", Resource::Descriptor), (20, 20));
}

#[test]
fn a_handler_on_a_small_signal_stack_may_open_files() {
    assert_eq!(count("open_on_a_small_signal_stack 3", Resource::Descriptor), (0, 0));
}

#[test]
fn a_thread_can_be_cancelled_inside_a_hook() {
    for in_join in 0..2 {
        assert_eq!(count(&format!("cancel_inside_a_hook 5 {in_join}"), Resource::Thread), (10, 5));
    }
}

#[test]
fn a_thread_counts_until_it_has_ended_and_is_joined_or_detached() {
    assert_eq!(count("end_threads_in_every_way 20", Resource::Thread), (180, 0));
    assert_eq!(count("keep_threads 20", Resource::Thread), (40, 40));
}

#[test]
fn mappings_of_files_and_segments_have_their_sizes_and_their_resident_bytes() {
    let recording = record("", "map_files 16 0");
    let holding = sites(&recording, Resource::FileMapping).filter(|site| site.left().objects > 0);
    let mut found: Vec<_> = holding.map(|site| (site.left(), site.resident.last().unwrap().1)).collect();
    found.sort_by_key(|&(_, resident)| resident);
    assert_eq!(found, [0, 2 << 20, 4 << 20].map(|resident| (Amount { objects: 16, bytes: 4 << 20 }, resident)));
    assert_eq!(count("map_files 16 1", Resource::FileMapping), (64, 0));
}

#[test]
fn leaked_shared_mappings_are_not_also_called_unexplained() {
    build_resources();
    let run = run("./resources keep_shared_pages 200");
    run.leak("file_mapping", 262_144.0, 1.0);
    assert!(!run.text.contains("no allocation explains"), "{}", run.text);
}

/// Runs a scene that makes a named segment in each of so many passes, and removes those that it leaves.
fn with_segments(scene: &str, passes: u32, number: u32) -> Run {
    build_resources();
    let run = run(&format!("./resources {scene} {passes} {number}"));
    let pid = run.recording().processes[0].pid;
    (0..passes).for_each(|pass| _ = std::fs::remove_file(format!("/dev/shm/leakline-test-{pid}-{pass}")));
    run
}

#[test]
fn named_shared_memory_that_children_leave_is_never_clean() {
    with_segments("name_segments_in_children", 150, 0).assert_inconclusive("shared memory grew");
    with_segments("name_segments_in_children", 150, 1).assert_clean(150);
}

#[test]
fn named_shared_memory_is_a_leak_until_it_is_unlinked() {
    let [left, unlinked] = [0, 30].map(|delay| with_segments("name_segments", 300, delay));
    assert_eq!(own_frames(&left.leak("file_mapping", 8192.0, 1.0)["stack"])[0]["function"], "name_segments");
    assert!(left.text.contains("never unlinked"), "{}", left.text);
    unlinked.assert_clean(300);
}

#[test]
fn none_of_them_is_recorded_without_the_heap() {
    for scene in ["open_in_every_way 3", "keep_threads 3", "map_files 3"] {
        assert_eq!(record("--heap off", scene).processes[0].sites, [], "{scene}");
    }
}

fn remap(words: &str) -> Run {
    build(
        r#"cc $FLAGS -DAS_LIBRARY -shared -fPIC $SRC/remap.c -o libremap.so
        cc $FLAGS $SRC/remap.c -o remap -L. -lremap -Wl,-rpath,'$ORIGIN'"#,
    );
    run(&format!("./remap {words}"))
}

#[test]
fn a_move_does_not_erase_the_mapping_that_takes_its_old_place() {
    assert_eq!(remap("moved 100").json["verdict"], "clean");
    assert_eq!(functions(&remap("moved 100 1").leak("mmap", 65_536.0, 1.0)["stack"])[1], "take_the_old_place");
}

#[test]
fn an_unmap_or_a_move_that_fails_changes_nothing() {
    remap("refused 100").assert_clean(100);
    remap("refused 100 1").leak("mmap", 65_536.0, 1.0);
}
