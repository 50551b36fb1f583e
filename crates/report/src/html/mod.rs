//! One page that needs no other file and no network. All of it is there without scripts, which add the theme's switch,
//! the charts' readings and the flame graph's zoom. Its size is bounded, however many sites there are.
//!
//! It is built with maud, which escapes all text and attributes, so no name from the watched program can become markup.

mod cards;
mod chart;
mod diff;
mod finding;
mod flame;
mod page;
mod plot;

pub use diff::html_diff;
pub use page::is_html_report;

use crate::Report;
use crate::wording::remarks::remarks;
use crate::wording::{self, Table, Tone, cause, headline, incident, job, owners, rest, run, stack};
use crate::words::counted;
use cards::Cards;
use leakline_analysis::topics::{self, Topic, is_notable};
use leakline_analysis::views::{self, OwnerGrowth, Peak, Standing};
use maud::{Markup, html};
use page::Section;
use std::io::{self, Write};

/// So many lines of the peak are listed.
const PEAK_ROWS: usize = 20;
/// So many findings are listed right under the verdict.
const SUMMARY_ROWS: usize = 3;

/// Writes the report as an HTML page.
pub fn html(report: Report, out: &mut dyn Write) -> io::Result<()> {
    let cards = Cards::new(report);
    let mut overview = views::overview(report.recording, report.judgement);
    overview.charts.retain(|chart| !chart.panels.is_empty());
    let flames = views::flames(report.recording, report.judgement);

    let mut sections = Vec::new();
    let mut add = |id, link, heading, body| sections.push(Section { id, link, heading, body });
    if !overview.charts.is_empty() {
        add("memory", "Memory", "Memory against passes", chart::charts(report, &cards, &overview.charts));
    }
    if !report.judgement.findings.is_empty() {
        add("findings", "Findings", "Findings", findings(report, &cards));
    }
    if let Some(fullest) = views::peak(report.recording, report.judgement) {
        add("peak", "Peak", "The device at its fullest", peak(report, &fullest));
    }
    if !overview.owners.is_empty() {
        add("owners", "Owners", "Growth by owner", owners(report, &overview.owners));
    }
    if !flames.is_empty() {
        add("flames", "Flame graph", "Flame graph of growth", flame::flames(report, &cards, &flames));
    }
    add("run", "The run", "The run", the_run(report));

    let title = format!("{}: {}", run::program(report), headline::in_brief(report));
    let opening = html! { (verdict(report, &cards)) (ranks_and_incidents(report)) };
    out.write_all(page::document(&title, opening, &sections).into_string().as_bytes())
}

fn verdict(report: Report, cards: &Cards) -> Markup {
    let notable = (1..).zip(&cards.numbered).filter(|(_, topic)| is_notable(&topic.whole));
    html! {
        section.verdict {
            @for (index, line) in headline::lines(report).iter().enumerate() {
                @if index == 0 { h1 { (page::statement(line)) } } @else { p { (page::statement(line)) } }
                (page::basis_and_advice(line))
            }
            p.command { (run::command(report)) }
            ol.summary {
                @for (number, topic) in notable.take(SUMMARY_ROWS) {
                    li {
                        span.number.(cards.colour_of(&topic.whole)) { (number) }
                        a href={ "#finding-" (number) } { (page::title(&cause::in_a_line(report, topic))) }
                        " " span.faint { "in " (stack::place(report, &topic.whole.stack)) }
                    }
                }
            }
            (page::list("notes", &[run::notes(report), rest::sentences(report)].concat()))
        }
    }
}

fn ranks_and_incidents(report: Report) -> Markup {
    html! {
        @if let Some((table, tones)) = report.judgement.job.as_ref().map(job::table) {
            (page::table_with_tones("ranks", &table, 0, &tones))
        }
        @for incident in incident::all(report) {
            article.card {
                h3 { (page::statement(&incident.line)) }
                (page::basis_and_advice(&incident.line))
                @for (label, frames) in &incident.stacks { (finding::stack(report, label, frames)) }
                p { (incident.remark) }
                (page::list("remarks", &incident.items))
            }
        }
    }
}

fn findings(report: Report, cards: &Cards) -> Markup {
    let quiet = topics::topics(report.judgement, |finding| !report.shows(finding));
    html! {
        @for (number, topic) in (1..).zip(&cards.numbered) {
            article.card.finding.(cards.colour_of(&topic.whole)) id={ "finding-" (number) } {
                h3 { span.number { (number) } (page::title(&cause::in_a_line(report, topic))) }
                (finding::body(report, topic, &remarks(report, topic)))
            }
        }
        (in_rows(report, &cards.in_rows))
        @if !quiet.is_empty() {
            details {
                summary { (counted(quiet.len() as u64, "other finding", "other findings")) }
                (in_rows(report, &quiet))
            }
        }
    }
}

/// A table of findings that get no card.
fn in_rows(report: Report, topics: &[Topic]) -> Markup {
    let row = |topic: &Topic| {
        let finding = &topic.whole;
        let class = match finding.excused {
            Some(_) => "excused",
            None if finding.is_minor() => "minor",
            None => wording::finding::class(finding.class),
        };
        vec![class.into(), cause::in_a_line(report, topic), stack::place(report, &finding.stack)]
    };
    let rows = topics.iter().take(page::MAX_ROWS).map(row).collect();
    let table = Table { headings: &["Class", "Finding", "Where"], rows };
    page::table("rows", &table, topics.len() - table.rows.len())
}

fn peak(report: Report, peak: &Peak) -> Markup {
    let table = wording::peak::table(report, peak, PEAK_ROWS);
    html! {
        p.faint { (wording::peak::caption(report, peak)) }
        (page::table("peak", &table, peak.lines.len() - table.rows.len()))
    }
}

fn owners(report: Report, owners: &[OwnerGrowth]) -> Markup {
    let tone = |owner: &OwnerGrowth| match owner.standing {
        Standing::Leaks | Standing::Misuses => Tone::Bad,
        Standing::Excused | Standing::Undecided => Tone::Unsure,
        Standing::Minor => Tone::Plain,
        // An owner is cleared only by a run that could have shown its leak.
        _ if report.judgement.doubts.is_empty() => Tone::Good,
        _ => Tone::Plain,
    };
    let tones: Vec<Tone> = owners.iter().map(tone).collect();
    html! {
        p.faint { (owners::caption(report)) }
        (page::table_with_tones("owners", &owners::table(owners), 0, &tones))
    }
}

fn the_run(report: Report) -> Markup {
    let mut facts = run::facts(report);
    facts.extend(run::memory(Report { all: true, ..report }).into_iter().map(|line| ("Memory", line)));
    let all_modules = run::modules(report, true);
    html! {
        (page::facts(&facts))
        (page::list("notes", incident::in_passing(report).as_slice()))
        (page::table("modules", &run::modules(report, false), 0))
        @if !all_modules.rows.is_empty() {
            details {
                summary { "The build ids of all " (all_modules.rows.len()) " modules" }
                (page::table("modules", &all_modules, 0))
            }
        }
    }
}
