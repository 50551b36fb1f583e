//! What a recording says of the pointers to a site's objects, and of the bounds of their holders.

use crate::python::{is_free_threaded, supported};
use crate::rig::*;
use leakline_recording::Site;

const PASSES: u64 = 200;
/// A stack, and the spare room of a block, may still have a few old pointers.
const STALE: u64 = 8;

/// The site that held the most in the end, among those that kept an object in nearly every pass.
fn keeper(command: &str) -> Site {
    let sites = run(command).recording().processes.into_iter().flat_map(|process| process.sites);
    let kept = sites.filter(|site| site.hits() <= PASSES && site.peak.objects > PASSES - STALE);
    kept.max_by_key(|site| site.peak.bytes).unwrap()
}

fn unreferenced(scene: &str, ends_at_once: u8) -> Option<u64> {
    build("cc $FLAGS $SRC/pointers.c -o pointers");
    let amount = keeper(&format!("./pointers {scene} {PASSES} {ends_at_once}")).unreferenced?;
    assert_eq!(amount.bytes, amount.objects * 1000);
    Some(amount.objects)
}

#[test]
fn objects_to_which_nothing_points_are_counted() {
    for (scene, lost) in [("lose_every_other", PASSES / 2), ("free_only_the_table", PASSES), ("lose_a_list", 1)] {
        let counted = unreferenced(scene, 0).unwrap();
        assert!((lost.saturating_sub(STALE)..=lost).contains(&counted), "{scene}: {counted}");
    }
}

#[test]
fn a_pointer_counts_wherever_it_is_kept() {
    for scene in [
        "point_to_the_last_word",
        "tag_the_pointer",
        "keep_in_unseen_memory",
        "keep_after_numbers",
        "keep_in_the_kernel",
        "keep_in_a_block_from_before_a_fork",
    ] {
        assert_eq!(unreferenced(scene, 0), Some(0), "{scene}");
    }
}

#[test]
fn a_thread_that_goes_on_while_the_copy_is_made_causes_no_false_count() {
    for _ in 0..10 {
        assert_eq!(unreferenced("keep_in_a_moving_table", 0).unwrap_or(0), 0);
    }
}

#[test]
fn nothing_is_counted_without_a_frozen_copy() {
    assert_eq!(unreferenced("lose_every_other", 1), None);
}

fn in_python(python: &str, scene: &str) -> Site {
    keeper(&format!("{python} {ROOT}/tests/programs/pointers.py {scene} {PASSES}"))
}

#[test]
fn the_cycle_collectors_list_is_no_pointer() {
    for python in supported() {
        // A free-threaded build is slower to reuse what was freed, so more old pointers lie about.
        let stale = if is_free_threaded(&python) { PASSES / 4 } else { STALE };
        assert_eq!(in_python(&python, "kept_tuples").unreferenced.unwrap().objects, 0, "{python}");
        assert!(in_python(&python, "lost_tuples").unreferenced.unwrap().objects >= PASSES - stale, "{python}");
    }
}

#[test]
fn a_cache_or_a_deque_states_its_bound_in_every_version() {
    for python in supported() {
        for (scene, bound) in [
            ("bounded_cache", Some(5000)),
            ("bounded_deque", Some(7000)),
            ("subclass", Some(9000)),
            ("endless_cache", None),
            ("endless_deque", None),
            ("list_in_a_deque", None),
        ] {
            assert_eq!(in_python(&python, scene).held_by.unwrap().bound, bound, "{python} {scene}");
        }
    }
}
