//! The comparison of two runs as a page.

use super::cards::{Cards, max_cards};
use super::page::{self, Section};
use super::{chart, finding};
use crate::wording::{Tone, diff, run};
use crate::{Comparison, Report};
use leakline_analysis::diff::Changed;
use leakline_analysis::views;
use maud::{Markup, html};
use std::io::{self, Write};

/// Writes the comparison as an HTML page.
pub fn html_diff(comparison: Comparison, out: &mut dyn Write) -> io::Result<()> {
    let headline = diff::headline(comparison);
    let opening = html! {
        section.verdict {
            h1 { (page::statement(&headline)) }
            (page::basis_and_advice(&headline))
            (page::list("notes", diff::not_shown(comparison).as_slice()))
        }
        (page::table("runs", &diff::runs(comparison), 0))
    };

    let mut sections = Vec::new();
    let mut add = |id, name, body| sections.push(Section { id, link: name, heading: name, body });
    let shown = comparison.changes();
    if !shown.is_empty() {
        add("changes", "Changes", changes(comparison, &shown));
    }
    add("before", "Before", one_run(comparison.before));
    add("after", "After", one_run(comparison.after));

    let title = format!("{}: {}, {}", run::program(comparison.after), headline.label, headline.text);
    out.write_all(page::document(&title, opening, &sections).into_string().as_bytes())
}

/// A table of the changes, and then a card for each of the worst.
fn changes(comparison: Comparison, shown: &[Changed]) -> Markup {
    let listed = &shown[..shown.len().min(page::MAX_ROWS)];
    let tones: Vec<Tone> = listed.iter().map(|changed| diff::label(changed.entry).0).collect();
    html! {
        (page::table_with_tones("changes", &diff::entries(comparison, listed), shown.len() - listed.len(), &tones))
        @for changed in shown.iter().take(max_cards(comparison.after)) {
            @let (tone, label) = diff::label(changed.entry);
            article.card.finding.(page::class_of(tone)) {
                h3 { span.badge { (label) } " " (page::title(&diff::title(comparison, changed))) }
                (finding::body(comparison.report_of(changed.entry), &changed.latest, &diff::remarks(changed)))
            }
        }
    }
}

fn one_run(report: Report) -> Markup {
    let charts = views::overview(report.recording, report.judgement).charts;
    html! {
        (chart::charts(report, &Cards::new(report), &charts))
        (page::facts(&run::facts(report)))
        (page::table("modules", &run::modules(report, false), 0))
    }
}
