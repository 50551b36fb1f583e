//! One report of several recordings.

use crate::made::{FORMATS, MARKUP, Made};
use crate::rig::{functions, leakline, shell, text};
use leakline_recording::{Exit, Resource};
use serde_json::{Value, json};
use std::process::Output;
use tempfile::TempDir;

struct Job {
    folder: TempDir,
    files: Vec<String>,
}

impl Job {
    fn of(ranks: impl IntoIterator<Item = (u32, Made)>) -> Job {
        let mut job = Job { folder: TempDir::new().unwrap(), files: Vec::new() };
        for (rank, mut made) in ranks {
            let (run, name) = (&mut made.recording.run, format!("node{}.example", rank / 4));
            (run.rank, run.host) = (Some(rank), Some(name.clone()));
            run.command.push("--master=node0".into());
            job.add(&format!("{name}-{rank}.leakline"), &std::fs::read(&made.save().path).unwrap());
        }
        job
    }

    fn add(&mut self, name: &str, bytes: &[u8]) {
        std::fs::write(self.folder.path().join(name), bytes).unwrap();
        self.files.push(name.into());
    }

    fn run(&self, flags: &[&str]) -> Output {
        leakline().current_dir(&self.folder).arg("report").args(&self.files).args(flags).output().unwrap()
    }

    #[track_caller]
    fn report(&self, format: &str, flags: &[&str]) -> String {
        let output = self.run(&[&["--format", format, "-o", "out"], flags].concat());
        assert!(output.status.success(), "{}", text(&output.stderr));
        text(&shell(&format!("gunzip -f <{}/out", self.folder.path().display())).stdout)
    }

    fn json(&self) -> Value {
        serde_json::from_str(&self.report("json", &[])).unwrap()
    }
}

fn healthy() -> Made {
    Made::new(50)
}

fn leaking(bytes: u64) -> Made {
    healthy().with(Resource::ClMem, "libhalo.so:exchange app:main", bytes)
}

fn ending(mut made: Made, exit: Exit) -> Made {
    made.recording.run.exit = exit;
    made
}

fn mixed() -> Job {
    let killed = ending(leaking(40_960), Exit::Signal(9));
    let ranks = [leaking(4096), leaking(4096), leaking(4200), healthy(), Made::new(3), killed];
    let mut job = Job::of((0..).zip(ranks).chain([(8, healthy())]));
    job.add("torn.leakline", b"leakline rec");
    job
}

#[test]
fn every_format_points_out_the_ranks_that_differ() {
    let job = mixed();
    for format in FORMATS.into_iter().filter(|&format| format != "json") {
        let report = job.report(format, &[]);
        let mut parts =
            vec!["ranks 0-2, 5", "killed by SIGKILL", "ranks 6-7", "missing", "unreadable", "inconclusive", "node1"];
        parts.extend((format != "pprof").then_some("On rank 5 it is 10 times faster than the usual 1 cl_mem (4 KiB)"));
        parts.iter().for_each(|part| assert!(report.contains(part), "no `{part}` in {format}:\n{report}"));
    }
    let report = job.json();
    let (leak, shares) = (&report["findings"][0], &report["findings"][0]["ranks"]);
    assert_eq!(
        json!([report["verdict"], report["missing_ranks"], leak["bytes_per_pass"]]),
        json!(["leak", [[6, 7]], 40_960])
    );
    assert_eq!(
        json!([shares[2]["times_usual"], shares[3]["times_usual"], shares[3]["worst"]]),
        json!([null, 10, true])
    );
    assert_eq!(
        json!([report["ranks"][5]["exit"], report["ranks"][7]["verdict"]]),
        json!([{ "signal": 9 }, "unreadable"])
    );
}

#[test]
fn a_job_is_clean_only_if_every_rank_was_seen() {
    let with = |rank, made| Job::of([(0, healthy()), (1, healthy()), (rank, made)]);
    assert!(
        with(2, healthy()).report("text", &[]).starts_with("CLEAN  no leak on 3 ranks, each with at least 50 passes")
    );
    let mut unreadable = with(2, healthy());
    unreadable.files.push("absent".into());
    for (job, why) in [
        (with(u32::MAX, healthy()), "there is no recording of ranks 2-4294967294"),
        (with(2, Made::new(3)), "on rank 2, "),
        (with(2, ending(healthy(), Exit::Running)), "the end of rank 2 was not recorded"),
        (unreadable, "absent can't be read"),
    ] {
        let report = job.report("text", &[]);
        assert!(report.starts_with(&format!("INCONCLUSIVE  {why}")), "{report}");
    }
    let mut none = Job::of([]);
    ["a", "b"].into_iter().for_each(|name| none.add(name, b""));
    let output = none.run(&[]);
    assert!(output.status.code() == Some(125) && text(&output.stderr).contains("the first is a: it is empty"));
}

#[test]
fn each_finding_keeps_its_own_stack_when_every_rank_has_another() {
    let own = |rank: u32| {
        healthy().with(Resource::Heap, &format!("lib{rank}.so:make{rank} app:main"), 9000 + u64::from(rank))
    };
    let job = Job::of((0..9).map(|rank| (rank, own(rank))));
    let report = job.json();
    for (at, rank) in (0..9).rev().enumerate() {
        let leak = &report["findings"][at];
        assert!(
            functions(&leak["stack"]) == [&format!("make{rank}"), "main"] && leak["ranks"][0]["rank"] == rank,
            "{leak}"
        );
    }
    assert_eq!(job.report("html", &[]).matches("class=\"card chart\"").count(), 4);
    FORMATS.into_iter().for_each(|format| assert!(job.report(format, &["--all"]).contains("make0"), "{format}"));
}

#[test]
fn files_go_by_their_names_if_ranks_do_not_tell_them_apart() {
    let mut job = Job::of([(0, healthy())]);
    job.files.push(format!("./{}", job.files[0]));
    assert!(job.json().get("ranks").is_none(), "one file, named twice, is one file");
    job.add("again", &std::fs::read(job.folder.path().join(&job.files[0])).unwrap());
    job.add(&MARKUP.replace('/', ""), &std::fs::read(&leaking(4096).save().path).unwrap());
    let report = job.report("text", &[]);
    assert!(
        report.contains("on 1 of 3 recordings") && report.contains("not seen on node0.example-0.leakline, again."),
        "{report}"
    );
    assert!(report.contains("more than one recording of rank 0") && report.contains(r"\u{1b}[2J"));
    assert!(!job.report("html", &[]).contains("<img"));
}

#[test]
fn redaction_takes_the_hosts_out() {
    let mut job = mixed();
    job.add("node9-7.leakline", b"");
    for format in FORMATS {
        let report = job.report(format, &["--redact"]);
        assert!(["node0", "node1", "node9", "/opt/"].iter().all(|word| !report.contains(word)), "{format}:\n{report}");
    }
}
