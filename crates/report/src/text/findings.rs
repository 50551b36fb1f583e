//! One cause, or one finding of another class, as text.

use super::{FAINT, STRONG, column_width};
use crate::Report;
use crate::wording::remarks::remarks;
use crate::wording::{cause, finding, holder, stack, total};
use leakline_analysis::topics::Topic;
use leakline_recording::FrameId;
use leakline_verdict::Finding;
use std::io::{self, Write};

/// The column at which the curve starts.
const CURVE_AT: usize = 60;
/// A holder that is longer than this gets a line for each step.
const WIDEST_PATH: usize = 108;
/// A function with a longer name does not widen the column of names.
const WIDEST_NAME: usize = 48;

/// A rising curve as eight bars.
fn sparkline(floor: &[f64]) -> String {
    const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
    let (first, last) = (floor[0], floor[floor.len() - 1]);
    let bar = |step: usize| {
        let value = floor[step * (floor.len() - 1) / (BARS.len() - 1)];
        let highest = BARS.len() - 1;
        let height = ((value - first) / (last - first) * highest as f64).round() as usize;
        BARS[height.min(highest)]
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
    if let Some(rate) = &cause::subtitle(topic) {
        writeln!(out, "   {rate}")?;
    }
    stacks_and_holder(report, found, out)?;
    for remark in &remarks(report, topic) {
        writeln!(out, "   {remark}")?;
    }
    if report.all {
        writeln!(out, "   {FAINT}id {}{FAINT:#}", topic.id())?;
    }
    let parts = if report.all && topic.parts.len() > 1 { &topic.parts[..] } else { &[] };
    for (index, part) in (1..).zip(parts) {
        writeln!(out, "\n   {STRONG}{number}.{index} {}{STRONG:#}", finding::title(part))?;
        stacks_and_holder(report, part, out)?;
        writeln!(out, "   {FAINT}id {}{FAINT:#}", part.id)?;
    }
    Ok(())
}

pub fn stacks_and_holder(report: Report, found: &Finding, out: &mut dyn Write) -> io::Result<()> {
    for (label, one) in finding::stacks(report, found) {
        write_stack(report, label, one, out)?;
    }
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
    let width = column_width(rows.iter().map(|(name, _)| name), WIDEST_NAME);
    for (index, (name, location)) in rows.iter().enumerate() {
        let label = if index == 0 { label } else { "" };
        writeln!(out, "{}", format!("   {FAINT}{label:8}{FAINT:#} {name:width$}  {location}").trim_end())?;
    }
    match stack::without_debug_info(report, frames) {
        Some(note) => writeln!(out, "   {FAINT}{:8} {note}{FAINT:#}", ""),
        None => Ok(()),
    }
}
