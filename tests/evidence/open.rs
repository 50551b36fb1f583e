use crate::rig::*;

/// Runs a script beside a recording, with a browser that only says what it was given.
fn with_browser(script: &str) -> (String, String) {
    let output = shell(&format!(
        r#"cp $ROOT/tests/fixtures/format-1.leakline 'my run'; mkdir tmp; export TMPDIR=$PWD/tmp BROWSER=missing:$PWD/look
        printf '#!/bin/sh\ngrep -c "<h1>" "$1" >>seen\n' >look; chmod +x look
        seen() {{ for _ in $(seq 600); do [ "$(cat seen 2>/dev/null | wc -l)" = $1 ] && break; sleep 0.1; done; cat seen; }}
        {script}"#
    ));
    (text(&output.stdout), text(&output.stderr))
}

#[test]
fn the_page_is_kept_beside_the_recording_and_shown() {
    let (seen, said) = with_browser(
        "leakline report 'my run' --open; leakline report 'my run' --open; leakline diff 'my run' 'my run' --open
         leakline report 'my run' --open -o mine.html; seen 4",
    );
    assert_eq!(seen, "1\n1\n1\n1\n");
    assert_eq!(said, "Wrote my run.html.\nWrote my run.html.\nWrote my run.diff.html.\nWrote mine.html.\n");
}

#[test]
fn another_file_of_that_name_is_left_alone() {
    let (seen, said) =
        with_browser("echo mine >'my run.html'; leakline report 'my run' --open; seen 1; cat 'my run.html'");
    assert!(seen == "1\nmine\n" && said.contains("/tmp/leakline-"), "{seen}{said}");
}

#[test]
fn without_a_browser_the_page_is_still_written() {
    let (status, said) = with_browser("BROWSER= PATH=/none $(command -v leakline) report 'my run' --open; echo $?");
    assert!(status == "0\n" && said.starts_with("Wrote my run.html. No browser could be started"), "{said}");
}

#[test]
fn options_that_do_not_go_together_are_refused() {
    let (status, said) = with_browser("leakline report 'my run' --open --format json; echo $?");
    assert!(status == "125\n" && said.contains("leave out --format"), "{said}");
    let (shown, _) = with_browser(r#"script -qec "leakline report 'my run' --format pprof" /dev/null; echo $?"#);
    assert!(shown.contains("name a file for it with -o") && shown.ends_with("125\n"), "{shown}");
}
