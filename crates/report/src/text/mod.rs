//! The text report: the verdict first, one screen, the user's own frames, and what to do next.
//!
//! It is written with colour codes. The caller's stream drops them where they are not wanted.

mod findings;
mod stack;

use crate::Report;
use crate::words::{self, bytes, counted, printable};
use anstyle::{AnsiColor, Style};
use leakline_recording::{Device, Exit, Memory};
use leakline_verdict::{Class, Failure, Finding, Role, SharedStream, Verdict};
use std::io::{self, Write};

const BAD: Style = AnsiColor::Red.on_default().bold();
const GOOD: Style = AnsiColor::Green.on_default().bold();
const UNSURE: Style = AnsiColor::Yellow.on_default().bold();
const STRONG: Style = Style::new().bold();
const FAINT: Style = Style::new().dimmed();

/// Without `--all`, this many faults are shown in full and this many more in one line each.
const IN_FULL: usize = 3;
const IN_BRIEF: usize = 5;

/// Writes the report as text.
pub fn text(report: Report, out: &mut dyn Write) -> io::Result<()> {
    // A scratch allocator that is shared this way gets corrupted, and the abort comes later and elsewhere.
    let crashed = matches!(report.recording.run.exit, Exit::Signal(4 | 6 | 7 | 11));
    if let Some(shared) = report.judgement.shared_stream.as_ref().filter(|_| crashed) {
        shared_stream(report, shared, out)?;
        writeln!(out)?;
    }
    headline(report, out)?;
    if let Some(failure) = &report.judgement.failure {
        out_of_memory(report, failure, out)?;
    }
    let is_shown =
        |finding: &&Finding| report.all || finding.is_fault() || finding.class == Class::Backlog || finding.undecided;
    let (shown, quiet): (Vec<_>, Vec<_>) = report.judgement.findings.iter().partition(is_shown);
    for (index, finding) in shown.iter().enumerate() {
        if report.all || index <= IN_FULL {
            writeln!(out)?;
        }
        if report.all || index < IN_FULL {
            findings::in_full(report, index + 1, finding, out)?;
        } else if index < IN_FULL + IN_BRIEF {
            findings::in_brief(report, index + 1, finding, out)?;
        } else {
            writeln!(out, "   and {} more.", shown.len() - index)?;
            break;
        }
    }
    if let Some(shared) = report.judgement.shared_stream.as_ref().filter(|_| !crashed && report.all) {
        writeln!(out)?;
        shared_stream(report, shared, out)?;
    }
    footer(report, &quiet, crashed, out)
}

fn shared_stream(report: Report, shared: &SharedStream, out: &mut dyn Write) -> io::Result<()> {
    let turns = counted(shared.turns, "time", "times");
    writeln!(out, "{UNSURE}SHARED{UNSURE:#}  two threads took turns on one {}, {turns}", shared.resource.name())?;
    stack::write(report, "one", &shared.stacks[0], out)?;
    stack::write(report, "other", &shared.stacks[1], out)?;
    writeln!(out, "   That is allowed, but it corrupts a library that keeps one scratch allocator for each stream.")
}

fn headline(report: Report, out: &mut dyn Write) -> io::Result<()> {
    let judgement = report.judgement;
    let passes = counted(judgement.passes.unwrap_or(0), "pass", "passes");
    let misuses =
        judgement.findings.iter().filter(|finding| finding.class == Class::Misuse && finding.is_fault()).count() as u64;
    if misuses > 0 {
        writeln!(out, "{BAD}MISUSE{BAD:#}  {} the API's rules", counted(misuses, "call breaks", "calls break"))?;
    }
    let mut doubts = judgement.doubts.iter();
    match judgement.verdict {
        Verdict::Leak => writeln!(out, "{BAD}LEAK{BAD:#}  {} each pass, over {passes}", total(report))?,
        Verdict::Clean if misuses > 0 => writeln!(out, "No leak in {passes}.")?,
        Verdict::Clean => writeln!(out, "{GOOD}CLEAN{GOOD:#}  no leak in {passes}")?,
        Verdict::Inconclusive => {
            let lead = if misuses > 0 {
                "Whether it leaks can't be told: ".into()
            } else {
                format!("{UNSURE}INCONCLUSIVE{UNSURE:#}  ")
            };
            if let Some(first) = doubts.next() {
                writeln!(out, "{lead}{}\n{}", printable(&first.why), first.advice)?;
            }
        }
    }
    for doubt in doubts.take(if report.all { usize::MAX } else { 2 }) {
        writeln!(out, "Also, {}. {}", printable(&doubt.why), doubt.advice)?;
    }
    Ok(())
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
            "{} of host memory",
            bytes(leaks().filter(|leak| leak.resource.is_host()).map(|leak| leak.rate.bytes).sum())
        ));
    }
    list(parts)
}

fn list(mut parts: Vec<String>) -> String {
    match parts.pop() {
        Some(last) if !parts.is_empty() => format!("{} and {last}", parts.join(", ")),
        last => last.unwrap_or_default(),
    }
}

fn out_of_memory(report: Report, failure: &Failure, out: &mut dyn Write) -> io::Result<()> {
    let asked = if failure.bytes > 0 { format!(" for {}", bytes(failure.bytes as f64)) } else { String::new() };
    let again = if failure.count > 1 { format!(" ({} times)", words::count(failure.count)) } else { String::new() };
    writeln!(out, "\n{BAD}OUT OF MEMORY{BAD:#}  a call{asked} failed with {}{again}", failure.error)?;
    stack::write(report, "call", &failure.stack, out)?;
    writeln!(out, "   At that moment the program held {} of device memory.", bytes(failure.device_bytes as f64))?;
    for holder in failure.holders.iter().take(if report.all { usize::MAX } else { 4 }) {
        let waiting = if holder.by_commands { ", released but kept by waiting commands" } else { "" };
        let (amount, place) = (words::amount(holder.resource, holder.amount), stack::place(report, &holder.stack));
        writeln!(out, "     {amount} from {place}{waiting}")?;
    }
    Ok(())
}

fn footer(report: Report, quiet: &[&Finding], crashed: bool, out: &mut dyn Write) -> io::Result<()> {
    let mut lines: Vec<String> = report.judgement.notes.iter().map(|note| printable(note)).collect();
    if let Exit::Signal(signal) = report.recording.run.exit {
        lines.insert(
            0,
            format!("The program was ended by {}; the report covers the run up to then.", signal_name(signal)),
        );
    }
    let kind_of = |finding: &Finding| match finding.class {
        _ if finding.owner.role == Role::Driver => "of driver start-up",
        Class::Plateau if finding.is_garbage => "waiting for Python to collect it",
        Class::Plateau if finding.slowing => "in caches that are levelling off",
        Class::Plateau => "that stopped growing",
        _ => "made once and never released",
    };
    let (excused, quiet): (Vec<&Finding>, Vec<_>) = quiet.iter().partition(|finding| finding.excused.is_some());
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
    if let Some(shared) = report.judgement.shared_stream.as_ref().filter(|_| !crashed && !report.all) {
        let [one, other] = shared.stacks.each_ref().map(|one| stack::place(report, one));
        lines.push(format!("Two threads share one {}: {one} and {other}.", shared.resource.name()));
    }
    lines.extend(report.recording.processes.iter().flat_map(|process| &process.devices).filter_map(on_device).take(8));
    lines.extend(report.judgement.memory.and_then(|memory| resident(memory, report.all)));
    if !report.all && !report.judgement.findings.is_empty() && !["", "/dev/null"].contains(&report.file) {
        lines.push(format!("Next: leakline report {} --all", words::shell_word(report.file)));
    }
    if !lines.is_empty() {
        writeln!(out, "\n{FAINT}{}{FAINT:#}", lines.join("\n"))?;
    }
    Ok(())
}

/// Where the memory went. For a small process that is not worth a line.
fn resident(memory: Memory, all: bool) -> Option<String> {
    let parts = [
        (memory.heap, "live heap"),
        (memory.allocator, "kept by the allocator"),
        (memory.mappings, "mappings"),
        (memory.files, "files"),
        (memory.leakline, "leakline"),
        (memory.unexplained, "unexplained"),
    ];
    let shown = parts
        .iter()
        .filter(|&&(size, _)| all || size >= memory.total() / 100)
        .map(|&(size, name)| format!("{} {name}", bytes(size as f64)));
    (all || memory.total() >= 16 << 20)
        .then(|| format!("RSS {}: {}.", bytes(memory.total() as f64), shown.collect::<Vec<_>>().join(", ")))
}

/// What the figure in `nvidia-smi` is made of.
fn on_device(device: &Device) -> Option<String> {
    let memory = device.memory?;
    let pooled = format!("pooled ({} in use)", bytes(memory.pool_in_use as f64));
    let parts = [
        (memory.context, "context"),
        (Some(memory.tracked), "tracked"),
        (Some(memory.pool_reserved), &pooled),
        (memory.unexplained, "unexplained"),
    ];
    let parts: Vec<_> = parts
        .iter()
        .filter_map(|&(size, name)| Some(format!("{} {name}", bytes(size.filter(|&size| size > 0)? as f64))))
        .collect();
    let used = memory.used.map_or(String::new(), |used| format!(", {} in nvidia-smi", bytes(used as f64)));
    (!parts.is_empty()).then(|| format!("GPU {}{used}: {}.", device.cuda.unwrap_or(0), parts.join(", ")))
}

fn signal_name(signal: i32) -> String {
    const NAMES: [&str; 15] = [
        "HUP", "INT", "QUIT", "ILL", "TRAP", "ABRT", "BUS", "FPE", "KILL", "USR1", "SEGV", "USR2", "PIPE", "ALRM",
        "TERM",
    ];
    NAMES.get((signal as usize).wrapping_sub(1)).map_or(format!("signal {signal}"), |name| format!("SIG{name}"))
}
