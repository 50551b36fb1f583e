//! What a recording says of resident memory, and of the objects that outlast a site's last hit.

use crate::rig::*;
use leakline_recording::{Memory, Process, Resource, Site};

const MIB: u64 = 1 << 20;

/// The process, its memory as it began to exit, and its resident bytes by the kernel's count.
fn pages(words: &str) -> (Process, Memory, u64) {
    build("cc $FLAGS $SRC/pages.c -o pages");
    let run = run(&format!("./pages {words}"));
    let process = run.recording().processes.remove(0);
    let at_exit = process.timeline.iter().filter(|sample| Some(sample.time) == process.exit_began);
    let memory = at_exit.filter_map(|sample| sample.memory).next().expect("a look as it begins to exit");
    (process, memory, run.stdout.parse().unwrap())
}

fn site_of(process: &Process, bytes: u64) -> &Site {
    process.sites.iter().find(|site| site.peak.bytes == bytes).unwrap()
}

#[track_caller]
fn assert_mib(bytes: u64, expected: u64) {
    assert!(bytes.abs_diff(expected * MIB) <= 2 * MIB, "{} MiB is not {expected}", bytes / MIB);
}

#[test]
fn pages_that_are_touched_one_by_one_rise_at_their_site_and_not_at_its_neighbours() {
    for (is_block, resource) in [(0, Resource::Mmap), (1, Resource::Heap)] {
        let (process, memory, _) = pages(&format!("touch_among_neighbours 60 {is_block}"));
        let curve = |mib: u64| site_of(&process, mib * MIB).resident.iter().map(|point| point.1).collect::<Vec<_>>();
        let rising = curve(200);
        assert_eq!(site_of(&process, 200 * MIB).resource, resource);
        assert!(rising.len() >= 3 && rising[0] < 50 * MIB, "{rising:?}");
        assert_mib(*rising.last().unwrap(), 60);
        assert_mib(*curve(8).last().unwrap(), 8);
        curve(300).into_iter().for_each(|untouched| assert_mib(untouched, 0));
        assert_mib(memory.heap, 60 * is_block);
        assert_mib(memory.mappings, 68 - 60 * is_block);

        let looks = process.timeline.iter().rev().filter(|sample| sample.memory.is_some());
        let points = site_of(&process, 200 * MIB).resident.iter().rev();
        assert!(looks.zip(points).all(|(look, point)| look.time == point.0));
    }
}

#[test]
fn a_block_that_the_kernel_lists_in_two_parts_is_live_heap() {
    let (process, memory, resident) = pages("advise_huge_pages 10");
    assert_mib(memory.total(), resident / MIB);
    assert_mib(memory.heap, 80);
    assert_mib(memory.unexplained, 0);
    assert_mib(site_of(&process, 80 * MIB).resident.last().unwrap().1, 80);
}

#[test]
fn the_parts_of_a_growing_heap_add_up_to_the_kernels_count_at_every_look() {
    let (process, memory, resident) = pages("pin_holes 1000");
    assert_mib(memory.total(), resident / MIB);
    assert!(memory.allocator > resident * 3 / 4, "{memory:?}");
    for (parts, books) in process.timeline.iter().filter_map(|sample| sample.memory.zip(sample.books)) {
        assert!(parts.total() == books.resident + parts.leakline && parts.total() <= resident + MIB, "{parts:?}");
    }
}

#[test]
fn what_is_left_after_the_last_hit_has_its_ages() {
    let (process, ..) = pages("free_the_older_half 64");
    let ages = site_of(&process, 64 * 777).ages.clone().unwrap();
    assert_eq!(ages.survivors.len(), 16);
    assert_eq!(ages.left.unwrap(), ages.survivors[8..]);
    let mut untouched = process.sites.iter().filter(|site| site.left() == site.peak);
    assert!(untouched.all(|site| site.ages.as_ref().unwrap().left.is_none()));
}

#[test]
fn work_that_went_by_while_leakline_was_stopped_is_never_clean() {
    build("cc $FLAGS $SRC/pages.c -o pages");
    let script = "kill -STOP $PPID; (until grep -q zombie /proc/$$/status; do sleep .1; done; kill -CONT $PPID) &
        exec pages grow_past_the_hooks 100";
    let report = text(&shell(&format!("leakline run bash -c '{script}'")).stderr);
    assert!(report.contains("INCONCLUSIVE") && report.contains("leakline was held up for"), "{report}");
}
