//! The answer, and what is said of everybody's part in it.

use super::{Line, Table, Tone, job, list};
use crate::Report;
use crate::words::{self, bytes, counted, printable};
use leakline_analysis::views::{OwnerGrowth, Standing};
use leakline_verdict::{Class, Finding, Role, Verdict};

/// The verdict, then the doubts.
pub fn headline(report: Report) -> Vec<Line> {
    let (judgement, mut lines) = (report.judgement, Vec::new());
    let passes = counted(judgement.passes.unwrap_or(0), "pass", "passes");
    let misuses =
        judgement.findings.iter().filter(|finding| finding.class == Class::Misuse && finding.is_fault()).count() as u64;
    if misuses > 0 {
        let text = format!("{} the API's rules", counted(misuses, "call breaks", "calls break"));
        lines.push(Line::new(Tone::Bad, "MISUSE", text));
    }
    let mut doubts =
        super::doubt::doubts(judgement).into_iter().map(|doubt| (printable(&doubt.why), printable(&doubt.advice)));
    let leaked = format!("{} each pass, over {passes}", total(report));
    let (leaked, watched) = match &judgement.job {
        Some(ranks) => (job::leaking(ranks, &leaked), job::clean(ranks, &passes)),
        None => (leaked, format!("in {passes}")),
    };
    lines.extend(match judgement.verdict {
        Verdict::Leak => Some(Line::new(Tone::Bad, "LEAK", leaked)),
        Verdict::Clean if misuses > 0 => Some(Line::plain(format!("No leak {watched}."))),
        Verdict::Clean => Some(Line::new(Tone::Good, "CLEAN", format!("no leak {watched}"))),
        Verdict::Inconclusive => doubts.next().map(|(why, advice)| {
            let line = match misuses {
                0 => Line::new(Tone::Unsure, "INCONCLUSIVE", why),
                _ => Line::plain(format!("Whether it leaks can't be told: {why}")),
            };
            Line { advice: Some(advice), ..line }
        }),
    });
    let others = doubts.take(if report.all { usize::MAX } else { 2 });
    lines.extend(others.map(|(why, advice)| Line::plain(format!("Also, {why}. {advice}"))));
    lines
}

/// The verdict in one line.
pub fn in_brief(report: Report) -> String {
    let labelled = headline(report).into_iter().filter(|line| !line.label.is_empty());
    labelled.map(|line| format!("{}, {}", line.label, line.text)).collect::<Vec<_>>().join("; ")
}

/// What the leaks of the loop with the worst one add up to.
fn total(report: Report) -> String {
    let leaks = || report.judgement.leaks().filter(|leak| leak.passes == report.judgement.passes);
    let mut parts = Vec::new();
    let device: f64 = leaks().map(Finding::device_rate).sum();
    if device > 0.0 {
        parts.push(format!("{} of device memory", bytes(device)));
    }
    let mut objects = std::collections::BTreeMap::<_, f64>::new();
    for leak in leaks().filter(|leak| !leak.resource.is_host() && (!leak.resource.is_device_memory() || device == 0.0))
    {
        *objects.entry(leak.resource).or_default() += leak.rate.objects;
    }
    parts.extend(objects.iter().map(|(resource, &count)| format!("{} {}", words::number(count), resource.name())));
    if leaks().any(|leak| leak.resource.is_host()) {
        parts.push(format!(
            "{}{} of host memory",
            if leaks().any(|leak| leak.resource.is_host() && leak.error.is_some()) { "about " } else { "" },
            bytes(leaks().filter(|leak| leak.resource.is_host()).map(|leak| leak.rate.bytes).sum())
        ));
    }
    list(parts)
}

/// What the findings that are not shown add up to.
pub fn not_shown(report: Report) -> Vec<String> {
    let quiet = report.judgement.findings.iter().filter(|finding| !report.shows(finding));
    let mut lines = Vec::new();
    let kind_of = |finding: &Finding| match finding.class {
        _ if finding.owner.role == Role::Driver => "of driver start-up",
        Class::Plateau if finding.is_garbage => "waiting for Python to collect it",
        Class::Plateau if finding.slowing => "in caches that are levelling off",
        Class::Plateau => "that stopped growing",
        _ => "made once and never released",
    };
    let (excused, quiet): (Vec<&Finding>, Vec<_>) = quiet.partition(|finding| finding.excused.is_some());
    if !excused.is_empty() {
        lines.push(format!(
            "{} suppressed or under a threshold.",
            counted(excused.len() as u64, "finding is", "findings are")
        ));
    }
    let mut kinds = std::collections::BTreeMap::<_, u64>::new();
    quiet.iter().for_each(|finding| *kinds.entry(kind_of(finding)).or_default() += finding.held.bytes.min(1 << 50));
    let mut kinds: Vec<_> = kinds.into_iter().filter(|&(_, size)| size > 0).collect();
    kinds.sort_by_key(|&(_, size)| std::cmp::Reverse(size));
    if !kinds.is_empty() {
        let parts = kinds.iter().map(|&(kind, size)| format!("{} {kind}", bytes(size as f64))).collect();
        let lead = if report.judgement.verdict == Verdict::Inconclusive { "Also held" } else { "Not leaks" };
        lines.push(format!("{lead}: {}.", list(parts)));
    }
    lines
}

/// Growth by owner, a row for each.
pub fn owners(owners: &[OwnerGrowth]) -> Table {
    let row = |row: &OwnerGrowth| {
        let role = match row.owner.role {
            Role::Program => "program",
            Role::Library => "library",
            Role::Driver => "driver",
        };
        let standing = match row.standing {
            Standing::Leaks => "leaks",
            Standing::Misuses => "misuse",
            Standing::Excused => "excused",
            Standing::Undecided => "undecided",
            Standing::LevelsOff => "levels off",
            Standing::Innocent => "no leak seen",
        };
        let leaked = [
            (row.device_rate > 0.0).then(|| format!("{} on the device", bytes(row.device_rate))),
            (row.host_rate > 0.0).then(|| format!("{} on the host", bytes(row.host_rate))),
            (row.object_rate > 0.0).then(|| match &words::number(row.object_rate)[..] {
                "1" => "1 object".into(),
                count => format!("{count} objects"),
            }),
        ];
        let leaked = Some(list(leaked.into_iter().flatten().collect())).filter(|text| !text.is_empty());
        let (made, held) = (words::count(row.made), bytes(row.held_bytes as f64));
        vec![printable(&row.owner.module), role.into(), standing.into(), leaked.unwrap_or("–".into()), made, held]
    };
    Table {
        headings: &["Owner", "Role", "Verdict", "Leaks each pass", "Allocations", "Holds"],
        rows: owners.iter().map(row).collect(),
    }
}

/// What the columns of [`owners`] mean.
pub fn owners_caption(report: Report) -> &'static str {
    match report.judgement.passes {
        _ if report.judgement.job.is_some() => {
            "Each leak counts as on its worst rank. Allocations and Holds are those of the ranks with the worst findings."
        }
        Some(_) => "Allocations are those made during the loop, and Holds is what was live at its end.",
        None => "Allocations are those of the whole run, and Holds is what was live at its end.",
    }
}
