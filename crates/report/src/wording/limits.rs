//! What the limits and the sampling of a run did.

use crate::Report;
use crate::words::{self, bytes, counted};
use leakline_recording::{Exit, Limited, Stop};

pub fn notes(report: Report) -> Vec<String> {
    let run = &report.recording.run;
    let limited: Vec<&Limited> = match &report.judgement.job {
        Some(job) => job.seen().flat_map(|(_, seen)| &seen.limited).collect(),
        None => report.recording.processes.iter().map(|process| &process.limited).collect(),
    };
    let sum = |part: fn(&Limited) -> u64| limited.iter().map(|one| part(one)).fold(0, u64::saturating_add);
    let after = words::duration(run.seconds);
    let how = if run.exit == Exit::Signal(9) { "SIGKILL, since SIGTERM was not enough" } else { "SIGTERM" };
    let mut notes = Vec::from_iter(match (run.stop, run.exit) {
        // The table of the ranks says how each ended.
        _ if report.judgement.job.is_some() => None,
        (Some(Stop::HostLimit(used)), _) => Some(format!(
            "The program passed --host-limit {}, with {} resident, and leakline stopped it with {how}.",
            bytes(run.limits.host_limit.unwrap_or(0) as f64),
            bytes(used as f64)
        )),
        (Some(Stop::TimeUp), _) => {
            Some(format!("The time was up (--for), and leakline stopped the program with {how}."))
        }
        (Some(Stop::Detached(pid)), _) => {
            Some(format!("The time was up (--for). The program goes on unwatched, as pid {pid}."))
        }
        (None, Exit::Running) if !report.recording.cut_short => {
            Some(format!("The program was still running when this was recorded, {after} after its start."))
        }
        _ => None,
    });
    let mut say = |wanted: bool, note: String| notes.extend(wanted.then_some(note));
    if let Some(cap) = run.limits.max_in_flight {
        let (gated, stalled) = (sum(|limited| limited.gated), sum(|limited| limited.stalled));
        let times = |count| if count == 1 { "once".into() } else { counted(count, "time", "times") };
        match sum(|limited| limited.throttled.into()) {
            0 => say(true, format!("No queue reached --max-in-flight {cap}.")),
            _ => say(true, format!("Enqueues waited for --max-in-flight {cap}.")),
        }
        say(
            gated > 0,
            format!(
                "Work was let through past that cap {}, since it waited on a user event that was not set yet.",
                times(gated)
            ),
        );
        say(
            stalled > 0,
            format!("Work was let through past that cap {}, since its queue made no progress.", times(stalled)),
        );
    }
    if let (Some(budget), refused @ 1..) = (run.limits.device_budget, sum(|limited| limited.refused)) {
        let refused = counted(refused, "allocation", "allocations");
        say(true, format!("leakline refused {refused} past --device-budget {}.", bytes(budget as f64)));
    }
    if let Some(smallest) = report.judgement.smallest_leak {
        say(
            true,
            format!(
                "The heap was sampled: a leak of small blocks under {} a pass could have gone unseen.",
                bytes(smallest)
            ),
        );
    }
    notes
}
