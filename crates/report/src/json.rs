//! The JSON report. Fields are only ever added; `docs/reference.md` lists them.

use crate::words::steers;
use crate::{Comparison, Report, wording};
use leakline_analysis::diff::Entry;
use leakline_analysis::topics::{Topic, is_notable};
use leakline_analysis::views::{self, Peak};
use leakline_recording::{Amount, Exit, FrameId, FrameKind, HeldBy, Origin, Step, Stop};
use leakline_verdict::{Cause, Failure, Finding, Holder, Job, Judgement, Member, Share, SharedStream, Spread};
use serde_json::{Value, json};
use std::io::{self, Write};

/// So many lines of the peak are listed.
const PEAK_LINES: usize = 20;

/// A device's number stands under the name of its API.
fn device(device: &leakline_recording::Device) -> Value {
    let mut value = json!(device);
    if let Some(number) = value.as_object_mut().and_then(|fields| fields.shift_remove("number")) {
        value[device.api.name()] = number;
    }
    value
}

/// Writes the report as JSON.
pub fn json(report: Report, out: &mut dyn Write) -> io::Result<()> {
    let (judgement, recording) = (report.judgement, report.recording);
    let mut devices = Vec::new();
    for device in recording.processes.iter().flat_map(|process| &process.devices) {
        if !devices.contains(&device) {
            devices.push(device);
        }
    }
    let mut value = json!({
        "format": 1,
        "verdict": judgement.verdict,
        "severity": judgement.severity,
        "passes": judgement.passes,
        "loop": counted_loop(report),
        "doubts": doubts(judgement),
        "notes": ([wording::limits::notes(report), wording::note::notes(judgement)].concat()),
        "command": recording.run.command,
        "exit": exit(recording.run.exit),
        "heap": recording.run.heap,
        "smallest_leak_bytes_per_pass": judgement.smallest_leak.map(rate),
        "seconds": recording.run.seconds,
        "limits": recording.run.limits,
        "stop": recording.run.stop.map(stop),
        "attached": recording.run.attached,
        "version": recording.run.version,
        "system": Some(&recording.run.system).filter(|system| !system.is_empty()),
        "environment": recording.run.environment,
        "devices": devices.into_iter().map(device).collect::<Vec<_>>(),
        "memory": judgement.memory.map(|memory| {
            let mut parts = json!(memory);
            parts["rss"] = memory.total().into();
            parts
        }),
        "commit": judgement.commit.map(|commit| {
            let mut parts = json!(commit);
            parts["size"] = commit.total().into();
            parts
        }),
        "shared_stream": judgement.shared_stream.as_ref().map(|shared| shared_stream(report, shared)),
        "out_of_memory": judgement.failure.as_ref().map(|one| failure(report, one)),
        "peak": views::peak(recording, judgement).map(|fullest| peak(report, &fullest)),
        "causes": judgement.causes.iter().map(|one| cause(report, one)).collect::<Vec<_>>(),
        "findings": judgement.findings.iter().map(|one| finding(report, one)).collect::<Vec<_>>(),
    });
    if let Some(job) = &judgement.job {
        value["ranks"] = job.members.iter().map(member).collect();
        value["missing_ranks"] = job.missing.iter().map(|ranks| json!([ranks.start(), ranks.end()])).collect();
    }
    write(&value, out)
}

fn shared_stream(report: Report, shared: &SharedStream) -> Value {
    let stacks = shared.stacks.each_ref().map(|frames| stack(report, frames));
    json!({ "resource": shared.resource, "turns": shared.turns, "stacks": stacks })
}

fn peak(report: Report, peak: &Peak) -> Value {
    let line = |&(Amount { bytes, objects }, frames): &(Amount, &[FrameId])| {
        let stack = stack(report, frames);
        json!({ "bytes": bytes, "objects": objects, "stack": stack })
    };
    let lines: Vec<_> = peak.lines.iter().take(PEAK_LINES).map(line).collect();
    json!({ "bytes": peak.bytes, "pass": peak.pass, "lines": lines })
}

fn cause(report: Report, cause: &Cause) -> Value {
    let topic = Topic::of_cause(report.judgement, cause);
    json!({
        "id": cause.id,
        "severity": cause.severity,
        "findings": topic.parts.iter().map(|part| &part.id).collect::<Vec<_>>(),
        "held_by": topic.whole.held_by.as_ref().map(|one| held_by(report, one)),
        "owner": topic.whole.owner,
        "bytes_per_pass": rate(topic.whole.rate.bytes),
        "gained_bytes": topic.whole.gained,
        "fix": topic.whole.habit.map(|habit| habit.fix),
    })
}

fn counted_loop(report: Report) -> Option<Value> {
    let frames = report.judgement.pass_stack.as_ref()?;
    Some(json!({ "passes": report.judgement.passes, "stack": stack(report, frames) }))
}

fn doubts(judgement: &Judgement) -> Value {
    wording::doubt::doubts(judgement).iter().map(|doubt| json!({ "why": doubt.why, "advice": doubt.advice })).collect()
}

fn exit(exit: Exit) -> Value {
    match exit {
        Exit::Status(status) => json!({ "status": status }),
        Exit::Signal(signal) => json!({ "signal": signal }),
        Exit::Running | Exit::Unknown => Value::Null,
    }
}

fn stop(stop: Stop) -> &'static str {
    match stop {
        Stop::HostLimit(_) => "host_limit",
        Stop::TimeUp => "time_up",
        Stop::Detached(_) => "detached",
    }
}

fn member(member: &Member) -> Value {
    let seen = member.seen.as_ref().ok();
    json!({
        "rank": member.rank,
        "file": member.file,
        "host": member.host,
        "verdict": wording::job::verdict(member),
        "severity": seen.and_then(|seen| seen.severity),
        "passes": seen.and_then(|seen| seen.passes),
        "exit": seen.map(|seen| exit(seen.exit)),
        "stop": seen.and_then(|seen| seen.stop).map(stop),
        "error": member.seen.as_ref().err(),
    })
}

fn shares(job: &Job, spread: &Spread) -> Value {
    let share = |share: &Share| {
        json!({
            "rank": job.members[share.member].rank,
            "file": job.members[share.member].file,
            "bytes_per_pass": rate(share.rate.bytes),
            "objects_per_pass": rate(share.rate.objects),
            "worst": share.member == spread.worst,
            "times_usual": share.far.map(rate),
        })
    };
    spread.shares.iter().map(share).collect()
}

/// Writes the comparison as JSON.
pub fn json_diff(comparison: Comparison, out: &mut dyn Write) -> io::Result<()> {
    let run = |report| {
        let Report { recording, judgement, file, .. } = report;
        json!({
            "file": file,
            "command": recording.run.command,
            "verdict": judgement.verdict,
            "severity": judgement.severity,
            "passes": judgement.passes,
            "loop": counted_loop(report),
            "doubts": doubts(judgement),
        })
    };
    let change = |entry: &Entry| {
        json!({
            "change": entry.change,
            "counts": entry.counts(),
            "cause": entry.cause.map(|cause| &cause.id),
            "ratio": entry.ratio.map(rate),
            "pass_ratio": rate(entry.pass_ratio),
            "blind": entry.blindness,
            "before": entry.before.map(|one| finding(comparison.before, one)),
            "after": entry.after.map(|one| finding(comparison.after, one)),
        })
    };
    let value = json!({
        "format": 1,
        "outcome": comparison.diff.outcome,
        "serious_outcome": comparison.diff.serious_outcome,
        "before": run(comparison.before),
        "after": run(comparison.after),
        "changes": comparison.diff.entries.iter().map(change).collect::<Vec<_>>(),
    });
    write(&value, out)
}

/// JSON lets some characters that steer a terminal stand as they are. Here they are escaped too.
pub(crate) fn write(value: &Value, out: &mut dyn Write) -> io::Result<()> {
    let text = serde_json::to_string_pretty(value)?;
    let mut written = 0;
    for (at, c) in text.char_indices().filter(|&(_, c)| c != '\n' && steers(c)) {
        write!(out, "{}\\u{:04x}", &text[written..at], u32::from(c))?;
        written = at + c.len_utf8();
    }
    writeln!(out, "{}", &text[written..])
}

/// A rate to five digits, which is all that the measurement can bear, or to the nearest whole number if it has more.
/// It is written as an integer where it is one.
pub(crate) fn rate(value: f64) -> Value {
    let rounded: f64 = if value >= 1e5 { value.round() } else { format!("{value:.4e}").parse().unwrap_or(value) };
    if rounded.fract() == 0.0 { json!(rounded as u64) } else { json!(rounded) }
}

fn finding(report: Report, finding: &Finding) -> Value {
    let process = &report.recording.processes[finding.process];
    let keeps = finding.keeps.iter().map(|(resource, kept)| {
        json!({ "resource": resource, "bytes_per_pass": rate(kept.bytes), "objects_per_pass": rate(kept.objects) })
    });
    let mut value = json!({
        "id": finding.id,
        "class": finding.class,
        "severity": finding.severity,
        "resource": finding.resource,
        "bytes_per_pass": rate(finding.rate.bytes),
        "objects_per_pass": rate(finding.rate.objects),
        "bytes_per_second": finding.seconds_per_pass.map(|seconds| rate(finding.rate.bytes / seconds)),
        "objects_per_second": finding.seconds_per_pass.map(|seconds| rate(finding.rate.objects / seconds)),
        "estimated": finding.error.is_some(),
        "relative_error": finding.error.map(rate),
        "driver_host_bytes_per_pass": rate(finding.driver_host_rate),
        "bytes": finding.held.bytes,
        "objects": finding.held.objects,
        "gained_bytes": finding.gained,
        "resident": finding.resident,
        "lost": finding.lost,
        "undecided": finding.undecided,
        "passes": finding.passes,
        "phase": finding.phase,
        "device": finding.device,
        "handle": finding.is_handle,
        "garbage": finding.is_garbage,
        "slowing": finding.slowing,
        "excused": finding.excused,
        "owner": finding.owner,
        "process": { "pid": process.pid, "executable": process.executable, "count": finding.processes },
        "stack": stack(report, &finding.stack),
        "sites": finding.sites.len(),
        "folded_stacks": finding.folded_stacks,
        "retains": finding.retains.iter().map(|retain| json!({ "stack": stack(report, retain) })).collect::<Vec<_>>(),
        "keeps": keeps.collect::<Vec<_>>(),
        "held_by": finding.held_by.as_ref().map(|one| held_by(report, one)),
        "consequence": finding.consequence,
        "peak_depth": finding.peak_depth,
        "misuse": finding.misuse.as_ref().map(|misuse| json!({
            "kind": misuse.kind,
            "count": misuse.count,
            "created": stack(report, &misuse.created),
            "other": stack(report, &misuse.other),
        })),
    });
    value["kept"] = json!(finding.is_kept);
    value["fix"] = json!(finding.habit.as_ref().map(|habit| &habit.fix));
    value["names"] = json!(finding.names);
    value["counted_elsewhere"] = json!(finding.is_counted_elsewhere);
    if let Some((job, spread)) = report.judgement.job.as_ref().zip(finding.spread.as_ref()) {
        // Start-up leaves hundreds of quiet findings on every rank.
        value["rank_count"] = spread.shares.len().into();
        value["ranks"] = if report.all || is_notable(finding) || finding.excused.is_some() {
            shares(job, spread)
        } else {
            Value::Null
        };
    }
    value
}

fn held_by(report: Report, held_by: &HeldBy) -> Value {
    let step = |step: &Step| {
        json!({
            "kind": step.kind,
            "name": step.name,
            "module": step.module,
            "repeats": step.repeats,
            "stack": stack(report, &step.stack),
        })
    };
    json!({
        "kind": held_by.kind,
        "path": held_by.path.iter().map(step).collect::<Vec<_>>(),
        "sampled": held_by.sampled,
        "agreeing": held_by.agreeing,
    })
}

fn failure(report: Report, failure: &Failure) -> Value {
    let holder = |holder: &Holder| {
        json!({
            "resource": holder.resource,
            "bytes": holder.amount.bytes,
            "objects": holder.amount.objects,
            "owner": holder.owner,
            "held_by_commands": holder.by_commands,
            "stack": stack(report, &holder.stack),
        })
    };
    json!({
        "error": failure.error,
        "bytes": failure.bytes,
        "count": failure.count,
        "stack": stack(report, &failure.stack),
        "device_bytes": failure.device_bytes,
        "holders": failure.holders.iter().map(holder).collect::<Vec<_>>(),
    })
}

/// Without `--all`, a stack with Python's frames leaves out the interpreter's own.
fn stack(report: Report, stack: &[FrameId]) -> Value {
    let frame = |&id: &FrameId| {
        let (frame, module) = (report.frame(id), report.module(report.frame(id)));
        json!({
            "function": frame.function,
            "file": frame.file,
            "line": frame.line,
            "module": module.map(|module| module.name()),
            "offset": module.filter(|_| frame.kind != FrameKind::Python).map(|_| format!("{:#x}", frame.offset)),
            "build_id": module.map(|module| &module.build_id).filter(|id| !id.is_empty()),
            "inlined": frame.kind == FrameKind::Inlined,
            "plumbing": report.judgement.plumbing[id as usize],
        })
    };
    let is_interpreters =
        |id: FrameId| report.module(report.frame(id)).is_some_and(|module| module.origin == Origin::Interpreter);
    let has_python = stack.iter().any(|&id| report.frame(id).kind == FrameKind::Python);
    stack.iter().filter(|&&id| report.all || !has_python || !is_interpreters(id)).map(frame).collect()
}
