//! The inside of a finding's card: its stacks with their source, its holder, and its growth.

use super::chart;
use super::page::{self, Text};
use crate::Report;
use crate::topic::Topic;
use crate::wording::{Tone, cause, finding, holder, stack, total};
use crate::words::{self, printable};
use leakline_recording::{Frame, FrameId, FrameKind, HeldBy, HolderKind};
use leakline_verdict::{Class, Finding};
use std::io::{self, Write};

/// A longer stack loses its middle.
const FRAMES: usize = 40;
/// A finding has no more stacks than this, and a path no more steps.
const STACKS: usize = 12;
const STEPS: usize = 32;

pub fn body(report: Report, topic: &Topic, remarks: Vec<String>, out: &mut dyn Write) -> io::Result<()> {
    let found = &topic.whole;
    write!(out, r#"<div class="columns"><div>"#)?;
    finding::stacks(report, found)
        .iter()
        .take(STACKS)
        .try_for_each(|(label, frames)| stack(report, label, frames, out))?;
    write!(out, "</div><aside>")?;
    if let Some(floor) = finding::curve(found) {
        growth(found, floor, out)?;
    }
    page::list("remarks", remarks, out)?;
    writeln!(out, r#"<p class="id">id {}</p></aside></div>"#, Text(topic.id()))?;
    found.held_by.iter().try_for_each(|held_by| path(report, found, held_by, out))?;
    let mut parts = cause::parts(report, topic);
    if !parts.rows.is_empty() {
        writeln!(out, "<details><summary>Its {} findings</summary>", parts.rows.len())?;
        let left_out = parts.rows.drain(page::ROWS.min(topic.parts.len())..).count();
        page::table("rows", &parts, left_out, |_| Tone::Plain, out)?;
        writeln!(out, "</details>")?;
    }
    Ok(())
}

fn growth(found: &Finding, floor: &[f64], out: &mut dyn Write) -> io::Result<()> {
    let top = floor.iter().copied().fold(0.0, f64::max);
    let caption = total::so_far(found).unwrap_or_else(|| finding::held(found));
    write!(out, r#"<h4>growth</h4><figure class="growth"><figcaption>{}</figcaption>"#, Text(&caption))?;
    write!(out, r#"<svg {} role="img" aria-label="The least that it held from each pass on">"#, chart::CANVAS)?;
    chart::area("", &vec![0.0; floor.len()], floor, top, out)?;
    let last = words::count(found.passes.unwrap_or(0));
    writeln!(out, r#"</svg><div class="ends"><span>pass 1</span><span>{last}</span></div></figure>"#)
}

pub fn stack(report: Report, label: &str, frames: &[FrameId], out: &mut dyn Write) -> io::Result<()> {
    let telling = stack::telling(report, frames);
    write!(out, r#"<h4>{label}</h4>"#)?;
    rows(report, &telling, true, out)?;
    if let Some(note) = stack::without_debug_info(report, frames) {
        write!(
            out,
            r#"<p class="faint">{}. <code>leakline report --symbols DIR</code> resolves it.</p>"#,
            Text(&note)
        )?;
    }
    if telling.len() < frames.len() {
        write!(out, r#"<details class="whole"><summary>All {} frames</summary>"#, frames.len())?;
        rows(Report { all: true, ..report }, frames, false, out)?;
        write!(out, "</details>")?;
    }
    Ok(())
}

/// With `with_source`, a frame whose source is known unfolds to it, and the first such frame starts unfolded.
fn rows(report: Report, frames: &[FrameId], with_source: bool, out: &mut dyn Write) -> io::Result<()> {
    write!(out, r#"<ol class="stack">"#)?;
    let (mut open, skipped) = (" open", FRAMES / 2..frames.len().saturating_sub(FRAMES / 2));
    for (at, &id) in frames.iter().enumerate() {
        if skipped.contains(&at) {
            if at == skipped.start {
                write!(out, r#"<li class="frame plumbing">… {} more</li>"#, skipped.len())?;
            }
            continue;
        }
        let frame = report.frame(id);
        let source = if with_source { stack::source(report, frame) } else { Vec::new() };
        if source.is_empty() {
            let class = if report.is_plumbing(id) && frame.kind != FrameKind::Api { " plumbing" } else { "" };
            write!(out, r#"<li class="frame{class}">{}</li>"#, row(report, frame))?;
            continue;
        }
        write!(out, r#"<li><details{open}><summary class="frame">{}</summary><pre>"#, row(report, frame))?;
        for (number, text) in source {
            let element = if Some(number) == frame.line { "mark" } else { "span" };
            write!(out, r#"<{element} data-line="{number}">{}</{element}>"#, Text(&text))?;
        }
        write!(out, "</pre></details></li>")?;
        open = "";
    }
    writeln!(out, "</ol>")
}

fn row(report: Report, frame: &Frame) -> String {
    let whole = Report { all: true, ..report };
    let title = format!("{} {}", stack::name(whole, frame), stack::location(whole, frame));
    let module = report.module(frame).filter(|_| frame.file.is_some() && frame.kind != FrameKind::Python);
    format!(
        r#"<b title="{}">{}</b> <span>{}</span> <i>{}</i>"#,
        Text(title.trim_end()),
        Text(&stack::name(report, frame)),
        Text(&stack::location(report, frame)),
        Text(&printable(module.map_or("", |module| module.name()))),
    )
}

/// The holder, as boxes with arrows between them that end at the leaked objects.
fn path(report: Report, found: &Finding, held_by: &HeldBy, out: &mut dyn Write) -> io::Result<()> {
    let sentence = holder::in_words(report, held_by);
    write!(out, r#"<h4>held by</h4><div class="path" role="group" aria-label="Held by {}">"#, Text(&sentence))?;
    let (lead, is_cycle) = (holder::lead(held_by), held_by.kind == HolderKind::Cycle);
    match (lead, held_by.path.is_empty()) {
        (Some(lead), true) => write!(out, r#"<div class="step lead"><b>{lead}</b></div>"#)?,
        (Some(lead), false) => write!(out, r#"<div class="group"><em>{lead}</em>"#)?,
        (None, _) => {}
    }
    let arrow = |sign: char| format!(r#"<span class="arrow" aria-hidden="true">{sign}</span>"#);
    for (at, step) in held_by.path.iter().take(STEPS).enumerate() {
        if at > 0 {
            write!(out, "{}", arrow(if is_cycle && held_by.path.len() == 2 { '⇄' } else { '→' }))?;
        }
        let (what, place) = holder::step(report, step);
        write!(out, r#"<div class="step{}"><b>{}</b>"#, if step.repeats { " repeats" } else { "" }, Text(&what))?;
        place.iter().try_for_each(|place| write!(out, " <span>{}</span>", Text(place)))?;
        if let Some(frame) = stack::own(report, &step.stack) {
            let line = stack::source(report, frame).into_iter().find(|&(number, _)| Some(number) == frame.line);
            line.iter().try_for_each(|(_, text)| write!(out, r#"<code title="{0}">{0}</code>"#, Text(text.trim())))?;
        }
        write!(out, "</div>")?;
    }
    if held_by.path.len() > STEPS {
        write!(out, "{}", arrow('…'))?;
    }
    if is_cycle && ![0, 2].contains(&held_by.path.len()) {
        write!(out, "{}", arrow('↺'))?;
    }
    if lead.is_some() && !held_by.path.is_empty() {
        write!(out, "</div>")?;
    }
    let points_nowhere = held_by.kind == HolderKind::Nothing && held_by.path.is_empty();
    if !points_nowhere && found.class != Class::Backlog {
        let made = stack::own(report, &found.stack).map(|frame| stack::location(report, frame)).unwrap_or_default();
        let what = if found.resource.is_host_memory() { "memory" } else { found.resource.name() };
        let what = format!("{} {what}", if found.is_minor() { "kept" } else { "leaked" });
        write!(out, r#"{}<div class="step held"><b>{what}</b> <span>from {}</span></div>"#, arrow('→'), Text(&made))?;
    }
    holder::doubt(held_by).iter().try_for_each(|doubt| write!(out, r#"<span class="faint">{doubt}</span>"#))?;
    writeln!(out, "</div>")
}
