//! How much of a driver's growth the program's own leaks explain.

use crate::made::Made;
use leakline_recording::{FrameKind, Resource, Stack};
use serde_json::{Value, json};

/// A stack through a call of a device API, which is the frame at `depth`.
fn through_call(made: &mut Made, words: &str, depth: usize) -> Stack {
    let stack = made.stack(words);
    made.recording.frames[stack[depth] as usize].kind = FrameKind::Api;
    stack
}

/// The leaks of a program that loses an event in each pass, while its driver keeps so many bytes.
fn leaks(drivers_bytes: u64) -> Vec<Value> {
    let mut made = Made::new(200);
    let event = through_call(&mut made, "libOpenCL.so:clCreateUserEvent app:main", 0);
    made.site(Resource::ClEvent, event, 0, |passes| passes);
    let inside = through_call(&mut made, "libvendor.so:grow libOpenCL.so:clFinish app:main", 1);
    made.site(Resource::Heap, inside, drivers_bytes, |passes| passes);
    let report = made.save().json(&[]);
    let leaks = report["findings"].as_array().unwrap().iter().filter(|finding| finding["class"] == "leak");
    leaks.map(|leak| json!([leak["resource"], leak["owner"]["role"]])).collect()
}

#[test]
fn a_lost_event_explains_an_events_record_and_not_megabytes() {
    assert_eq!(leaks(800), [json!(["cl_event", "program"])]);
    assert_eq!(leaks(2 << 20), [json!(["heap", "driver"]), json!(["cl_event", "program"])]);
}
