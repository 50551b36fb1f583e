//! The text report: the verdict first, one screen, the user's own frames, and what to do next.
//!
//! It is written with colour codes. The caller's stream drops them where they are not wanted.

mod diff;
mod findings;

pub use diff::text_diff;

use crate::wording::incident::{self, Incident};
use crate::wording::{Line, Tone, answer, headline, job, rest, run};
use crate::{Report, words};
use anstyle::{AnsiColor, Style};
use leakline_analysis::topics::has_only_minor_news;
use leakline_verdict::Job;
use std::io::{self, Write};

const STRONG: Style = Style::new().bold();
const FAINT: Style = Style::new().dimmed();

/// Without `--all`, this many causes are shown in full, so that the report fits on a screen.
const IN_FULL: usize = 3;
/// This many more get one line each.
const IN_BRIEF: usize = 5;
/// A wider cell does not widen its column.
const WIDEST_CELL: usize = 40;
/// The column of the table of ranks that is coloured.
const VERDICT_COLUMN: usize = 1;

/// Writes the report as text.
pub fn text(report: Report, out: &mut dyn Write) -> io::Result<()> {
    let crashed = incident::crashed(report);
    if let Some(shared) = incident::shared_stream(report).filter(|_| crashed) {
        write_incident(report, &shared, out)?;
        writeln!(out)?;
    }
    for line in &headline::lines(report) {
        write_line(line, out)?;
    }
    if let Some(ranks) = &report.judgement.job {
        write_ranks(ranks, out)?;
    }
    if let Some(failure) = incident::out_of_memory(report) {
        writeln!(out)?;
        write_incident(report, &failure, out)?;
    }
    let shown = report.shown();
    for (index, topic) in shown.iter().enumerate() {
        if report.all || index <= IN_FULL {
            writeln!(out)?;
        }
        if report.all || index < IN_FULL {
            findings::in_full(report, index + 1, topic, out)?;
        } else if index < IN_FULL + IN_BRIEF {
            findings::in_brief(report, index + 1, topic, out)?;
        } else {
            writeln!(out, "   and {} more. --all shows them.", shown.len() - index)?;
            break;
        }
    }
    if let Some(shared) = incident::shared_stream(report).filter(|_| !crashed && report.all) {
        writeln!(out)?;
        write_incident(report, &shared, out)?;
    }
    footer(report, out)
}

fn style(tone: Tone) -> Style {
    match tone {
        Tone::Bad => AnsiColor::Red.on_default().bold(),
        Tone::Good => AnsiColor::Green.on_default().bold(),
        Tone::Unsure => AnsiColor::Yellow.on_default().bold(),
        Tone::Plain => STRONG,
    }
}

fn write_line(line: &Line, out: &mut dyn Write) -> io::Result<()> {
    if !line.label.is_empty() {
        write!(out, "{0}{1}{0:#}  ", style(line.tone), line.label)?;
    }
    writeln!(out, "{}", line.text)?;
    if let Some(basis) = &line.basis {
        writeln!(out, "{:indent$}{basis}", "", indent = line.label.len() + 2)?;
    }
    if let Some(advice) = &line.advice {
        writeln!(out, "{advice}")?;
    }
    Ok(())
}

fn write_ranks(ranks: &Job, out: &mut dyn Write) -> io::Result<()> {
    let (table, tones) = job::table(ranks);
    let widths: Vec<usize> = (0..table.headings.len())
        .map(|column| column_width(table.rows.iter().map(|row| &row[column]), WIDEST_CELL))
        .collect();
    writeln!(out)?;
    for (row, &tone) in table.rows.iter().zip(&tones) {
        let mut line = String::new();
        for (column, cell) in row.iter().enumerate() {
            let style = if column == VERDICT_COLUMN { style(tone) } else { Style::new() };
            let gap = widths[column].saturating_sub(cell.chars().count());
            line += &format!("{style}{cell}{style:#}{:gap$}  ", "");
        }
        writeln!(out, "   {}", line.trim_end())?;
    }
    Ok(())
}

/// The width of the widest cell, of those that are no wider than `widest`.
fn column_width<'a>(cells: impl Iterator<Item = &'a String>, widest: usize) -> usize {
    cells.map(|cell| cell.chars().count()).filter(|&width| width <= widest).max().unwrap_or(0)
}

fn write_incident(report: Report, incident: &Incident, out: &mut dyn Write) -> io::Result<()> {
    write_line(&incident.line, out)?;
    for (label, stack) in &incident.stacks {
        findings::write_stack(report, label, stack, out)?;
    }
    writeln!(out, "   {}", incident.remark)?;
    for item in &incident.items {
        writeln!(out, "     {item}")?;
    }
    Ok(())
}

fn footer(report: Report, out: &mut dyn Write) -> io::Result<()> {
    let (answers, mut lines) = answer::split_off(run::notes(report));
    // The answers may be all that the user came for, so they are not faint.
    for answer in &answers {
        writeln!(out, "\n{answer}")?;
    }
    let mut not_shown = rest::sentences(report);
    if let Some(last) = not_shown.last_mut() {
        last.push_str(" --all shows it.");
    }
    lines.extend(not_shown.into_iter().chain(incident::in_passing(report)).chain(run::memory(report)));
    if report.judgement.has_faults() && has_only_minor_news(report.judgement) && report.recording.run.piece.is_none() {
        lines.push("--check fails for a minor leak too, and --check=serious does not.".into());
    }
    if !report.all && !report.judgement.findings.is_empty() && !["", "/dev/null"].contains(&report.file) {
        lines.push(format!(
            "Next: leakline report {} --open",
            words::typed_on(&report.recording.run.system, report.file)
        ));
    }
    if let Some(job) = report.judgement.job.as_ref().filter(|_| !report.all && report.judgement.has_faults()) {
        lines.push(format!(
            "Next: add --open for charts, or report {} alone.",
            words::typed_on(&report.recording.run.system, &job.members[job.lead].file)
        ));
    }
    if !lines.is_empty() {
        writeln!(out, "\n{FAINT}{}{FAINT:#}", lines.join("\n"))?;
    }
    Ok(())
}
