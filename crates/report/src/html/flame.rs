//! Flame graphs, with the callers on top. Each function is a button, which the script zooms to.

use super::cards::Cards;
use super::plot::{amount, name_of};
use crate::Report;
use crate::wording::stack;
use crate::words::printable;
use leakline_analysis::views::{Flame, FlameNode};
use maud::{Markup, html};

pub fn flames(report: Report, cards: &Cards, flames: &[Flame]) -> Markup {
    html! {
        p.faint {
            "What grew during the loop, under the functions that asked for it. Grey is not a leak. "
            "Click or press Enter to zoom in and Escape to zoom out; the arrow keys move."
        }
        @for flame in flames {
            @let name = name_of(flame.measure);
            @let rows = flame.nodes.iter().map(|node| node.depth + 1).max().unwrap_or(0);
            div.card {
                h4 { (name) " " small { (amount(flame.measure, flame.total)) } }
                div.flame role="group" aria-label={ (name) " by function" } style={ "--rows:" (rows) } {
                    @for (index, node) in flame.nodes.iter().enumerate() {
                        (button(report, cards, flame, node, index == 0))
                    }
                }
                p.reading.faint aria-live="polite" {}
            }
        }
    }
}

/// The Tab key stops only at the first button of a graph.
fn button(report: Report, cards: &Cards, flame: &Flame, node: &FlameNode, is_first: bool) -> Markup {
    let frame = report.frame(node.frame);
    let function = if frame.function.is_some() { stack::name(report, frame) } else { stack::location(report, frame) };
    let module = report.module(frame).map(|module| format!(" in {}", printable(module.name()))).unwrap_or_default();
    let (start, width) = (node.start / flame.total, node.value / flame.total);
    let title = format!("{function}{module}: {} ({:.1}%)", amount(flame.measure, node.value), width * 100.0);
    let style = format!("--x:{start:.5};--w:{width:.5};--d:{}", node.depth);
    let colour = cards.colour_of(&report.judgement.findings[node.finding]);
    let tab_index = if is_first { 0 } else { -1 };
    html! { button type="button" class=(colour) tabindex=(tab_index) title=(title) style=(style) { (function) } }
}
