//! Facts about the run: what somebody else needs in order to repeat it.

use super::Table;
use crate::Report;
use crate::words::{self, bytes, printable, typed_on};
use leakline_recording::{Device, Exit, FrameKind, HeapMode, Memory, Process, file_name};
use leakline_verdict::Doubt;
use std::collections::BTreeSet;

/// No more devices than this get a line on their memory.
const MAX_DEVICES: usize = 8;
/// Without `--all`, the memory of a smaller process is not worth a line.
const NOTABLE_RESIDENT_BYTES: u64 = 16 << 20;

/// What a process had when leakline attached to it.
const OLDER: &str = "there already";

/// The name of the program's file, or of the script that Python was given.
pub fn program(report: Report) -> String {
    let command = &report.recording.run.command;
    let script = command.iter().take(2).find(|word| word.ends_with(".py"));
    printable(
        script.or(command.first()).map_or("the program", |path| file_name(path).rsplit('\\').next().unwrap_or(path)),
    )
}

/// The command, as it would be typed.
pub fn command(report: Report) -> String {
    let run = &report.recording.run;
    run.command.iter().map(|word| typed_on(&run.system, word)).collect::<Vec<_>>().join(" ")
}

/// What bears on the verdict without changing it.
pub fn notes(report: Report) -> Vec<String> {
    let ended = match report.recording.run.exit {
        _ if matches!(report.judgement.doubts.first(), Some(Doubt::ProgramFailed { .. })) => None,
        Exit::Signal(signal) if report.recording.run.stop.is_none() && report.judgement.job.is_none() => {
            Some(format!("The program was ended by {}; the report covers the run up to then.", signal_name(signal)))
        }
        _ => None,
    };
    ended
        .into_iter()
        .chain(super::limits::notes(report))
        .chain(super::note::notes(report.judgement).iter().map(|note| printable(note)))
        .collect()
}

/// Where the memory of the devices and the process went.
pub fn memory(report: Report) -> Vec<String> {
    let of_process = |process: &Process| -> Vec<String> {
        process.devices.iter().filter_map(|device| on_device(device, process.older.is_some())).collect()
    };
    let devices = report.recording.processes.iter().flat_map(of_process).take(MAX_DEVICES);
    let rank = report.judgement.job.as_ref().map(|job| format!("On {}: ", super::job::name(job, [job.lead])));
    let (memory, commit) = (report.judgement.memory, report.judgement.commit);
    // These are the names that Task Manager has for the two.
    let figures = [(if commit.is_some() { "Working set" } else { "RSS" }, memory), ("Commit size", commit)];
    let lines = devices.chain(figures.into_iter().filter_map(|(name, memory)| parts(name, memory?, report.all)));
    lines.map(|line| format!("{}{line}", rank.as_deref().unwrap_or_default())).collect()
}

/// The command, the machine and the versions, each with its name.
pub fn facts(report: Report) -> Vec<(&'static str, String)> {
    let (run, processes) = (&report.recording.run, &report.recording.processes);
    let seconds = words::number(run.seconds);
    let ended = match run.exit {
        Exit::Status(status) => format!("with status {}, after {seconds} s", crate::words::status(status)),
        Exit::Signal(signal) => format!("by {}, after {seconds} s", signal_name(signal)),
        Exit::Unknown => format!("after {seconds} s"),
        Exit::Running => format!("not yet, after {seconds} s"),
    };
    let second = match &report.judgement.job {
        Some(job) => ("Taken from", super::job::name(job, [job.lead])),
        None => ("Ended", ended),
    };
    let mut facts = vec![("Command", command(report)), second];
    let mut add = |name, values: BTreeSet<String>| {
        facts.extend(values.iter().map(|value| (name, printable(value))));
    };
    let devices = || processes.iter().flat_map(|process| &process.devices);
    let described = |device: &Device| match device.bytes {
        0 => device.title(),
        size => format!("{} ({})", device.title(), bytes(size as f64)),
    };
    add("Device", devices().map(described).collect());
    add("Driver", devices().filter_map(|device| device.driver.clone()).collect());
    add("Python", processes.iter().filter_map(|process| Some(process.python.as_ref()?.version.clone())).collect());
    add("System", [run.system.clone()].into());
    add("Environment", run.environment.iter().map(|(name, value)| format!("{name}={value}")).collect());
    let heap = match run.heap {
        HeapMode::Exact => String::new(),
        other => format!(", with --heap {}", serde_json::json!(other).as_str().unwrap_or_default()),
    };
    add("Recorded by", [format!("leakline {}{heap}", run.version)].into());
    add("Recording", [report.file.to_owned()].into());
    facts.retain(|(_, value)| !value.is_empty());
    facts
}

/// The programs and libraries, with their build ids: all of them, or those in the stacks of the shown findings.
pub fn modules(report: Report, all: bool) -> Table {
    let shown = report.shown();
    let stacks =
        shown.iter().flat_map(|topic| &topic.parts).flat_map(|finding| super::finding::stacks(report, finding));
    let frames = stacks.flat_map(|(_, stack)| super::stack::telling(report, stack)).map(|id| report.frame(id));
    let named: BTreeSet<u32> =
        frames.filter(|frame| frame.kind != FrameKind::Python).filter_map(|frame| frame.module).collect();
    let modules = (0..).zip(&report.recording.modules);
    let wanted = modules.filter(|(at, module)| named.contains(at) || all && !module.build_id.is_empty());
    let rows: BTreeSet<_> =
        wanted.map(|(_, module)| [module.name(), &module.build_id, &module.path].map(printable).to_vec()).collect();
    Table { headings: &["Module", "Build id", "Path"], rows: rows.into_iter().collect() }
}

/// What the resident or the committed memory is made of. Without `--all`, parts under a hundredth of it are left out.
fn parts(figure: &str, memory: Memory, all: bool) -> Option<String> {
    let parts = [
        (memory.heap, "live heap"),
        (memory.allocator, "kept by the allocator"),
        (memory.mappings, "mappings"),
        (memory.files, "files"),
        (memory.leakline, "leakline"),
        (memory.older, OLDER),
        (memory.unexplained, "unexplained"),
    ];
    let shown = parts
        .iter()
        .filter(|&&(size, name)| all && (size > 0 || name != OLDER) || size >= memory.total() / 100)
        .map(|&(size, name)| format!("{} {name}", bytes(size as f64)));
    (all || memory.total() >= NOTABLE_RESIDENT_BYTES)
        .then(|| format!("{figure} {}: {}.", bytes(memory.total() as f64), shown.collect::<Vec<_>>().join(", ")))
}

/// What the figure in `nvidia-smi` is made of.
fn on_device(device: &Device, is_attached: bool) -> Option<String> {
    let memory = device.memory?;
    let pooled = format!("pooled ({} in use)", bytes(memory.pool_in_use as f64));
    let parts = [
        (memory.context, if is_attached { OLDER } else { "context" }),
        (Some(memory.tracked), "tracked"),
        (Some(memory.pool_reserved), &pooled),
        (memory.unexplained, "unexplained"),
    ];
    let parts: Vec<_> = parts
        .iter()
        .filter_map(|&(size, name)| Some(format!("{} {name}", bytes(size.filter(|&size| size > 0)? as f64))))
        .collect();
    let used = memory.used.map_or(String::new(), |used| format!(", {} in nvidia-smi", bytes(used as f64)));
    let is_short = memory.used.is_some_and(|used| used < memory.tracked.saturating_add(memory.pool_reserved));
    let rest = if is_short { " The driver has not put all of that on the device." } else { "" };
    (!parts.is_empty())
        .then(|| format!("GPU {}{used}: {}.{rest}", device.gpu.or(device.number).unwrap_or(0), parts.join(", ")))
}

/// `SIGSEGV`. The numbers are those of the recording, whatever system reads it.
pub fn signal_name(signal: i32) -> String {
    const NAMES: [&str; 15] = [
        "HUP", "INT", "QUIT", "ILL", "TRAP", "ABRT", "BUS", "FPE", "KILL", "USR1", "SEGV", "USR2", "PIPE", "ALRM",
        "TERM",
    ];
    NAMES.get((signal as usize).wrapping_sub(1)).map_or(format!("signal {signal}"), |name| format!("SIG{name}"))
}
