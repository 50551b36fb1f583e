//! Threads that do not keep step: growth is judged by the clock of those that make it.

use crate::rig::*;

fn crews(words: &str) -> Run {
    build("cc $FLAGS $SRC/crews.c -o crews");
    run(&format!("./crews {words}"))
}

#[test]
fn threads_that_leak_and_finish_first_have_reached_no_bound() {
    for (leaking, threads) in [(0b0010, 1.0), (0b0100, 1.0), (0b0110, 2.0), (0b1010, 2.0)] {
        crews(&format!("same_code 5000 {leaking}")).leak("heap", 1200.0 * threads / 4.0, 3.0 * threads / 4.0);
    }
    crews("same_code 5000 0").assert_clean(20_000);
}

#[test]
fn a_thread_that_only_fills_is_weighed_by_the_work_that_follows_it() {
    crews("loader 5000 3").assert_clean(15_000);
    crews("loader 5000 13").assert_inconclusive("either loading or a leak");
    crews("loader 5000 20").leak("heap", 400.0, 1.0 / 3.0);
}

#[test]
fn a_thread_with_a_task_of_its_own_is_warm_up_only_before_far_more_work() {
    assert_eq!(crews("warmer 5000 1").json["verdict"], "clean");
    crews("warmer 5000 4").assert_inconclusive("either loading or a leak");
    assert_eq!(crews("warmer 5000 14").only("leak")["objects"], 3500);
}

#[test]
fn threads_that_work_hardest_while_a_cache_fills_are_no_clock_for_it() {
    crews("costly_misses 5000 5000").assert_clean(20_000);
}
