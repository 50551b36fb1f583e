//! The JSON report. Fields are only ever added; `docs/reference.md` lists them.

use crate::Report;
use leakline_recording::{Exit, FrameId, FrameKind, Origin};
use leakline_verdict::{Failure, Finding, Holder};
use serde_json::{Value, json};
use std::io::{self, Write};

/// Writes the report as JSON.
pub fn json(report: Report, out: &mut dyn Write) -> io::Result<()> {
    let (judgement, recording) = (report.judgement, report.recording);
    let exit = match recording.run.exit {
        Exit::Status(status) => json!({ "status": status }),
        Exit::Signal(signal) => json!({ "signal": signal }),
        Exit::Running => Value::Null,
    };
    let devices: Vec<_> =
        recording.processes.iter().flat_map(|process| &process.devices).fold(Vec::new(), |mut all, device| {
            all.extend(Some(device).filter(|device| !all.contains(device)));
            all
        });
    let value = json!({
        "format": 1,
        "verdict": judgement.verdict,
        "passes": judgement.passes,
        "doubts": judgement.doubts,
        "notes": judgement.notes,
        "command": recording.run.command,
        "exit": exit,
        "heap": recording.run.heap,
        "devices": devices,
        "memory": judgement.memory.map(|memory| {
            let mut parts = json!(memory);
            parts["rss"] = memory.total().into();
            parts
        }),
        "shared_stream": judgement.shared_stream.as_ref().map(|shared| {
            json!({ "resource": shared.resource, "turns": shared.turns, "stacks": shared.stacks.each_ref().map(|one| stack(report, one)) })
        }),
        "out_of_memory": judgement.failure.as_ref().map(|one| failure(report, one)),
        "findings": judgement.findings.iter().map(|one| finding(report, one)).collect::<Vec<_>>(),
    });
    serde_json::to_writer_pretty(&mut *out, &value)?;
    writeln!(out)
}

/// Rounded to what the measurement can bear, and written as an integer where it is one.
fn rate(value: f64) -> Value {
    let rounded: f64 = if value >= 1e5 { value.round() } else { format!("{value:.4e}").parse().unwrap_or(value) };
    if rounded.fract() == 0.0 { json!(rounded as u64) } else { json!(rounded) }
}

fn finding(report: Report, finding: &Finding) -> Value {
    let process = &report.recording.processes[finding.process];
    let keeps = finding.keeps.iter().map(|(resource, kept)| {
        json!({ "resource": resource, "bytes_per_pass": rate(kept.bytes), "objects_per_pass": rate(kept.objects) })
    });
    json!({
        "id": finding.id,
        "class": finding.class,
        "resource": finding.resource,
        "bytes_per_pass": rate(finding.rate.bytes),
        "objects_per_pass": rate(finding.rate.objects),
        "driver_host_bytes_per_pass": rate(finding.driver_host_rate),
        "bytes": finding.held.bytes,
        "objects": finding.held.objects,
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
        "retains": finding.retains.iter().map(|retain| json!({ "stack": stack(report, retain) })).collect::<Vec<_>>(),
        "keeps": keeps.collect::<Vec<_>>(),
        "held_by": finding.peak_depth.map(|_| json!({ "kind": "command", "path": [] })),
        "consequence": finding.consequence,
        "peak_depth": finding.peak_depth,
        "misuse": finding.misuse.as_ref().map(|misuse| json!({
            "kind": misuse.kind,
            "count": misuse.count,
            "created": stack(report, &misuse.created),
            "other": stack(report, &misuse.other),
        })),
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
