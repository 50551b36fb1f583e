//! The files that `-o` names: their formats, and what becomes of them when a write fails or two runs meet.

use crate::command::assert_refused;
use crate::rig::*;

#[track_caller]
fn prints(script: &str, expected: &str) -> String {
    let output = shell(&format!("cp $ROOT/tests/fixtures/format-1.leakline old; {script}"));
    let said = text(&output.stderr);
    assert_eq!(text(&output.stdout), expected, "{script}\n{said}");
    said
}

#[test]
fn a_recording_that_cannot_be_written_does_not_hide_that_the_program_failed() {
    let script = "for end in 'exit 3' 'kill $$' 'exit 0'; do leakline run -o /dev/full sh -c \"$end\"; echo $?; done";
    let said = prints(script, "3\n143\n125\n");
    assert_eq!(said.matches("could not write the recording /dev/full: No space left").count(), 3, "{said}");
}

#[test]
fn a_reports_format_follows_its_extension_unless_one_is_given() {
    let formats = [
        ("html", "r.html R.HTM"),
        ("json", "r.json r.html.Json"),
        ("markdown", "r.md r.MARKDOWN"),
        ("sarif", "r.sarif r.SARIF.json"),
        ("pprof", "r.pprof r.pb.gz"),
        ("text", "r.txt r.gz html"),
    ];
    for command in ["leakline report old", "leakline diff old old"] {
        for (format, names) in formats {
            let each = format!("{command} -o $name; {command} --format {format} | cmp - $name && echo same");
            prints(&format!("for name in {names}; do {each}; done"), &"same\n".repeat(names.split(' ').count()));
        }
        prints(&format!("{command} --format text -o r.html; {command} | cmp - r.html && echo same"), "same\n");
    }
}

#[test]
fn a_report_that_cannot_be_written_leaves_the_earlier_one() {
    for (flags, page) in [("-o r.html --format html", "r.html"), ("--open", "old.html")] {
        let report = format!("BROWSER=true TMPDIR=$PWD leakline report old {flags}");
        let limited = format!("(trap '' XFSZ; ulimit -f 1; {report}); echo $?");
        let mut names = ["copy", "old", page];
        names.sort();
        let script = format!("{report}; cp {page} copy; {limited}; cmp copy {page} && ls -A");
        let said = prints(&script, &format!("125\n{}\n", names.join("\n")));
        assert!(said.contains("File too large"), "{said}");
    }
}

#[test]
fn a_report_keeps_the_rights_and_the_link_of_its_file_and_can_go_to_a_stream() {
    prints("umask 027; leakline report old -o r; stat -c %a r", "640\n");
    prints(
        "touch r; chmod 604 r; ln -s r link; leakline report old -o link; stat -c '%a %F' r link; head -c4 r",
        "604 regular file\n777 symbolic link\nLEAK",
    );
    prints("{ leakline report old -o /dev/stdout; echo after; } >>log; head -c4 log; tail -1 log", "LEAKafter\n");
    prints("mkfifo pipe; leakline report old -o pipe & head -c4 pipe; wait", "LEAK");
}

/// Prints the last word of the command in each recording, in order.
const RECORDED: &str =
    r#"for file in r*; do leakline report $file --format json | grep -o '"run-[0-9]*"'; done | sort"#;

#[test]
fn runs_at_the_same_time_each_keep_their_recording() {
    // No program ends before all four have started.
    let program = "sh -c 'touch started-$0; until [ $(ls started-* | wc -l) = 4 ]; do sleep .01; done' run-$n";
    for earlier in ["true", "touch r.leakline", "cp old r.leakline"] {
        let script = format!("{earlier}; for n in 1 2 3 4; do leakline run -o r.leakline {program} & done; wait");
        let said = prints(
            &format!("{script}; ls r* | LC_ALL=C sort; {RECORDED}"),
            "r.2.leakline\nr.3.leakline\nr.4.leakline\nr.leakline\n\"run-1\"\n\"run-2\"\n\"run-3\"\n\"run-4\"\n",
        );
        assert_eq!(said.matches("so this recording is in r.").count(), 3, "{said}");
    }
}

#[test]
fn a_run_leaves_the_live_recording_of_another_alone() {
    let script = "mkfifo go; leakline run -o r sh -c 'read _ <go' run-1 & first=$!
        while [ ! -s r ] && kill -0 $first; do sleep .05; done
        leakline run -o r sh -c : run-2; echo >go; wait";
    let said = prints(&format!("{script}; ls r*; {RECORDED}"), "r\nr.2\n\"run-1\"\n\"run-2\"\n");
    assert!(said.contains("so this recording is in r.2.") && !said.contains("Replaced"), "{said}");
}

#[test]
fn a_file_that_takes_the_name_during_the_run_is_kept() {
    prints("leakline run -o r sh -c 'echo results >new; mv new r' run-1; cat r; ls r*", "results\nr\nr.2\n");
}

#[test]
fn a_name_that_is_too_long_is_refused_before_the_run() {
    let long = |length: usize| "n".repeat(length);
    assert_refused(&format!("leakline run -o {} echo ran", long(256)), 125, "too long");
    assert_refused(&format!("cp /bin/echo {0}; leakline run ./{0} ran", long(250)), 125, "too long");
    // A name that only its number would make too long is cut.
    prints(
        &format!("cp /bin/echo {0}; touch {0}.leakline; leakline run ./{0} ran; ls *.2.leakline | wc -c", long(246)),
        "ran\n256\n",
    );
    prints(
        &format!("leakline run -o {0} echo ran; leakline run -o {0} echo ran; ls n* | wc -l", long(255)),
        "ran\nran\n1\n",
    );
}
