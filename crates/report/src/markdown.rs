//! A bug report that is ready to paste, in GitHub's flavour of Markdown.

use crate::wording::remarks::remarks;
use crate::wording::{
    Line, Table, answer, cause, diff, finding, headline, holder, incident, job, owners, rest, run, stack, total,
};
use crate::{Comparison, Report};
use leakline_analysis::diff::Change;
use leakline_analysis::topics::Topic;
use leakline_analysis::views;
use leakline_recording::FrameId;
use leakline_verdict::Finding;
use std::io::{self, Write};

/// Without `--all`, this many findings are shown in full, since trackers limit the size of a text.
const IN_FULL: usize = 5;
/// For the same reason, no table is longer than this.
const MAX_ROWS: usize = 20;
/// The names in a stack are padded to no more than this width.
const WIDEST_NAME: usize = 60;

/// Writes the report as Markdown.
pub fn markdown(report: Report, out: &mut dyn Write) -> io::Result<()> {
    let shown = report.shown();
    let title = match shown.iter().find(|topic| topic.whole.is_fault() && !topic.whole.is_minor()) {
        Some(worst) => cause::title(report, worst),
        None => format!("Memory of {}", run::program(report)),
    };
    writeln!(out, "## {}\n", escaped(&title))?;
    for line in &headline::lines(report) {
        write_line(line, out)?;
    }
    let (answers, notes) = answer::split_off(run::notes(report));
    list(answers.into_iter().chain(rest::sentences(report)), out)?;
    if let Some(ranks) = &report.judgement.job {
        table(report, &job::table(ranks).0, out)?;
    }
    for incident in incident::all(report) {
        write_line(&incident.line, out)?;
        for (label, stack) in &incident.stacks {
            write_stack(report, label, stack, out)?;
        }
        writeln!(out, "{}\n", escaped(&incident.remark))?;
        list(incident.items, out)?;
    }

    let (full, brief) = shown.split_at(shown.len().min(report.limit(IN_FULL)));
    for (number, topic) in (1..).zip(full) {
        let so_far = total::so_far(&topic.whole).map(|so_far| format!(": {so_far}")).unwrap_or_default();
        writeln!(out, "### {number}. {}{so_far}\n", escaped(&cause::title(report, topic)))?;
        if let Some(rate) = &cause::subtitle(topic) {
            writeln!(out, "{}\n", escaped(rate))?;
        }
        evidence(report, &topic.whole, out)?;
        list(remarks(report, topic), out)?;
        table(report, &cause::parts(report, topic), out)?;
    }
    if !brief.is_empty() {
        writeln!(out, "### Smaller findings\n")?;
        let row = |topic: &Topic| vec![cause::in_a_line(report, topic), stack::place(report, &topic.whole.stack)];
        table(report, &Table { headings: &["Finding", "Where"], rows: brief.iter().map(row).collect() }, out)?;
    }

    let owners = views::overview(report.recording, report.judgement).owners;
    if !owners.is_empty() {
        writeln!(out, "### Growth by owner\n")?;
        table(report, &owners::table(&owners), out)?;
        writeln!(out, "{}\n", owners::caption(report))?;
    }
    writeln!(out, "### To reproduce\n")?;
    code("sh", [format!("leakline run -- {}", run::command(report))], out)?;
    let facts = run::facts(report).into_iter().filter(|&(name, _)| name != "Command");
    list(facts.map(|(name, value)| format!("{name}: {value}")), out)?;
    table(report, &run::modules(report, report.all), out)?;
    list(notes.into_iter().chain(incident::in_passing(report)).chain(run::memory(report)), out)
}

/// Writes the comparison as Markdown.
pub fn markdown_diff(comparison: Comparison, out: &mut dyn Write) -> io::Result<()> {
    let (shown, after) = (comparison.changes(), comparison.after);
    writeln!(out, "## Leaks of {}, before and after\n", escaped(&run::program(after)))?;
    write_line(&diff::headline(comparison), out)?;
    table(after, &diff::entries(comparison, &shown), out)?;
    let of_note = shown.iter().filter(|changed| after.all || changed.entry.change <= Change::Unknown);
    for changed in of_note.take(after.limit(IN_FULL)) {
        writeln!(
            out,
            "### {}: {}\n",
            capital(diff::label(changed.entry).1),
            escaped(&diff::title(comparison, changed))
        )?;
        evidence(comparison.report_of(changed.entry), &changed.latest.whole, out)?;
        list(diff::remarks(changed), out)?;
    }
    writeln!(out, "### The runs\n")?;
    table(after, &diff::runs(comparison), out)?;
    list(diff::not_shown(comparison), out)
}

fn evidence(report: Report, found: &Finding, out: &mut dyn Write) -> io::Result<()> {
    for (label, stack) in finding::stacks(report, found) {
        write_stack(report, label, stack, out)?;
    }
    match &found.held_by {
        Some(held_by) => writeln!(out, "**Held by** {}\n", escaped(&holder::in_words(report, held_by))),
        None => Ok(()),
    }
}

fn write_line(line: &Line, out: &mut dyn Write) -> io::Result<()> {
    if !line.label.is_empty() {
        write!(out, "**{}**: ", line.label)?;
    }
    let basis = line.basis.as_ref().map(|basis| format!(" ({basis})")).unwrap_or_default();
    writeln!(out, "{}\n", escaped(&format!("{}{basis}", line.text)))?;
    if let Some(advice) = &line.advice {
        writeln!(out, "{}\n", escaped(advice))?;
    }
    Ok(())
}

fn write_stack(report: Report, label: &str, frames: &[FrameId], out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "**{}**\n", capital(label))?;
    let rows = stack::abridged(report, frames);
    let width = rows.iter().map(|(name, _)| name.chars().count()).max().unwrap_or(0).min(WIDEST_NAME);
    let mut lines: Vec<_> = rows.iter().map(|(name, location)| format!("{name:width$}  {location}")).collect();
    if let Some(own) = stack::own(report, frames) {
        let source = stack::source(report, own);
        if !source.is_empty() {
            lines.push(String::new());
        }
        let mark = |number| if Some(number) == own.line { '>' } else { ' ' };
        lines.extend(source.iter().map(|(number, line)| format!("{}{number:5} | {line}", mark(*number))));
    }
    code("text", lines, out)?;
    if let Some(note) = &stack::without_debug_info(report, frames) {
        writeln!(out, "{}.\n", escaped(note))?;
    }
    Ok(())
}

/// A block of code. Its fence is longer than any run of backticks inside it.
fn code(language: &str, lines: impl IntoIterator<Item = String>, out: &mut dyn Write) -> io::Result<()> {
    let body: String = lines.into_iter().map(|line| format!("{}\n", line.trim_end())).collect();
    let fence = "`".repeat(body.split(|c| c != '`').map(str::len).fold(2, usize::max) + 1);
    writeln!(out, "{fence}{language}\n{body}{fence}\n")
}

fn list(items: impl IntoIterator<Item = String>, out: &mut dyn Write) -> io::Result<()> {
    let body: String = items.into_iter().map(|item| format!("- {}\n", escaped(&item))).collect();
    if body.is_empty() { Ok(()) } else { writeln!(out, "{body}") }
}

fn table(report: Report, table: &Table, out: &mut dyn Write) -> io::Result<()> {
    if table.rows.is_empty() {
        return Ok(());
    }
    let (rows, rest) = table.rows.split_at(table.rows.len().min(report.limit(MAX_ROWS)));
    writeln!(out, "| {} |\n|{}", table.headings.join(" | "), "---|".repeat(table.headings.len()))?;
    for row in rows {
        writeln!(out, "| {} |", row.iter().map(|cell| escaped(cell)).collect::<Vec<_>>().join(" | "))?;
    }
    if rest.is_empty() { writeln!(out) } else { writeln!(out, "\nAnd {} more.\n", rest.len()) }
}

fn capital(word: &str) -> String {
    word.char_indices().map(|(at, c)| if at == 0 { c.to_ascii_uppercase() } else { c }).collect()
}

/// Escapes whatever could start markup or a link, and little else: people read this unrendered too.
fn escaped(plain: &str) -> String {
    let (plain, mut markdown) = (plain.trim(), String::new());
    for (at, c) in plain.char_indices() {
        let (before, after) = (&plain[..at], &plain[at + c.len_utf8()..]);
        let starts_block = before.bytes().all(|byte| byte.is_ascii_digit());
        let is_markup = match c {
            '\\' | '`' | '*' | '[' | ']' | '<' | '>' | '&' | '|' | '~' | '#' | '$' | '@' => true,
            '_' => !(before.ends_with(char::is_alphanumeric) && after.starts_with(char::is_alphanumeric)),
            ':' => after.starts_with("//"),
            '.' | ')' => before.ends_with("www") || starts_block && !after.starts_with(char::is_alphanumeric),
            '-' | '+' | '=' => at == 0,
            _ => false,
        };
        if is_markup {
            markdown.push('\\');
        }
        markdown.push(c);
    }
    markdown
}
