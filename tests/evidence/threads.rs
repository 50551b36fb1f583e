//! Which thread's loop is the work. In a real run that can hang on how the threads happen to be scheduled.

use crate::made::{Made, PASS};
use leakline_recording::{Amount, Point, Resource, Site};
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
