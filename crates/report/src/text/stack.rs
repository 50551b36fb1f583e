//! A stack as text.

use super::FAINT;
use crate::Report;
use crate::words::{printable, short_function};
use leakline_recording::{Frame, FrameId, FrameKind, file_name};
use std::io::{self, Write};

/// Without `--all`, this many frames are shown at each end of a long stack.
const INNERMOST: usize = 4;
const OUTERMOST: usize = 2;
const WIDEST_NAME: usize = 48;

/// The frames worth showing: the device call, and everything that is not plumbing.
fn telling(report: Report, stack: &[FrameId]) -> Vec<FrameId> {
    let is_call = |id: FrameId| report.frame(id).kind == FrameKind::Api && report.frame(id).function.is_some();
    let kept: Vec<_> =
        stack.iter().copied().filter(|&id| is_call(id) || !report.judgement.plumbing[id as usize]).collect();
    if kept.is_empty() { stack.to_vec() } else { kept }
}

fn name(report: Report, frame: &Frame) -> String {
    let name = frame.function.as_deref().unwrap_or("?");
    printable(&if report.all { name.to_owned() } else { short_function(name) })
}

fn location(report: Report, frame: &Frame) -> String {
    printable(&match (&frame.file, report.module(frame)) {
        (Some(file), _) => {
            let file = if report.all { file } else { file_name(file) };
            frame.line.map_or(file.to_owned(), |line| format!("{file}:{line}"))
        }
        (None, Some(module)) => format!("{}+{:#x}", module.name(), frame.offset),
        (None, None) => String::new(),
    })
}

/// The innermost frame that is not plumbing, in a few words.
pub fn place(report: Report, stack: &[FrameId]) -> String {
    let own = stack.iter().find(|&&id| !report.judgement.plumbing[id as usize]).or(stack.first());
    own.map_or("an unknown place".into(), |&id| {
        format!("{} ({})", name(report, report.frame(id)), location(report, report.frame(id)))
    })
}

pub fn write(report: Report, label: &str, stack: &[FrameId], out: &mut dyn Write) -> io::Result<()> {
    let frames = if report.all { stack.to_vec() } else { telling(report, stack) };
    // Where control passes from one module to another is where the user's code comes in.
    let enters = |at: usize| report.frame(frames[at]).module != report.frame(frames[at - 1]).module;
    let crossings: Vec<usize> = (INNERMOST..frames.len()).rev().filter(|&at| enters(at)).take(2).collect();
    let is_shown = |at: usize| {
        report.all
            || frames.len() <= INNERMOST + OUTERMOST + 1
            || at < INNERMOST
            || at + OUTERMOST >= frames.len()
            || crossings.contains(&at)
    };

    let mut rows = Vec::new();
    for run in (0..frames.len()).collect::<Vec<_>>().chunk_by(|&a, &b| is_shown(a) == is_shown(b)) {
        if is_shown(run[0]) || run.len() == 1 {
            rows.extend(
                run.iter()
                    .map(|&at| (name(report, report.frame(frames[at])), location(report, report.frame(frames[at])))),
            );
        } else {
            rows.push(("…".into(), format!("{} more", run.len())));
        }
    }
    let width =
        rows.iter().map(|(name, _)| name.chars().count()).filter(|&width| width <= WIDEST_NAME).max().unwrap_or(0);
    for (index, (name, location)) in rows.iter().enumerate() {
        let label = if index == 0 { label } else { "" };
        writeln!(out, "{}", format!("   {FAINT}{label:8}{FAINT:#} {name:width$}  {location}").trim_end())?;
    }

    // For a stripped owner, the build id is what its vendor needs.
    let own = stack.iter().find(|&&id| !report.judgement.plumbing[id as usize]).map(|&id| report.frame(id));
    match own.filter(|frame| frame.file.is_none()).and_then(|frame| report.module(frame)) {
        Some(module) if !module.build_id.is_empty() => {
            writeln!(
                out,
                "   {FAINT}{:8} {} has no debug info; its build id is {}{FAINT:#}",
                "",
                printable(module.name()),
                printable(&module.build_id)
            )
        }
        _ => Ok(()),
    }
}
