//! What is said about the ranks of a job.

use super::ranks::{self, ranges};
use super::{Table, Tone, run};
use crate::Report;
use crate::words::{self, counted, printable};
use leakline_analysis::ranks::outliers;
use leakline_recording::{Exit, Stop};
use leakline_verdict::{Finding, Job, Member, Seen, Severity, Verdict};
use std::collections::{BTreeMap, BTreeSet};

/// No more hosts than this are named in one row.
const MAX_HOSTS: usize = 3;

/// As [`ranks::name`], made printable.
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
    let ranks = name(job, spread.members());
    let mut remarks = Vec::new();
    if having.len() == job.seen().count() {
        remarks.push(format!("On {ranks}."));
    } else {
        let others = job.seen().map(|(member, _)| member).filter(|member| !having.contains(member));
        remarks.push(format!("Only on {ranks}; not seen on {}.", name(job, others)));
    }
    for side in outliers(spread) {
        let up_to = if side.members.len() > 1 { "up to " } else { "" };
        let factor = words::number(side.factor);
        let how = if side.are_faster { "faster" } else { "slower" };
        let usual = super::finding::rate(finding, spread.usual);
        let which = name(job, side.members);
        remarks.push(format!("On {which} it is {up_to}{factor} times {how} than the usual {usual} each pass."));
    }
    if having.len() > 1 {
        remarks.push(format!("The figures are those of {}.", name(job, [spread.worst])));
    }
    remarks
}

/// How a member's run ended.
fn ending(seen: &Seen) -> String {
    let ending = match (seen.stop, seen.exit) {
        (Some(Stop::HostLimit(_)), _) => "stopped at --host-limit".into(),
        (Some(Stop::TimeUp), _) => "stopped by --for".into(),
        (Some(Stop::Detached(_)), _) => "left running by --for".into(),
        (None, Exit::Status(status)) => format!("status {}", crate::words::status(status)),
        (None, Exit::Signal(signal)) => format!("killed by {}", run::signal_name(signal)),
        (None, Exit::Unknown) => "ended".into(),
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

    let (mut rows, mut tones) = (Vec::new(), Vec::new());
    if !job.missing.is_empty() {
        rows.push(vec![ranges(job.missing.clone()), "missing".into(), String::new(), String::new(), String::new()]);
        tones.push(Tone::Unsure);
    }
    for ((verdict, ending), group) in groups {
        let members: Vec<&Member> = group.iter().map(|&index| &job.members[index]).collect();
        rows.push(vec![name(job, group), verdict.into(), passes(&members), ending, hosts(&members)]);
        tones.push(standing(members[0]).0);
    }
    (Table { headings: &["Ranks", "Verdict", "Passes", "End", "Hosts"], rows }, tones)
}

/// `200 passes`, or `180 to 200 passes`.
fn passes(members: &[&Member]) -> String {
    let passes = || members.iter().filter_map(|member| member.seen.as_ref().ok()?.passes);
    match passes().min().zip(passes().max()) {
        Some((least, most)) if least == most => counted(most, "pass", "passes"),
        Some((least, most)) => format!("{} to {} passes", words::count(least), words::count(most)),
        None => String::new(),
    }
}

fn hosts(members: &[&Member]) -> String {
    let hosts: BTreeSet<_> = members.iter().filter_map(|member| member.host.as_deref()).collect();
    match hosts.len() {
        ..=MAX_HOSTS => printable(&Vec::from_iter(hosts).join(", ")),
        many => format!("{many} hosts"),
    }
}

/// The rows of [`table`], for a format without tables.
pub fn sentences(report: Report) -> Vec<String> {
    let Some(job) = &report.judgement.job else { return Vec::new() };
    let sentence = |mut cells: Vec<String>| {
        cells.retain(|cell| !cell.is_empty());
        format!("{}: {}.", cells[0], cells[1..].join(", "))
    };
    table(job).0.rows.into_iter().filter(|cells| !cells[0].is_empty()).map(sentence).collect()
}
