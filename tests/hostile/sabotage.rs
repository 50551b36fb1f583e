//! When the watching breaks down, the program goes on, and the verdict says so.

use crate::compare::scene;

#[test]
fn a_panic_in_the_agent_ends_only_the_watching() {
    scene("sabotage.c", "panic 100", 0).inspect(|run| run.assert_inconclusive("the agent failed"));
}

#[test]
fn writing_over_the_header() {
    for byte in [0, 0x5a, 0xff] {
        scene("sabotage.c", &format!("over_the_header 200 {byte}"), 0).unwrap().assert_inconclusive("wrote over");
    }
}

#[test]
fn writing_over_the_rings() {
    for byte in [0, 0x5a, 0xff] {
        scene("sabotage.c", &format!("over_the_rings 200 {byte}"), 0);
    }
}
