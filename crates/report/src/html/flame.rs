//! Flame graphs, with the callers on top. Each function is a button, which the script zooms to.

use super::page::Text;
use super::{Numbers, chart};
use crate::Report;
use crate::wording::stack;
use crate::words::printable;
use leakline_analysis::views::Flame;
use std::io::{self, Write};

pub fn flames(report: Report, numbers: &Numbers, flames: &[Flame], out: &mut dyn Write) -> io::Result<()> {
    writeln!(
        out,
        r#"<p class="faint">What grew during the loop, under the functions that asked for it. Grey is not a leak.
Click or press Enter to zoom in and Escape to zoom out; the arrow keys move.</p>"#
    )?;
    for flame in flames {
        let (name, total) = (chart::name(flame.measure), chart::amount(flame.measure, flame.total));
        let rows = flame.nodes.iter().map(|node| node.depth + 1).max().unwrap_or(0);
        write!(out, r#"<div class="card"><h4>{name} <small>{total}</small></h4>"#)?;
        writeln!(out, r#"<div class="flame" role="group" aria-label="{name} by function" style="--rows:{rows}">"#)?;
        for (index, node) in flame.nodes.iter().enumerate() {
            let frame = report.frame(node.frame);
            let function =
                if frame.function.is_some() { stack::name(report, frame) } else { stack::location(report, frame) };
            let module =
                report.module(frame).map(|module| format!(" in {}", printable(module.name()))).unwrap_or_default();
            let (start, width) = (node.start / flame.total, node.value / flame.total);
            let title =
                format!("{function}{module}: {} ({:.1}%)", chart::amount(flame.measure, node.value), width * 100.0);
            write!(
                out,
                r#"<button type="button" class="{}" "#,
                numbers.colour(&report.judgement.findings[node.finding])
            )?;
            write!(out, r#"tabindex="{}" title="{}" "#, if index == 0 { 0 } else { -1 }, Text(&title))?;
            writeln!(out, r#"style="--x:{start:.5};--w:{width:.5};--d:{}">{}</button>"#, node.depth, Text(&function))?;
        }
        writeln!(out, r#"</div><p class="reading faint" aria-live="polite"></p></div>"#)?;
    }
    Ok(())
}
