//! What the limits and the sampling of a run did.

use crate::Report;
use crate::words::{self, bytes, counted};
use leakline_analysis::totals;
use leakline_model::{Api, Role};
use leakline_recording::{Attachment, Exit, Limited, Recording, Stop};
use std::collections::BTreeSet;

const SIGKILL: i32 = 9;

pub fn notes(report: Report) -> Vec<String> {
    let limits = &report.recording.run.limits;
    let limited = totals::limited(report.recording, report.judgement);
    let mut notes = Vec::new();
    // For a job, the table of the ranks says how each ended.
    if report.judgement.job.is_none() {
        notes.extend(early_end(report.recording));
    }
    let devices = report.recording.processes.iter().flat_map(|process| &process.devices);
    let apis: BTreeSet<Api> = devices.map(|device| device.api).collect();
    if let Some(cap) = limits.max_in_flight {
        let uncapped: Vec<&Api> = apis.iter().filter(|api| api.kind_with(Role::Command).is_none()).collect();
        if uncapped.is_empty() || uncapped.len() < apis.len() {
            notes.extend(on_max_in_flight(cap, limited));
        }
        notes.extend(uncapped.iter().map(|api| format!("--max-in-flight does not apply to {}.", api.title())));
    }
    for api in apis.iter().filter(|api| limits.device_budget.is_some() && api.ignores_budget()) {
        notes.push(format!("--device-budget does not apply to {}.", api.title()));
    }
    if let Some(budget) = limits.device_budget
        && limited.refused > 0
    {
        let refused = counted(limited.refused, "allocation", "allocations");
        notes.push(format!("leakline refused {refused} past --device-budget {}.", bytes(budget as f64)));
    }
    if let Some(smallest) = report.judgement.smallest_leak.map(bytes) {
        notes.push(format!(
            "The heap was sampled: a leak of small blocks under {smallest} a pass could have gone unseen."
        ));
    }
    notes
}

/// Why the recording ends before the program would have.
fn early_end(recording: &Recording) -> Option<String> {
    let run = &recording.run;
    let signal = if run.exit == Exit::Signal(SIGKILL) { "SIGKILL, since SIGTERM was not enough" } else { "SIGTERM" };
    // Whoever has had a piece of code watched knows when that began and ended.
    if run.piece.is_some() && run.stop.is_some() {
        return None;
    }
    if let Some(Attachment { pid, age_seconds }) = run.attached {
        let (age, length) = (words::duration(age_seconds as f64), words::duration(run.seconds));
        let now = match (run.exit, run.stop) {
            (Exit::Running, Some(_)) => "It goes on unwatched.",
            (Exit::Running, None) => "It was still being watched when this was recorded.",
            _ => "Then it ended.",
        };
        return Some(format!("Process {pid} was watched for {length}, after it had run for {age}. {now}"));
    }
    Some(match run.stop {
        Some(Stop::HostLimit(used)) => {
            let (limit, used) = (bytes(run.limits.host_limit.unwrap_or(0) as f64), bytes(used as f64));
            format!(
                "The program passed --host-limit {limit}, with {used} resident, and leakline stopped it with {signal}."
            )
        }
        Some(Stop::TimeUp) => format!("The time was up (--for), and leakline stopped the program with {signal}."),
        Some(Stop::Detached(pid)) => format!("The time was up (--for). The program goes on unwatched, as pid {pid}."),
        None if run.exit == Exit::Running && !recording.cut_short => {
            let age = words::duration(run.seconds);
            format!("The program was still running when this was recorded, {age} after its start.")
        }
        None => return None,
    })
}

fn on_max_in_flight(cap: u32, limited: Limited) -> Vec<String> {
    let mut notes = vec![if limited.throttled {
        format!("Enqueues waited for --max-in-flight {cap}.")
    } else {
        format!("No queue reached --max-in-flight {cap}.")
    }];
    let exceptions = [
        (limited.gated, "it waited on a user event that was not set yet"),
        (limited.stalled, "its queue made no progress"),
    ];
    for (count, why) in exceptions.into_iter().filter(|&(count, _)| count > 0) {
        let times = if count == 1 { "once".into() } else { counted(count, "time", "times") };
        notes.push(format!("Work was let through past that cap {times}, since {why}."));
    }
    notes
}
