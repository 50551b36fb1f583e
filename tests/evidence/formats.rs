use crate::made::*;
use crate::rig::*;
use leakline_recording::{Recording, Resource};
use pulldown_cmark::{Event, Options, Parser, Tag};
use serde_json::{Value, json};
use std::path::Path;
use std::process::Command;

#[track_caller]
fn output_of(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}; scripts/test installs it"));
    assert!(output.status.success(), "{command:?}: {}", text(&output.stderr));
    text(&output.stdout).split_whitespace().collect::<Vec<_>>().join(" ")
}

fn pprof(profile: &Path, flags: &[&str]) -> String {
    let mut go = Command::new("go");
    output_of(go.args(["tool", "pprof"]).args(flags).arg(profile).env("GOCACHE", folder().join("go")))
}

#[test]
fn pprof_reads_the_profile_and_finds_the_line() {
    let saved = Saved::from(opencl("lose_two_things 50"));
    let profile = saved.file("pprof", &[]);
    let top = pprof(&profile, &["-top", "-lines", "-unit=B", "-tagfocus=resource=cl_mem"]);
    assert!(top.contains("Type: leaked_space") && top.contains(" 2500000B "), "{top}");
    assert!(top.contains(&format!("opencl.c:{}", line_of("opencl.c", "lose_buffer"))), "{top}");
    assert!(pprof(&profile, &["-top", "-unit=B", "-sample_index=bytes_per_pass"]).contains("of 50640B total"));
    assert_eq!(saved.try_report(&["--format", "pprof"]).stdout, std::fs::read(profile).unwrap());
}

#[test]
fn the_profile_of_a_comparison_has_the_change_in_each_rate() {
    let leaking = |bytes| Made::new(50).with(Resource::Heap, "app:lose app:main", bytes).save();
    let (before, after) = (leaking(9000), leaking(2000));
    let profile = after.folder.path().join("diff.pb.gz");
    std::fs::write(&profile, before.diff(&after, &["--format", "pprof"]).stdout).unwrap();
    let top = pprof(&profile, &["-top", "-unit=B"]);
    assert!(top.contains("-7000B") && top.contains("lose"), "{top}");
}

#[test]
fn sarif_tools_reads_the_log_and_finds_the_retain() {
    let saved = Saved::from(opencl("retain_once_more 50"));
    let (log, table) = (saved.file("sarif", &[]), saved.folder.path().join("results.csv"));
    let tools = output_of(&mut Command::new(format!("{ROOT}/scripts/python-tools")));
    output_of(Command::new(format!("{tools}/sarif")).arg("csv").arg(&log).arg("-o").arg(&table));
    let table = std::fs::read_to_string(table).unwrap();
    let retain = own_frames(&saved.json(&[])["findings"][0]["retains"][0]["stack"])[0]["line"].clone();
    assert!(table.contains("leakline,error,leak,") && table.contains("opencl leaks 1 cl_mem (2 KiB)"), "{table}");
    assert!(table.trim_end().ends_with(&format!("/tests/programs/opencl.c,{retain}")), "{table}");
}

#[test]
fn sarif_has_no_result_only_when_the_run_is_clean() {
    let rules = |made: Made| -> Vec<Value> {
        let log: Value = serde_json::from_str(&made.save().report("sarif", &[])).unwrap();
        log["runs"][0]["results"].as_array().unwrap().iter().map(|result| result["ruleId"].clone()).collect()
    };
    assert_eq!([Made::new(50), Made::new(3)].map(rules), [vec![], vec![json!("inconclusive")]]);
}

#[test]
fn markdown_is_a_whole_bug_report_with_source_that_outlives_its_file() {
    build_host();
    build(
        "rm -rf gone; mkdir gone; cd gone; cp $SRC/plugin.c $SRC/common.h .
         cc $FLAGS -shared -fPIC plugin.c -o libtidy.so; cc $FLAGS -DLEAKY -shared -fPIC plugin.c -o libleaky.so",
    );
    let saved =
        Saved::from(run_with("../host load_plugins 50", |command| _ = command.current_dir(folder().join("gone"))));
    std::fs::remove_file(folder().join("gone/plugin.c")).unwrap();
    let (report, json) = (saved.report("markdown", &[]), saved.json(&[]));
    assert!(report.starts_with("## libleaky.so leaks 8.8 KiB of heap (2 blocks) each pass\n"), "{report}");
    for part in [
        &format!(">{:5} | static KEPT void *make_table", line_of("plugin.c", "table")),
        "| libtidy.so | library | no leak seen |",
        "leakline run -- ../host load_plugins 50",
        json["findings"][0]["stack"][0]["build_id"].as_str().unwrap(),
    ] {
        assert!(report.contains(part), "no `{part}` in {report}");
    }
}

#[test]
fn no_format_can_steer_a_terminal() {
    let (saved, clean) = (full_of_markup(), Made::new(50).save());
    let assert_plain = |report: &str| {
        let steers = |c: char| c.is_control() && c != '\n' || c == '\u{202e}';
        assert!(report.contains("onerror") && !report.contains(steers) && !report.contains("\n# d"), "{report}");
    };
    for format in FORMATS.into_iter().filter(|&format| format != "pprof") {
        assert_plain(&saved.report(format, &[]));
        assert_plain(&saved.report(format, &["--all"]));
        assert_plain(&text(&clean.diff(&saved, &["--format", format]).stdout));
    }
    assert_plain(&pprof(&saved.file("pprof", &[]), &["-raw"]));
    // With colour on, nothing filters the text.
    let coloured = leakline().arg("report").arg(&saved.path).arg("--all").env("CLICOLOR_FORCE", "1").output().unwrap();
    assert!(text(&coloured.stdout).contains("\x1b[1m") && !text(&coloured.stdout).contains("\x1b[2J"));
    assert_eq!(saved.json(&[])["command"][1], MARKUP);
    assert!(saved.report("sarif", &[]).contains(r"\\[a\\](b)|*c*{{0}}"));
}

#[test]
fn markup_stays_text_in_markdown() {
    let saved = full_of_markup();
    let compared = text(&Made::new(50).save().diff(&saved, &["--format", "markdown"]).stdout);
    for report in [saved.report("markdown", &["--all"]), compared] {
        let mut shown = String::new();
        for event in Parser::new_ext(&report, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH) {
            match event {
                Event::Text(text) => shown += &text,
                Event::Start(Tag::Link { .. } | Tag::Image { .. } | Tag::Emphasis) | Event::Code(_) => {
                    panic!("{event:?}")
                }
                Event::Html(_) | Event::InlineHtml(_) => panic!("{event:?}"),
                _ => {}
            }
        }
        assert_eq!(shown.matches("&amp;```[a]").count(), report.matches("amp;").count());
    }
}

#[test]
fn a_recording_with_nothing_in_it_has_every_format() {
    let mut made = Made::new(1);
    made.recording = Recording::default();
    let saved = made.save();
    for format in FORMATS {
        assert!(saved.report(format, &[]).contains("the agent never loaded"), "{format}");
        assert_eq!(saved.diff(&saved, &["--check", "--format", format]).status.code(), Some(24));
    }
}
