use crate::made::*;
use leakline_recording::{HeldBy, HolderKind, Resource, Step, StepKind};
use serde_json::json;

/// Each step is its kind, its name, and for a block, the function that made it. A `*` after that makes it a list.
fn held(kind: HolderKind, steps: &[(StepKind, &str, &str)], agreeing: u32) -> Saved {
    let mut made = Made::new(50);
    let step = |&(kind, name, place): &(StepKind, &str, &str)| Step {
        kind,
        name: Some(name.to_owned()).filter(|name| !name.is_empty()),
        module: matches!(kind, StepKind::Global | StepKind::ThreadLocal).then(|| "liblink.so".into()),
        stack: if place.is_empty() { Vec::new() } else { made.stack(&format!("app:{}", place.trim_end_matches('*'))) },
        repeats: place.ends_with('*'),
    };
    let path = steps.iter().map(step).collect();
    made.leak(Resource::Heap, "app:lose app:main", 9000).held_by =
        Some(HeldBy { kind, path, sampled: 12, agreeing, ..HeldBy::default() });
    made.save()
}

#[test]
fn each_kind_of_holder_reads_the_same_in_every_format() {
    use {HolderKind as Kind, StepKind::*};
    let (a, b) = ((Block, "", "a"), (Block, "", "b"));
    for (saved, words) in [
        (held(Kind::Cycle, &[a, b], 12), "a cycle: block from a.c:7 ⇄ block from b.c:7"),
        (held(Kind::Cycle, &[(Block, "Self", "a")], 12), "a cycle: Self from a.c:7 ↺"),
        (
            held(Kind::Cycle, &[a, b, a], 12),
            "a cycle: block from a.c:7 → block from b.c:7 → block from a.c:7 → the first again",
        ),
        (
            held(Kind::Global, &[(Global, "shared", ""), (Block, "Node", "a*")], 7),
            "the global shared in liblink.so → a list of Node from a.c:7",
        ),
        (held(Kind::Stack, &[(Stack, "main", ""), a], 12), "the stack of main → block from a.c:7"),
        (
            held(Kind::Stack, &[(ThreadLocal, "cache", "")], 5),
            "the thread-local cache in liblink.so (for 5 of the 12 objects that were followed)",
        ),
        (held(Kind::Python, &[(Python, "viewer.undo_steps", "")], 12), "viewer.undo_steps"),
        (held(Kind::Nothing, &[], 12), "nothing: no pointer to it is left"),
        (held(Kind::Nothing, &[(Block, "", "a*")], 12), "nothing but lost blocks: a list of blocks from a.c:7"),
    ] {
        for (format, before, after) in [
            ("text", "held by  ", "\n"),
            ("markdown", "**Held by** ", "\n"),
            ("html", "Held by ", "\""),
            ("sarif", "Held by ", "."),
        ] {
            let report = saved.report(format, &[]);
            assert!(report.contains(&format!("{before}{words}{after}")), "no `{words}` in {report}");
        }
    }
}

#[test]
fn json_has_the_whole_path() {
    let saved = held(HolderKind::Global, &[(StepKind::Global, "shared", ""), (StepKind::Block, "Node", "grow*")], 9);
    let mut held_by = saved.json(&[])["findings"][0]["held_by"].take();
    assert_eq!(held_by["path"][1]["stack"].take()[0]["function"], "grow");
    let path = json!([
        { "kind": "global", "name": "shared", "module": "liblink.so", "repeats": false, "stack": [] },
        { "kind": "block", "name": "Node", "module": null, "repeats": true, "stack": null },
    ]);
    assert_eq!(held_by, json!({ "kind": "global", "path": path, "sampled": 12, "agreeing": 9 }));
    let unknown = Made::new(50).with(Resource::Heap, "app:lose app:main", 9000).save();
    assert!(unknown.json(&[])["findings"][0]["held_by"].is_null());
}
