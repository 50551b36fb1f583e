//! What the first screen says.

use crate::made::*;
use leakline_recording::{Exit, Resource};
use leakline_verdict::{Book, Doubt, Undecided};

const MIB: u64 = 1 << 20;

#[track_caller]
fn assert_says(said: &str, parts: &[&str]) {
    assert!(parts.iter().all(|part| said.contains(part)), "not all of {parts:?} in\n{said}");
}

#[test]
fn the_line_that_was_counted_as_a_pass_is_named() {
    let clean = Made::new(400).save();
    assert!(clean.report("text", &[]).starts_with("CLEAN  no leak in 400 passes of the loop at work.c:7\n"));
    let counted = &clean.json(&[])["loop"];
    assert!(counted["passes"] == 400 && counted["stack"][0]["function"] == "work", "{counted}");
    assert!(Made::new(3).save().json(&[])["loop"].is_null());

    let leaking = Made::new(400).with(Resource::Heap, "app:work app:main", 9000).save();
    for format in ["text", "markdown", "html"] {
        assert_says(&leaking.report(format, &[]), &["400 passes of the loop at main.c:7"]);
    }
}

#[test]
fn a_part_that_kept_much_and_stopped_has_its_line_whatever_the_verdict() {
    for mut made in [Made::new(400), Made::new(400).with(Resource::Heap, "app:log app:main", 9000)] {
        let stack = made.stack("app:fill app:main");
        made.site(Resource::Heap, stack, 10 * MIB, |passes| passes.min(30));
        let saved = made.save();
        for format in ["text", "markdown", "html"] {
            assert_says(&saved.report(format, &[]), &["Not leaks: 3", " MiB ", " at fill.c:7"]);
        }
    }
}

#[test]
fn descriptors_threads_and_mapped_files_are_called_what_they_are() {
    let made = Made::new(50)
        .with(Resource::FileMapping, "app:map app:main", 8192)
        .with(Resource::Descriptor, "app:connect app:main", 0)
        .with(Resource::Thread, "app:spawn app:main", 0);
    let saved = made.save();
    assert_says(&saved.report("text", &[]), &["LEAK  1 file descriptor, 1 thread and 8 KiB of host memory each pass"]);
    for format in ["text", "markdown", "html", "sarif"] {
        let parts = ["leaks 8 KiB of mapped files", "leaks 1 file descriptor each", "ulimit -n", "neither joined nor"];
        assert_says(&saved.report(format, &[]), &parts);
    }
}

#[test]
fn resident_pages_are_not_counted_in_mappings() {
    let made = Made::new(50).with(Resource::Mmap, "app:touch app:main", MIB);
    let said = made.text_with(|judgement| judgement.findings[0].resident = true);
    assert_says(&said, &["app leaks 1 MiB of resident mapped memory each pass", "pages that were touched"]);
}

#[test]
fn a_total_never_contradicts_its_rate() {
    let made = Made::new(100).with(Resource::Heap, "app:log app:main", 2048);
    let with_total = |bytes| made.text_with(|judgement| judgement.findings[0].gained = bytes);
    assert!(!with_total(512).contains("so far"));
    assert_says(&with_total(20 << 10), &["20 KiB so far", "the total is about 10 passes' worth"]);
    assert_says(&with_total(5 * MIB), &["5 MiB so far", "came at another time"]);
    let fitting = with_total(200 << 10);
    assert!(fitting.contains("200 KiB so far") && !fitting.contains("total"), "{fitting}");
}

#[test]
fn a_program_that_failed_is_not_called_clean() {
    let said =
        Made::new(400).text_with(|judgement| judgement.doubts.push(Doubt::ProgramFailed { exit: Exit::Signal(11) }));
    let expected = "INCONCLUSIVE  the program was ended by SIGSEGV, so the run may not be typical\n";
    assert!(said.starts_with(expected), "{said}");
    assert_says(&said, &["up to then, no leak in 400 passes of the loop at work.c:7"]);
}

#[test]
fn a_doubt_names_its_cause_and_takes_away_a_forecast_that_is_too_kind() {
    let made = Made::new(100).with(Resource::Heap, "app:log app:main", 2048);
    let with = |doubt| made.text_with(|judgement| judgement.doubts.push(doubt));
    let grows = |book| with(Doubt::BookGrows { book, bytes: 100 * MIB, bytes_per_pass: Some(MIB as f64) });
    assert_says(&grows(Book::Allocator), &["100 MiB (about 1 MiB a pass)", "fragmentation"]);
    assert!(!grows(Book::Allocator).contains("is lost after"));
    let undecided = Doubt::Undecided { why: Undecided::TooFewSteps, resource: Resource::Thread, owner: "app".into() };
    assert_says(&with(undecided), &["the set of threads of app grew steadily", "is lost after"]);
}
