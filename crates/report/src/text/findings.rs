//! One cause, or one finding of another class, as text.

use super::{FAINT, STRONG};
use crate::Report;
use crate::topic::Topic;
use crate::wording::remarks::remarks;
use crate::wording::{cause, finding, holder, stack, total};
use leakline_recording::FrameId;
use leakline_verdict::Finding;
use std::io::{self, Write};

/// The column at which the curve starts.
const CURVE_AT: usize = 60;
/// A holder that is longer than this gets a line for each step.
const WIDEST_PATH: usize = 108;
const WIDEST_NAME: usize = 48;

fn sparkline(floor: &[f64]) -> String {
    const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
    let (first, last) = (floor[0], floor[floor.len() - 1]);
    let bar = |step: usize| {
        let value = floor[step * (floor.len() - 1) / (BARS.len() - 1)];
        BARS[(((value - first) / (last - first) * 7.0).round() as usize).min(7)]
    };
    (0..BARS.len()).map(bar).collect()
}

pub fn in_brief(report: Report, number: usize, topic: &Topic, out: &mut dyn Write) -> io::Result<()> {
    let place = stack::place(report, &topic.whole.stack);
    writeln!(out, "{number}. {}  {FAINT}{place}{FAINT:#}", cause::in_a_line(report, topic))
}

pub fn in_full(report: Report, number: usize, topic: &Topic, out: &mut dyn Write) -> io::Result<()> {
    let (title, found) = (format!("{number}. {}", cause::title(report, topic)), &topic.whole);
    write!(out, "{STRONG}{title}{STRONG:#}")?;
    if let Some(curve) = finding::curve(found).map(sparkline) {
        write!(out, "{:gap$}  {curve}", "", gap = CURVE_AT.saturating_sub(title.chars().count()))?;
    }
    writeln!(out, "{}", total::so_far(found).map(|so_far| format!("  {so_far}")).unwrap_or_default())?;
    cause::subtitle(topic).iter().try_for_each(|rate| writeln!(out, "   {rate}"))?;
    stacks_and_holder(report, found, out)?;
    remarks(report, topic).iter().try_for_each(|remark| writeln!(out, "   {remark}"))?;
    if report.all {
        writeln!(out, "   {FAINT}id {}{FAINT:#}", topic.id())?;
    }
    for (index, part) in (1..).zip(&topic.parts).filter(|_| report.all && topic.parts.len() > 1) {
        writeln!(out, "\n   {STRONG}{number}.{index} {}{STRONG:#}", finding::title(part))?;
        stacks_and_holder(report, part, out)?;
        writeln!(out, "   {FAINT}id {}{FAINT:#}", part.id)?;
    }
    Ok(())
}

pub fn stacks_and_holder(report: Report, found: &Finding, out: &mut dyn Write) -> io::Result<()> {
    finding::stacks(report, found).into_iter().try_for_each(|(label, one)| write_stack(report, label, one, out))?;
    match &found.held_by {
        Some(held_by) => {
            let path = holder::in_words(report, held_by);
            let path =
                if path.chars().count() > WIDEST_PATH { path.replace(" → ", "\n            → ") } else { path };
            writeln!(out, "   {FAINT}held by {FAINT:#} {path}")
        }
        None => Ok(()),
    }
}

pub fn write_stack(report: Report, label: &str, frames: &[FrameId], out: &mut dyn Write) -> io::Result<()> {
    let rows = stack::abridged(report, frames);
    let width =
        rows.iter().map(|(name, _)| name.chars().count()).filter(|&width| width <= WIDEST_NAME).max().unwrap_or(0);
    for (index, (name, location)) in rows.iter().enumerate() {
        let label = if index == 0 { label } else { "" };
        writeln!(out, "{}", format!("   {FAINT}{label:8}{FAINT:#} {name:width$}  {location}").trim_end())?;
    }
    match stack::without_debug_info(report, frames) {
        Some(note) => writeln!(out, "   {FAINT}{:8} {note}{FAINT:#}", ""),
        None => Ok(()),
    }
}
