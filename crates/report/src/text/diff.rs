//! The comparison of two runs as text.

use super::{FAINT, STRONG, findings, style, write_line};
use crate::Comparison;
use crate::wording::{diff, headline, stack};
use crate::words::printable;
use leakline_analysis::diff::Change;
use std::io::{self, Write};

/// Without `--all`, this many entries are shown.
const ENTRIES: usize = 12;

/// Writes the comparison as text.
pub fn text_diff(comparison: Comparison, out: &mut dyn Write) -> io::Result<()> {
    write_line(&diff::headline(comparison), out)?;
    let (shown, all) = (comparison.changes(), comparison.after.all);
    for (index, changed) in shown.iter().enumerate() {
        let entry = changed.entry;
        if index == ENTRIES && !all {
            writeln!(out, "\n   and {} more. --all shows them.", shown.len() - index)?;
            break;
        }
        let ((tone, label), report) = (diff::label(entry), comparison.report_of(entry));
        writeln!(out, "\n{0}{label}:{0:#} {STRONG}{1}{STRONG:#}", style(tone), diff::title(comparison, changed))?;
        if all || entry.change <= Change::Worse {
            findings::stacks_and_holder(report, &changed.latest.whole, out)?;
        } else {
            writeln!(out, "   {FAINT}in{FAINT:#} {}", stack::place(report, &entry.latest.stack))?;
        }
        for remark in &diff::remarks(changed) {
            writeln!(out, "   {remark}")?;
        }
    }
    writeln!(out)?;
    if let Some(line) = diff::not_shown(comparison) {
        writeln!(out, "{FAINT}{line} --all shows it.{FAINT:#}")?;
    }
    for (name, report) in [("Before", comparison.before), ("After", comparison.after)] {
        writeln!(out, "{FAINT}{name} ({}): {}.{FAINT:#}", printable(report.file), headline::in_brief(report))?;
    }
    Ok(())
}
