//! SARIF as GitHub's code scanning takes it: it refuses a log in which a location has no file, and it opens an alert
//! for every result, whatever its `suppressions` or its `baselineState`.

use crate::made::*;
use leakline_recording::{HeldBy, HolderKind, Recording, Resource, Step, StepKind};
use serde_json::{Value, json};

fn results(log: &[u8]) -> Vec<Value> {
    serde_json::from_slice::<Value>(log).unwrap()["runs"][0]["results"].as_array().unwrap().clone()
}

/// Checks what code scanning requires of the only result, and returns its file and line.
#[track_caller]
fn place(made: Made) -> Value {
    let [result] = &results(made.save().report("sarif", &[]).as_bytes())[..] else { panic!("not one result") };
    assert!(result["partialFingerprints"]["leaklineId/v1"].is_string(), "{result}");
    for related in result["relatedLocations"].as_array().into_iter().flatten() {
        assert!(related["physicalLocation"]["artifactLocation"]["uri"].is_string(), "{result}");
    }
    let physical = &result["locations"][0]["physicalLocation"];
    json!([physical["artifactLocation"]["uri"], physical["region"]["startLine"]])
}

#[test]
fn every_result_has_a_file_and_a_line() {
    assert_eq!(place(Made::new(50).with(Resource::Heap, "app:lose app:main", 9000)), json!(["file:///src/lose.c", 7]));
    assert_eq!(place(Made::new(50).with(Resource::Heap, "libx.so: app:", 9000)), json!(["file:///opt/libx.so", 1]));
    assert_eq!(place(Made::new(3)), json!(["app", 1]));

    let mut without_a_stack = Made::new(50);
    without_a_stack.site(Resource::Heap, Vec::new(), 9000, |passes| passes);
    assert_eq!(place(without_a_stack), json!(["app", 1]));

    // Code that was compiled while the program ran is in no module.
    let mut generated = Made::new(50);
    let frame = generated.frame("app", "");
    generated.recording.frames[frame as usize].module = None;
    let path = vec![Step { kind: StepKind::Block, stack: vec![frame], ..Step::default() }];
    generated.site(Resource::Heap, vec![frame], 9000, |passes| passes).held_by =
        Some(HeldBy { kind: HolderKind::Global, path, ..HeldBy::default() });
    assert_eq!(place(generated), json!(["app", 1]));

    let mut empty = Made::new(1);
    empty.recording = Recording::default();
    assert_eq!(place(empty), json!([".", 1]));
}

#[test]
fn an_excused_finding_is_a_result_only_with_all() {
    let (clean, leaking) = (Made::new(50).save(), Made::new(50).with(Resource::Heap, "app:lose app:main", 9000).save());
    let config = leaking.folder.path().join("leakline.toml");
    for rule in ["[[suppress]]\nowner = 'app'\nreason = 'known'", "threshold.heap.bytes = '1M'"] {
        std::fs::write(&config, rule).unwrap();
        let flags = ["--format", "sarif", "--config", config.to_str().unwrap(), "--all"];
        let logs = |flags| [leaking.try_report(flags), clean.diff(&leaking, flags)].map(|log| results(&log.stdout));
        assert_eq!(logs(&flags[..4]).map(|results| results.len()), [0, 0]);
        assert!(logs(&flags).iter().all(|results| results[0]["suppressions"][0]["kind"] == "external"));
    }
}

#[test]
fn a_fixed_finding_is_a_result_only_with_all_and_one_that_may_remain_always_is() {
    let leaking = Made::new(50).with(Resource::Heap, "app:lose app:main", 9000).save();
    let states = |after: Made, flags: &[&str]| -> Vec<Value> {
        let log = leaking.diff(&after.save(), &[&["--format", "sarif"], flags].concat()).stdout;
        results(&log).iter().map(|result| json!([result["ruleId"], result["baselineState"]])).collect()
    };
    assert_eq!(states(Made::new(50), &[]), [] as [Value; 0]);
    assert_eq!(states(Made::new(50), &["--all"]), [json!(["leak", "absent"])]);
    assert_eq!(states(Made::new(3), &[]), [json!(["leak", "unchanged"]), json!(["inconclusive", null])]);
}
