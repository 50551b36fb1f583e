//! `run --metrics`, read by Prometheus and by clients that behave badly.

use crate::made::{MARKUP, Made};
use crate::rig::{ROOT, leakline, shell, text, until};
use crate::waiting::{Beside, serving};
use leakline_recording::Resource;
use leakline_report::{Metrics, Report};
use serde_json::Value;
use std::fs::{self, File};
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::Command;
use tempfile::TempDir;

/// The loopback address that follows these words in a log.
fn address_in(log: &Path, lead: &str) -> String {
    let find = || {
        let log = fs::read_to_string(log).unwrap();
        let line = log.split_inclusive('\n').find(|line| line.contains(lead) && line.ends_with('\n'));
        let port = line.and_then(|line| line.split("127.0.0.1:").nth(1)?.split(|c: char| !c.is_ascii_digit()).next());
        port.map(|port| format!("127.0.0.1:{port}")).unwrap_or(log)
    };
    until(find, |found| found.starts_with("127.0.0.1:"))
}

fn ask(address: &str, request: &[u8]) -> String {
    let (mut stream, mut answer) = (TcpStream::connect(address).unwrap(), String::new());
    stream.write_all(request).unwrap();
    stream.read_to_string(&mut answer).unwrap();
    answer
}

fn get(address: &str, path: &str) -> String {
    ask(address, format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes()).split_once("\r\n\r\n").unwrap().1.to_owned()
}

#[track_caller]
fn promtool(words: &str) {
    let output = shell(&format!("promtool {words} 2>&1"));
    assert!(output.status.success(), "{}", text(&output.stdout));
}

#[test]
fn prometheus_scrapes_a_leak_and_its_rule_takes_notice() {
    let place = TempDir::new().unwrap();
    let _run = serving(place.path(), &["--metrics", ":0", "--host-limit", "1G"]);
    let target = address_in(&place.path().join("log"), "metrics are at");
    let settings = format!(
        "global: {{scrape_interval: 1s, evaluation_interval: 1s}}\nrule_files: [{ROOT}/contrib/leakline-alerts.yml]\n\
        scrape_configs: [{{job_name: app, static_configs: [{{targets: ['{target}']}}]}}]"
    );
    fs::write(place.path().join("prometheus.yml"), settings).unwrap();
    let (log, mut command) = (place.path().join("prometheus.log"), Command::new("prometheus"));
    command.args(["--config.file=prometheus.yml", "--storage.tsdb.path=data", "--web.listen-address=127.0.0.1:0"]);
    command.current_dir(&place).stderr(File::create(&log).unwrap());
    let _prometheus = Beside(command.spawn().expect("prometheus is missing; scripts/test installs it"));
    let server = address_in(&log, "Listening on");
    let query = |name: &str| {
        let answer =
            until(|| get(&server, &format!("/api/v1/query?query={name}")), |answer| answer.contains("\"value\""));
        let mut series = serde_json::from_str::<Value>(&answer).unwrap()["data"]["result"][0].take();
        (series["metric"].take(), series["value"][1].as_str().unwrap().parse::<f64>().unwrap())
    };
    let (labels, bytes) = query("leakline_leak_bytes_per_pass");
    assert!(
        labels["resource"] == "cl_mem" && labels["function"] == "serve" && (bytes - 4096.0).abs() < 200.0,
        "{labels} {bytes}"
    );
    assert_eq!(query("ALERTS").0["alertname"], "LeakWillFillMemory");
    fs::write(place.path().join("page"), get(&target, "/metrics")).unwrap();
    promtool(&format!("check metrics <{}/page", place.path().display()));
}

#[test]
fn the_alert_fires_only_for_a_lasting_leak_that_will_soon_matter() {
    promtool("test rules $ROOT/tests/jobs/alerts-test.yml");
}

#[test]
fn slow_and_broken_clients_harm_nothing() {
    let place = TempDir::new().unwrap();
    let mut run = serving(place.path(), &["--metrics", "0"]);
    let address = address_in(&place.path().join("log"), "metrics are at");
    assert!(get(&address, "/metrics").contains("program=\"serving\""));
    let mut slow: Vec<_> = (0..100).map(|_| TcpStream::connect(&address).unwrap()).collect();
    slow[99].write_all(b"GET /met").unwrap();
    TcpStream::connect(&address).unwrap().write_all(b"GET /metrics HTTP/1.1\r\n\r\n").unwrap();
    let requests: [(&[u8], _); 6] = [
        (b"\xff\x00\n\n", "400"),
        (b"\n\nGET\n\n", "400"),
        (b"GET / HTTP/1.1\r\n\r\n", "404"),
        (b"PUT /metrics HTTP/1.1\r\n\r\n", "405"),
        (&[b'a'; 50_000], "431"),
        (b"HEAD /metrics?a=b HTTP/1.1\r\n\r\n", "200"),
    ];
    for (request, status) in requests {
        assert_eq!(&ask(&address, request)[9..12], status);
    }
    let descriptors = fs::read_dir(format!("/proc/{}/fd", run.0.id())).unwrap().count();
    assert!(descriptors < slow.len(), "the silent clients hold {descriptors} descriptors");
    until(|| get(&address, "/metrics"), |page| page.contains("leakline_verdict{verdict=\"leak\"} 1"));
    fs::write(place.path().join("stop"), "").unwrap();
    assert!(run.0.wait().unwrap().success());
}

#[test]
fn the_program_inherits_nothing_of_the_server() {
    let seen = |lead: &str| {
        let script = format!("{lead} ls /proc/self/fd; {lead} grep -E '^Sig(Blk|Ign)' /proc/self/status");
        text(&shell(&script).stdout)
    };
    let plain = seen("leakline run");
    assert!(plain.contains("SigIgn"));
    assert_eq!(seen("leakline run --metrics 0"), plain);
}

#[test]
fn a_port_in_use_is_an_error_before_the_program_starts() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = taken.local_addr().unwrap().port().to_string();
    let output = leakline().args(["run", "-o", "/dev/null", "--metrics", &port, "echo", "ran"]).output().unwrap();
    assert!(output.status.code() == Some(125) && output.stdout.is_empty());
    assert!(text(&output.stderr).contains(&format!("127.0.0.1:{port}: the port is in use")));
}

#[test]
fn labels_are_escaped_and_stay_few_however_many_leaks_come_and_go() {
    let (mut metrics, mut series) = (Metrics::new(&Made::new(1).recording.run), std::collections::BTreeSet::new());
    let mut pages = vec![metrics.at_first()];
    for round in 0..3 {
        let mut made = Made::new(50);
        for leak in 0..15 {
            let stack = vec![made.frame(&format!("lib{round}_{leak}\\\"\n.so"), MARKUP)];
            made.site(Resource::Heap, stack, 9000, |passes| passes);
        }
        let (recording, judgement) = (&made.recording, &leakline_verdict::judge(&made.recording));
        let gauges = leakline_analysis::views::gauges(recording, judgement, None);
        pages.push(metrics.after(Report { recording, judgement, file: "", all: false }, &gauges));
    }
    assert!(pages[0].contains("leakline_looks_total 0\n") && pages[0].contains("\"inconclusive\"} 1\n"));
    assert!(pages[3].contains("leakline_leak_objects_per_pass{id=\"other\"} 15\n"), "{}", pages[3]);
    for page in &pages {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, page).unwrap();
        promtool(&format!("check metrics <{}", file.path().display()));
        series.extend(
            page.lines().filter_map(|line| Some(line.strip_prefix("leakline_leak_bytes{")?.rsplit_once(' ')?.0)),
        );
    }
    assert_eq!(series.len(), 21);
}

#[test]
fn a_minor_leak_has_its_own_severity_and_no_forecast() {
    let page = |bytes| {
        let mut made = Made::new(50).with(Resource::Heap, "app:log app:main", bytes);
        made.recording.processes[0].outlived = true;
        made.recording.processes[0].timeline = vec![Default::default()];
        let (recording, mut judgement) = (&made.recording, leakline_verdict::judge(&made.recording));
        judgement.findings[0].seconds_per_pass = Some(0.001);
        let room = leakline_analysis::views::Room { size_bytes: 1 << 30, free_bytes: 1 << 30 };
        let gauges = leakline_analysis::views::gauges(recording, &judgement, Some(room));
        Metrics::new(&recording.run).after(Report { recording, judgement: &judgement, file: "", all: false }, &gauges)
    };
    let parts = ["{verdict=\"leak\"} 1", "{severity=\"minor\"} 1", "{severity=\"serious\"} 1", "full_in_seconds"];
    assert_eq!(parts.map(|part| page(32).contains(part)), [true, true, false, false]);
    assert_eq!(parts.map(|part| page(9000).contains(part)), [true, false, true, true]);
}
