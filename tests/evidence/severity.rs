//! A minor leak is a leak, and nothing else about it alarms.

use crate::made::*;
use crate::rig::*;
use leakline_recording::Resource;
use serde_json::{Value, json};

fn losses() -> Made {
    Made::new(400).with(Resource::Heap, "app:log app:main", 32)
}

#[test]
fn only_a_little_host_memory_is_minor() {
    let severity = |passes, resource, bytes| {
        Made::new(passes).with(resource, "app:log app:main", bytes).save().json(&[])["severity"].clone()
    };
    assert_eq!(severity(400, Resource::Heap, 1000), "minor");
    assert_eq!(severity(400, Resource::Heap, 1100), "serious");
    assert_eq!(severity(1200, Resource::Heap, 1000), "serious");
    assert_eq!(severity(400, Resource::ClMem, 4), "serious");
    assert_eq!(severity(400, Resource::Descriptor, 0), "serious");
    assert_eq!(Made::new(400).save().json(&[])["severity"], Value::Null);
}

#[test]
fn no_format_alarms_for_a_minor_leak() {
    let saved = losses().save();
    let json = saved.json(&[]);
    assert_eq!(json!([json["verdict"], json["findings"][0]["severity"]]), json!(["leak", "minor"]));
    for format in ["text", "markdown", "html"] {
        let said = saved.report(format, &[]);
        assert!(said.contains("MINOR") && said.contains("app keeps 32 B of heap (1 block) each pass"), "{said}");
        for alarm in ["LEAK", "app leaks", "is lost after", "badge bad", "finding c1", "class=\"bad\""] {
            assert!(!said.contains(alarm), "{alarm} in {said}");
        }
    }
    let sarif: Value = serde_json::from_str(&saved.report("sarif", &[])).unwrap();
    assert_eq!(sarif["runs"][0]["results"][0]["level"], "note");
    let top = text(&leakline().arg("top").arg(&saved.path).output().unwrap().stdout);
    assert!(top.contains("MINOR") && !top.contains("LEAK"), "{top}");
}

#[test]
fn beside_a_serious_leak_the_minor_ones_share_a_line() {
    let made = losses().with(Resource::Heap, "app:trace app:main", 20).with(Resource::ClEvent, "app:wait app:main", 0);
    let saved = made.save();
    let said = saved.report("text", &[]);
    assert!(said.starts_with("LEAK  1 cl_event each pass\n") && !said.contains("\n2. "), "{said}");
    assert!(said.contains("Minor: app keeps 32 B each pass at log.c:7, and 1 other leak takes 20 B."), "{said}");
    assert!(saved.report("text", &["--all"]).contains("\n3. app keeps 20 B"));
}

#[test]
fn a_minor_leak_does_not_hide_a_doubt() {
    let mut made = losses();
    made.recording.cut_short = true;
    let saved = made.save();
    let said = saved.report("text", &[]);
    assert!(said.starts_with("INCONCLUSIVE  the recording is cut short") && said.contains("Minor: app"), "{said}");
    assert!(saved.report("sarif", &[]).contains("Inconclusive: the recording is cut short"));
    assert_eq!(losses().save().diff(&saved, &["--check=serious"]).status.code(), Some(24));
}

#[test]
fn a_new_minor_leak_fails_only_the_plain_check_of_a_diff() {
    let (clean, minor) = (Made::new(400).save(), losses().save());
    let serious = losses().with(Resource::Heap, "app:load app:main", 9000).save();
    let status = |after: &Saved, flag| clean.diff(after, &[flag]).status.code().unwrap();
    assert_eq!([status(&minor, "--check"), status(&minor, "--check=serious")], [23, 0]);
    assert_eq!(status(&serious, "--check=serious"), 23);
    assert!(text(&clean.diff(&minor, &[]).stdout).starts_with("MINOR  1 leak new but minor\n"));
}

#[test]
fn run_lets_a_minor_leak_pass_only_when_asked_and_never_warns_of_it() {
    build_endless();
    let status = |words: &str| shell(&format!("leakline run --for 1s {words}")).status.code().unwrap();
    assert_eq!(status("--check endless 100 1000"), 23);
    assert_eq!(status("--check=serious endless 5000 1000"), 23);
    assert_eq!(status("--check=some endless 100 1000"), 125);
    // A serious leak would be announced in this time.
    let output = shell("leakline run --for 7s --check=serious endless 100 10000");
    let said = text(&output.stderr);
    assert!(output.status.success() && said.contains("MINOR") && !said.contains("leakline: so far"), "{said}");
}
