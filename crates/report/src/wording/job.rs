//! What is said about the ranks of a job.

use super::ranks::{self, ranges};
use super::{Table, Tone, run};
use crate::Report;
use crate::words::{self, counted, printable};
use leakline_recording::{Exit, Stop};
use leakline_verdict::{Finding, Job, Member, Seen, Severity, Share, Verdict};
use std::collections::{BTreeMap, BTreeSet};

/// No more hosts than this are named in one row.
const MAX_HOSTS: usize = 3;

pub fn name(job: &Job, members: impl IntoIterator<Item = usize>) -> String {
    printable(&ranks::name(job, members))
}

/// `4 ranks`, or `4 recordings` if no launcher numbered them.
fn count(job: &Job) -> String {
    let seen = job.seen().count() as u64;
    match job.seen().all(|(at, _)| job.members[at].rank.is_some() && !job.members[at].shares_rank) {
        true => counted(seen, "rank", "ranks"),
        false => counted(seen, "recording", "recordings"),
    }
}

/// What follows LEAK or MINOR, given what the leaks of that severity add up to.
pub fn leaking(job: &Job, severity: Option<Severity>, total: &str) -> String {
    let leaking = job.seen().filter(|(_, seen)| seen.severity == severity).count();
    format!("on {} of {}: up to {total}", words::count(leaking as u64), count(job))
}

/// What follows "no leak".
pub fn clean(job: &Job, passes: &str) -> String {
    format!("on {}, each with at least {passes}", count(job))
}

/// Which ranks have a finding, and which of them stand out.
pub fn remarks(report: Report, finding: &Finding) -> Vec<String> {
    let Some((job, spread)) = report.judgement.job.as_ref().zip(finding.spread.as_ref()) else { return Vec::new() };
    let having: BTreeSet<usize> = spread.members().collect();
    let (ranks, others) = (name(job, spread.members()), job.seen().map(|(at, _)| at).filter(|at| !having.contains(at)));
    let mut remarks = vec![match having.len() == job.seen().count() {
        true => format!("On {ranks}."),
        false => format!("Only on {ranks}; not seen on {}.", name(job, others)),
    }];
    for is_fast in [true, false] {
        let is_far = |share: &&Share| share.far.is_some_and(|ratio| (ratio > 1.0) == is_fast);
        let far = || spread.shares.iter().filter(is_far);
        let times = far().filter_map(|share| share.far).map(|ratio| ratio.max(1.0 / ratio)).reduce(f64::max);
        remarks.extend(times.map(|times| {
            let (word, up_to) =
                (if is_fast { "faster" } else { "slower" }, if far().count() > 1 { "up to " } else { "" });
            let (which, usual) =
                (name(job, far().map(|share| share.member)), super::finding::rate(finding, spread.usual));
            format!("On {which} it is {up_to}{} times {word} than the usual {usual} each pass.", words::number(times))
        }));
    }
    remarks.extend((having.len() > 1).then(|| format!("The figures are those of {}.", name(job, [spread.worst]))));
    remarks
}

fn ending(seen: &Seen) -> String {
    let ending = match (seen.stop, seen.exit) {
        (Some(Stop::HostLimit(_)), _) => "stopped at --host-limit".into(),
        (Some(Stop::TimeUp), _) => "stopped by --for".into(),
        (Some(Stop::Detached(_)), _) => "left running by --for".into(),
        (None, Exit::Status(status)) => format!("status {status}"),
        (None, Exit::Signal(signal)) => format!("killed by {}", run::signal_name(signal)),
        (None, Exit::Running) => "still running, or killed with leakline".into(),
    };
    if seen.ran_out { format!("{ending}, out of device memory") } else { ending }
}

/// A member's verdict, as in JSON.
pub fn verdict(member: &Member) -> &'static str {
    match member.seen.as_ref().map(|seen| seen.verdict) {
        Ok(Verdict::Leak) => "leak",
        Ok(Verdict::Clean) => "clean",
        Ok(Verdict::Inconclusive) => "inconclusive",
        Err(_) => "unreadable",
    }
}

/// A member's verdict, as people read it.
fn standing(member: &Member) -> (Tone, &'static str) {
    match member.seen.as_ref().map(|seen| (seen.verdict, seen.severity)) {
        Ok((_, Some(Severity::Minor))) => (Tone::Plain, "minor"),
        Ok((Verdict::Leak, _)) => (Tone::Bad, verdict(member)),
        Ok((Verdict::Clean, _)) => (Tone::Good, verdict(member)),
        _ => (Tone::Unsure, verdict(member)),
    }
}

/// One row for the ranks that fared alike, with the tone of each row. The rarest come first.
pub fn table(job: &Job) -> (Table, Vec<Tone>) {
    let mut groups = BTreeMap::<_, Vec<usize>>::new();
    for (at, member) in job.members.iter().enumerate() {
        groups.entry((standing(member).1, member.seen.as_ref().map(ending).unwrap_or_default())).or_default().push(at);
    }
    let mut groups: Vec<_> = groups.into_iter().collect();
    groups.sort_by_key(|(_, members)| (members.len(), members[0]));
    let row = |((verdict, ending), group): ((&str, String), Vec<usize>)| {
        let members = || group.iter().map(|&at| &job.members[at]);
        let passes = || members().filter_map(|member| member.seen.as_ref().ok()?.passes);
        let passes = passes().min().zip(passes().max()).map(|(least, most)| match least == most {
            true => counted(most, "pass", "passes"),
            false => format!("{} to {} passes", words::count(least), words::count(most)),
        });
        let hosts: BTreeSet<_> = members().filter_map(|member| member.host.as_deref()).collect();
        let hosts = match hosts.len() {
            ..=MAX_HOSTS => printable(&Vec::from_iter(hosts).join(", ")),
            many => format!("{many} hosts"),
        };
        let cells = vec![name(job, group.clone()), verdict.into(), passes.unwrap_or_default(), ending, hosts];
        (cells, standing(&job.members[group[0]]).0)
    };
    let missing = Some(&job.missing).filter(|missing| !missing.is_empty()).map(|missing| {
        ([ranges(missing.clone()), "missing".into()].into_iter().chain(vec![String::new(); 3]).collect(), Tone::Unsure)
    });
    let (rows, tones) = missing.into_iter().chain(groups.into_iter().map(row)).unzip();
    (Table { headings: &["Ranks", "Verdict", "Passes", "End", "Hosts"], rows }, tones)
}

/// The rows of [`table`], for a format without tables.
pub fn sentences(report: Report) -> Vec<String> {
    let sentence = |mut cells: Vec<String>| {
        cells.retain(|cell| !cell.is_empty());
        format!("{}: {}.", cells[0], cells[1..].join(", "))
    };
    report
        .judgement
        .job
        .iter()
        .flat_map(|job| table(job).0.rows)
        .filter(|cells| !cells[0].is_empty())
        .map(sentence)
        .collect()
}
