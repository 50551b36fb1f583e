//! The comparison of two runs as a page.

use super::page::{self, Title};
use super::{ALL_CARDS, CARDS, Numbers, chart, finding};
use crate::Comparison;
use crate::wording::{Tone, diff, run};
use leakline_analysis::views;
use std::io::{self, Write};

/// Writes the comparison as an HTML page.
pub fn html_diff(comparison: Comparison, out: &mut dyn Write) -> io::Result<()> {
    let (headline, shown) = (diff::headline(comparison), comparison.changes());
    let title = format!("{}: {}, {}", run::program(comparison.after), headline.label, headline.text);
    let sections = [("changes", "Changes"), ("before", "Before"), ("after", "After")];
    page::begin(&title, &sections[usize::from(shown.is_empty())..], out)?;
    write!(out, r#"<section class="verdict">"#)?;
    page::line("h1", &headline, out)?;
    page::list("notes", diff::not_shown(comparison), out)?;
    writeln!(out, "</section>")?;
    page::table("runs", &diff::runs(comparison), 0, |_| Tone::Plain, out)?;

    if !shown.is_empty() {
        page::section("changes", "Changes", out)?;
        let rows = &shown[..shown.len().min(page::ROWS)];
        let tone = |row: usize| diff::label(rows[row].entry).0;
        page::table("changes", &diff::entries(comparison, rows), shown.len() - rows.len(), tone, out)?;
    }
    for changed in shown.iter().take(if comparison.after.all { ALL_CARDS } else { CARDS }) {
        let (tone, label) = diff::label(changed.entry);
        writeln!(out, r#"<article class="card finding {}">"#, page::tone(tone))?;
        writeln!(out, r#"<h3><span class="badge">{label}</span> {}</h3>"#, Title(&diff::title(comparison, changed)))?;
        finding::body(comparison.report_of(changed.entry), &changed.latest, diff::remarks(changed), out)?;
        writeln!(out, "</article>")?;
    }
    for (id, name, report) in [("before", "Before", comparison.before), ("after", "After", comparison.after)] {
        page::section(id, name, out)?;
        let charts = views::overview(report.recording, report.judgement).charts;
        for one in charts.iter().filter(|one| !one.panels.is_empty()) {
            chart::chart(report, &Numbers::new(report), one, charts.len() > 1, out)?;
        }
        page::facts(run::facts(report), out)?;
        page::table("modules", &run::modules(report, false), 0, |_| Tone::Plain, out)?;
    }
    page::end(out)
}
