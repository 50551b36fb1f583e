//! Verdicts that in a real run can hang on how the threads happen to be scheduled.

use crate::made::{Made, PASS};
use crate::rig::assert_near;
use leakline_recording::{Ages, Amount, Point, Resource, Site};
use serde_json::{Value, json};

const TICKS: u64 = 14;
const TICK: u64 = 300 * PASS;

/// The report, if the whole loop runs between two late ticks of a library's thread, such as MPI's progress thread.
/// That thread gives back all that it holds `bursts` times.
fn beside_a_librarys_thread(mut made: Made, bursts: u64) -> Value {
    let stack = made.stack("libprogress.so:poll libprogress.so:run");
    let process = &mut made.recording.processes[0];
    process.sites.iter_mut().flat_map(|site| &mut site.points).for_each(|point| point.time += (TICKS - 3) * TICK);
    let (live, none) = (Amount { objects: 1, bytes: 100 }, Amount::default());
    let ticks = (0..TICKS).map(|tick| Point { time: 1 + tick * TICK, hits: tick + 1, live, low: none });
    let end = Point { time: TICKS * TICK, hits: TICKS, live: none, low: none };
    let points = ticks.chain([end]).collect();
    process.sites.push(Site { points, peak: live, bursts, ..Site::new(Resource::Heap, stack) });
    process.events = end.time + 1;
    made.save().json(&[])
}

#[test]
fn a_librarys_thread_does_not_hide_the_users_shorter_loop() {
    for bursts in [1, 9, TICKS] {
        let healthy = beside_a_librarys_thread(Made::new(200), bursts);
        assert_eq!(json!([healthy["verdict"], healthy["passes"]]), json!(["clean", 200]), "{bursts} bursts");

        let leaking = beside_a_librarys_thread(Made::new(200).with(Resource::Heap, "app:keep app:main", 9000), bursts);
        let rate = &leaking["findings"][0]["bytes_per_pass"];
        assert_eq!(json!([leaking["verdict"], rate]), json!(["leak", 9000]), "{bursts} bursts");
    }
}

/// The report on a producer that makes a block for each of 2,000 passes, in bursts, far ahead of the loop that consumes
/// them. Its queue is never short until it has finished. `lost` has what is never freed of each tenth of its blocks.
fn ahead_of_its_consumer(lost: [u64; 10]) -> Value {
    const BURSTS_AT: [u64; 10] = [0, 20, 30, 400, 420, 800, 810, 1100, 1150, 1500];
    let mut made = Made::new(2000);
    let stack = made.stack("app:produce app:main");
    let blocks = |objects| Amount { objects, bytes: objects * 4000 };
    let point =
        |pass: u64, hits, live, low| Point { time: pass * PASS + 1, hits, live: blocks(live), low: blocks(low) };
    let bursts = (1..).zip(BURSTS_AT).map(|(burst, pass)| match burst {
        1 => point(pass, 200, 200, 0),
        _ => point(pass, burst * 200, 600, 200),
    });
    let left: u64 = lost.iter().sum();
    let points = bursts.chain([point(1990, 2000, left, left)]).collect();
    let cohorts: Vec<_> = (0..).zip(lost).filter(|&(_, lost)| lost > 0).map(|(n, lost)| (n, blocks(lost))).collect();
    let ages = Some(Ages { cohort_hits: 200, survivors: vec![(9, blocks(200))], left: Some(cohorts) });
    let producer = Site { points, ages, peak: blocks(600), bursts: 10, ..Site::new(Resource::Heap, stack) };
    made.recording.processes[0].sites.push(producer);
    made.save().json(&[])
}

#[test]
fn a_deep_queue_does_not_hide_what_is_dropped_from_it() {
    let leaking = ahead_of_its_consumer([2; 10]);
    assert_eq!(leaking["verdict"], "leak");
    assert_near(&leaking["findings"][0]["bytes_per_pass"], 40.0, 0.01);
    // These are as the entries of a cache that replaces them at random.
    assert_eq!(ahead_of_its_consumer([1, 1, 1, 2, 3, 4, 6, 9, 14, 20])["verdict"], "clean");
}
