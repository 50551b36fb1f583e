//! The inside of a finding's card: its stacks with their source, its holder, and its growth.

use super::{page, plot};
use crate::Report;
use crate::wording::{cause, finding, holder, stack, total};
use crate::words::{self, printable};
use leakline_analysis::topics::Topic;
use leakline_recording::{Frame, FrameId, FrameKind, HeldBy, HolderKind, Step};
use leakline_verdict::{Class, Finding};
use maud::{Markup, html};

/// A longer stack loses its middle.
const MAX_FRAMES: usize = 40;
/// A card has no more stacks than this.
const MAX_STACKS: usize = 12;
/// A longer path to a holder loses its end.
const MAX_STEPS: usize = 32;

pub fn body(report: Report, topic: &Topic, remarks: &[String]) -> Markup {
    let found = &topic.whole;
    let parts = cause::parts(report, topic);
    html! {
        div.columns {
            div {
                @for (label, frames) in finding::stacks(report, found).iter().take(MAX_STACKS) {
                    (stack(report, label, frames))
                }
            }
            aside {
                @if let Some(floor) = finding::curve(found) { (growth(found, floor)) }
                (page::list("remarks", remarks))
                p.id { "id " (topic.id()) }
            }
        }
        @if let Some(held_by) = &found.held_by { (path(report, found, held_by)) }
        @if !parts.rows.is_empty() {
            details {
                summary { "Its " (parts.rows.len()) " findings" }
                (page::table("rows", &parts, 0))
            }
        }
    }
}

fn growth(found: &Finding, floor: &[f64]) -> Markup {
    let top = floor.iter().copied().fold(0.0, f64::max);
    html! {
        h4 { "growth" }
        figure.growth {
            figcaption { (total::so_far(found).unwrap_or_else(|| finding::held(found))) }
            svg viewBox=(plot::VIEW_BOX) preserveAspectRatio="none" role="img"
                aria-label="The least that it held from each pass on"
            {
                (plot::area("", &vec![0.0; floor.len()], floor, top))
            }
            div.ends { span { "pass 1" } span { (words::count(found.passes.unwrap_or(0))) } }
        }
    }
}

/// The telling frames with their source, and all of the frames folded away below them.
pub fn stack(report: Report, label: &str, frames: &[FrameId]) -> Markup {
    let telling = stack::telling(report, frames);
    html! {
        h4 { (label) }
        (frame_list(report, &telling, true))
        @if let Some(note) = stack::without_debug_info(report, frames) {
            p.faint { (note) ". " code { "leakline report --symbols DIR" } " resolves it." }
        }
        @if telling.len() < frames.len() {
            details.whole {
                summary { "All " (frames.len()) " frames" }
                (frame_list(Report { all: true, ..report }, frames, false))
            }
        }
    }
}

/// With `with_source`, a frame whose source is known unfolds to it, and the first such frame starts unfolded.
fn frame_list(report: Report, frames: &[FrameId], with_source: bool) -> Markup {
    let skipped = MAX_FRAMES / 2..frames.len().saturating_sub(MAX_FRAMES / 2);
    let mut is_first_with_source = true;
    let mut items = Vec::new();
    for (index, &id) in frames.iter().enumerate() {
        if skipped.contains(&index) {
            if index == skipped.start {
                items.push(html! { li.frame.plumbing { "… " (skipped.len()) " more" } });
            }
            continue;
        }
        let frame = report.frame(id);
        let source = if with_source { stack::source(report, frame) } else { Vec::new() };
        if source.is_empty() {
            let is_faint = report.is_plumbing(id) && frame.kind != FrameKind::Api;
            items.push(html! { li.frame.plumbing[is_faint] { (frame_row(report, frame)) } });
        } else {
            items.push(frame_with_source(report, frame, &source, is_first_with_source));
            is_first_with_source = false;
        }
    }
    html! { ol.stack { @for item in items { (item) } } }
}

fn frame_with_source(report: Report, frame: &Frame, source: &[(u32, String)], is_open: bool) -> Markup {
    html! {
        li {
            details open[is_open] {
                summary.frame { (frame_row(report, frame)) }
                pre {
                    @for (number, text) in source {
                        @if Some(*number) == frame.line {
                            mark data-line=(number) { (text) }
                        } @else {
                            span data-line=(number) { (text) }
                        }
                    }
                }
            }
        }
    }
}

fn frame_row(report: Report, frame: &Frame) -> Markup {
    let in_full = Report { all: true, ..report };
    let title = format!("{} {}", stack::name(in_full, frame), stack::location(in_full, frame));
    // Without a file, the location names the module already.
    let module = report.module(frame).filter(|_| frame.file.is_some() && frame.kind != FrameKind::Python);
    html! {
        b title=(title.trim_end()) { (stack::name(report, frame)) }
        " " span { (stack::location(report, frame)) }
        " " i { @if let Some(module) = module { (printable(module.name())) } }
    }
}

/// The holder, as boxes with arrows between them that end at the leaked objects.
fn path(report: Report, found: &Finding, held_by: &HeldBy) -> Markup {
    let nothing_points_to_it = held_by.kind == HolderKind::Nothing && held_by.path.is_empty();
    html! {
        h4 { "held by" }
        div.path role="group" aria-label={ "Held by " (holder::in_words(report, held_by)) } {
            @match holder::lead(held_by) {
                Some(lead) if held_by.path.is_empty() => div.step.lead { b { (lead) } },
                Some(lead) => div.group { em { (lead) } (steps(report, held_by)) },
                None => (steps(report, held_by)),
            }
            @if !nothing_points_to_it && found.class != Class::Backlog { (arrow('→')) (held_objects(report, found)) }
            @if let Some(doubt) = holder::doubt(held_by) { span.faint { (doubt) } }
        }
    }
}

fn steps(report: Report, held_by: &HeldBy) -> Markup {
    let is_cycle = held_by.kind == HolderKind::Cycle;
    let is_pair = is_cycle && held_by.path.len() == 2;
    html! {
        @for (index, one) in held_by.path.iter().take(MAX_STEPS).enumerate() {
            @if index > 0 { (arrow(if is_pair { '⇄' } else { '→' })) }
            (step(report, one))
        }
        @if held_by.path.len() > MAX_STEPS { (arrow('…')) }
        @if is_cycle && !is_pair { (arrow('↺')) }
    }
}

fn step(report: Report, step: &Step) -> Markup {
    let (what, place) = holder::step(report, step);
    let own_line = stack::own(report, &step.stack)
        .and_then(|frame| stack::source(report, frame).into_iter().find(|&(number, _)| Some(number) == frame.line));
    html! {
        div.step.repeats[step.repeats] {
            b { (what) }
            @if let Some(place) = place { " " span { (place) } }
            @if let Some((_, text)) = own_line { code title=(text.trim()) { (text.trim()) } }
        }
    }
}

fn held_objects(report: Report, found: &Finding) -> Markup {
    let made_at = stack::own(report, &found.stack).map(|frame| stack::location(report, frame)).unwrap_or_default();
    let how = if found.is_minor() { "kept" } else { "leaked" };
    let what = if found.resource.is_host_memory() { "memory" } else { found.resource.name() };
    html! { div.step.held { b { (how) " " (what) } " " span { "from " (made_at) } } }
}

fn arrow(sign: char) -> Markup {
    html! { span.arrow aria-hidden="true" { (sign) } }
}
