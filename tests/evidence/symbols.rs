use crate::made::*;
use crate::rig::*;
use serde_json::Value;

/// Each function with its line, and whether it was inlined.
fn places(json: &Value) -> Vec<(Value, Value, Value)> {
    let frames = own_frames(&json["findings"][0]["stack"]);
    frames.iter().map(|frame| (frame["function"].clone(), frame["line"].clone(), frame["inlined"].clone())).collect()
}

#[test]
fn a_stripped_program_is_resolved_later_as_if_it_had_never_been_stripped() {
    build(
        "rm -rf vendor; mkdir vendor; cd vendor; mkdir -p tree/.build-id/fe loose/deep whole other
         cc $FLAGS -Wl,--build-id=0xfeedc0de $SRC/opencl.c -o whole/full -lOpenCL
         cc $FLAGS -Wl,--build-id=0xfeedc0df $SRC/opencl.c -o other/shipped -lOpenCL
         strip whole/full -o shipped; cp shipped whole/a-stripped-copy
         objcopy --only-keep-debug --compress-debug-sections whole/full loose/deep/any-name
         ln -s ../../../loose/deep/any-name tree/.build-id/fe/edc0de.debug
         head -c 300 whole/full >loose/cut; echo text >loose/notes; mkfifo loose/pipe; ln -s .. loose/deep/round",
    );
    let (saved, expected) =
        (Saved::from(run("vendor/shipped lose_buffer 30")), run("vendor/whole/full lose_buffer 30"));
    assert!(places(&saved.json(&[]))[0].1.is_null() && places(&expected.json)[0].2 == true);
    for symbols in ["vendor/tree", "vendor/loose", "vendor/whole"] {
        assert_eq!(places(&saved.json(&["--symbols", symbols])), places(&expected.json), "{symbols}");
    }
    assert!(
        saved.report("markdown", &["--symbols", "vendor/other", "--symbols", "vendor/tree"]).contains("line: buffer")
    );

    let other = saved.try_report(&["--symbols", "vendor/other"]);
    assert!(text(&other.stderr).contains("no file under vendor/other has the build id"));
    assert!(text(&other.stdout).contains("its build id is feedc0de"));
    let missing = saved.try_report(&["--symbols", "vendor/missing"]);
    assert!(missing.status.code() == Some(125) && text(&missing.stderr).contains("vendor/missing: No such file"));
}

#[test]
fn a_file_that_a_recording_names_is_never_read() {
    let mut made = Made::new(50);
    let frame = made.leak(leakline_recording::Resource::Heap, "app:lose app:main", 9000).stack[0];
    made.recording.frames[frame as usize].file = Some(format!("{ROOT}/tests/programs/plugin.c"));
    let saved = made.save();
    let report = saved.report("markdown", &["--symbols", saved.folder.path().to_str().unwrap()]);
    assert!(report.contains("plugin.c:7") && !report.contains("plugin_pass"), "{report}");
}
