//! Things that happened in the run and are no findings: a call that ran out of memory, and a shared stream.

use super::{Line, Tone, stack};
use crate::Report;
use crate::words::{self, bytes, counted, printable};
use leakline_recording::{Exit, FrameId};

/// SIGILL, SIGABRT, SIGBUS and SIGSEGV.
const CRASH_SIGNALS: [i32; 4] = [4, 6, 7, 11];
/// Without `--all`, this many holders of the memory are listed for a call that ran out of it.
const MAX_HOLDERS: usize = 4;

/// A statement with its evidence.
pub struct Incident<'a> {
    pub line: Line,
    pub stacks: Vec<(&'static str, &'a [FrameId])>,
    pub remark: String,
    /// A list that follows the remark.
    pub items: Vec<String>,
}

/// A shared stream matters most after a crash: a scratch allocator that threads share gets corrupted, and the abort
/// comes later and elsewhere.
pub fn crashed(report: Report) -> bool {
    matches!(report.recording.run.exit, Exit::Signal(signal) if CRASH_SIGNALS.contains(&signal))
}

/// The incidents that deserve more than a line.
pub fn all(report: Report) -> impl Iterator<Item = Incident> {
    shared_stream(report).filter(|_| crashed(report) || report.all).into_iter().chain(out_of_memory(report))
}

pub fn shared_stream(report: Report) -> Option<Incident> {
    let shared = report.judgement.shared_stream.as_ref()?;
    let text =
        format!("two threads took turns on one {}, {}", shared.resource.name(), counted(shared.turns, "time", "times"));
    Some(Incident {
        line: Line::new(Tone::Unsure, "SHARED", text),
        stacks: vec![("one", &shared.stacks[0]), ("other", &shared.stacks[1])],
        remark: "That is allowed, but it corrupts a library that keeps one scratch allocator for each stream.".into(),
        items: Vec::new(),
    })
}

/// A shared stream that deserves only a line.
pub fn in_passing(report: Report) -> Option<String> {
    let shared = report.judgement.shared_stream.as_ref().filter(|_| !crashed(report) && !report.all)?;
    let [one, other] = shared.stacks.each_ref().map(|one| stack::place(report, one));
    Some(format!("Two threads share one {}: {one} and {other}.", shared.resource.name()))
}

pub fn out_of_memory(report: Report) -> Option<Incident> {
    let failure = report.judgement.failure.as_ref()?;
    let asked = if failure.bytes > 0 { format!(" for {}", bytes(failure.bytes as f64)) } else { String::new() };
    let again = if failure.count > 1 { format!(" ({} times)", words::count(failure.count)) } else { String::new() };
    let text = format!("a call{asked} failed with {}{again}", printable(&failure.error));
    let holders = failure.holders.iter().take(report.limit(MAX_HOLDERS)).map(|holder| {
        let waiting = if holder.by_commands { ", released but kept by waiting commands" } else { "" };
        let (amount, place) = (words::amount(holder.resource, holder.amount), stack::place(report, &holder.stack));
        format!("{amount} from {place}{waiting}")
    });
    Some(Incident {
        line: Line::new(Tone::Bad, "OUT OF MEMORY", text),
        stacks: vec![("call", &failure.stack)],
        remark: format!("At that moment the program held {} of device memory.", bytes(failure.device_bytes as f64)),
        items: holders.collect(),
    })
}
