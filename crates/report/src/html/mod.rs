//! One page that needs no other file and no network. All of it is there without scripts, which add the theme's switch,
//! the charts' readings and the flame graph's zoom. Its size is bounded, however many sites there are.

mod chart;
mod diff;
mod finding;
mod flame;
mod page;

pub use diff::html_diff;
pub use page::is_html_report;

use crate::Report;
use crate::topic::Topic;
use crate::wording::remarks::remarks;
use crate::wording::{self, Table, Tone, cause, headline, incident, job, owners, rest, run, stack};
use crate::words::counted;
use leakline_analysis::views::{self, OwnerGrowth, Standing};
use leakline_verdict::{Class, Finding};
use page::{Text, Title};
use std::collections::HashMap;
use std::io::{self, Write};

/// This many findings get a card, and with `--all` this many. The rest get a row.
const CARDS: usize = 20;
const ALL_CARDS: usize = 200;
/// So many lines of the peak are listed.
const PEAK_ROWS: usize = 20;
/// This many findings have a colour of their own in the style sheet.
const COLOURS: usize = 6;

/// Writes the report as an HTML page.
pub fn html(report: Report, out: &mut dyn Write) -> io::Result<()> {
    let mut overview = views::overview(report.recording, report.judgement);
    overview.charts.retain(|chart| !chart.panels.is_empty());
    let flames = views::flames(report.recording, report.judgement);
    let peak = views::peak(report.recording, report.judgement);
    let sections = [
        (!overview.charts.is_empty(), ("memory", "Memory")),
        (!report.judgement.findings.is_empty(), ("findings", "Findings")),
        (peak.is_some(), ("peak", "Peak")),
        (!overview.owners.is_empty(), ("owners", "Owners")),
        (!flames.is_empty(), ("flames", "Flame graph")),
        (true, ("run", "The run")),
    ];
    let sections: Vec<_> = sections.into_iter().filter_map(|(is_there, section)| is_there.then_some(section)).collect();
    page::begin(&format!("{}: {}", run::program(report), headline::in_brief(report)), &sections, out)?;

    let numbers = Numbers::new(report);
    headline(report, &numbers, out)?;
    if !overview.charts.is_empty() {
        page::section("memory", "Memory against passes", out)?;
        overview
            .charts
            .iter()
            .try_for_each(|one| chart::chart(report, &numbers, one, overview.charts.len() > 1, out))?;
    }
    if !report.judgement.findings.is_empty() {
        page::section("findings", "Findings", out)?;
        findings(report, &numbers, out)?;
    }
    if let Some(peak) = &peak {
        page::section("peak", "The device at its fullest", out)?;
        writeln!(out, r#"<p class="faint">{}</p>"#, Text(&wording::peak::caption(report, peak)))?;
        let table = wording::peak::table(report, peak, PEAK_ROWS);
        page::table("peak", &table, peak.lines.len() - table.rows.len(), |_| Tone::Plain, out)?;
    }
    if !overview.owners.is_empty() {
        page::section("owners", "Growth by owner", out)?;
        owners(report, &overview.owners, out)?;
    }
    if !flames.is_empty() {
        page::section("flames", "Flame graph of growth", out)?;
        flame::flames(report, &numbers, &flames, out)?;
    }
    page::section("run", "The run", out)?;
    the_run(report, out)?;
    page::end(out)
}

/// The causes and findings that have a card. Each has one number and one colour all through the page.
struct Numbers<'a> {
    /// The first has the number 1.
    cards: Vec<Topic<'a>>,
    /// Those that are shown, but only as a row.
    rows: Vec<Topic<'a>>,
    /// By the id of a finding.
    numbers: HashMap<&'a str, usize>,
}

impl<'a> Numbers<'a> {
    fn new(report: Report<'a>) -> Numbers<'a> {
        let mut cards = report.shown();
        let rows = cards.split_off(cards.len().min(if report.all { ALL_CARDS } else { CARDS }));
        let of_card = |(number, topic): (usize, &Topic<'a>)| {
            topic.parts.clone().into_iter().map(move |part| (&part.id[..], number))
        };
        Numbers { numbers: (1..).zip(&cards).flat_map(of_card).collect(), cards, rows }
    }

    fn of(&self, finding: &Finding) -> Option<usize> {
        self.numbers.get(&finding.id[..]).copied()
    }

    /// A class of the style sheet.
    fn colour(&self, found: &Finding) -> String {
        match self.of(found) {
            _ if found.class == Class::Backlog => "queue".into(),
            _ if found.is_minor() => "minor".into(),
            Some(number @ ..=COLOURS) if views::is_notable(found) => format!("c{number}"),
            _ if found.class == Class::Leak && found.is_fault() => "other".into(),
            _ => "rest".into(),
        }
    }
}

fn headline(report: Report, numbers: &Numbers, out: &mut dyn Write) -> io::Result<()> {
    write!(out, r#"<section class="verdict">"#)?;
    for (index, line) in headline::lines(report).iter().enumerate() {
        page::line(if index == 0 { "h1" } else { "p" }, line, out)?;
    }
    writeln!(out, r#"<p class="command">{}</p>"#, Text(&run::command(report)))?;
    write!(out, r#"<ol class="summary">"#)?;
    for (number, topic) in (1..).zip(&numbers.cards).filter(|(_, topic)| views::is_notable(&topic.whole)).take(3) {
        let (title, place) = (cause::in_a_line(report, topic), stack::place(report, &topic.whole.stack));
        write!(out, r#"<li><span class="number {}">{number}</span>"#, numbers.colour(&topic.whole))?;
        write!(
            out,
            r##"<a href="#finding-{number}">{}</a> <span class="faint">in {}</span></li>"##,
            Title(&title),
            Text(&place)
        )?;
    }
    writeln!(out, "</ol>")?;
    page::list("notes", [run::notes(report), rest::sentences(report)].concat(), out)?;
    writeln!(out, "</section>")?;
    if let Some((table, tones)) = report.judgement.job.as_ref().map(job::table) {
        page::table("ranks", &table, 0, |row| tones[row], out)?;
    }
    for incident in incident::all(report) {
        write!(out, r#"<article class="card">"#)?;
        page::line("h3", &incident.line, out)?;
        incident.stacks.iter().try_for_each(|(label, frames)| finding::stack(report, label, frames, out))?;
        writeln!(out, "<p>{}</p>", Text(&incident.remark))?;
        page::list("remarks", incident.items, out)?;
        writeln!(out, "</article>")?;
    }
    Ok(())
}

fn findings(report: Report, numbers: &Numbers, out: &mut dyn Write) -> io::Result<()> {
    for (number, topic) in (1..).zip(&numbers.cards) {
        writeln!(out, r#"<article class="card finding {}" id="finding-{number}">"#, numbers.colour(&topic.whole))?;
        writeln!(out, r#"<h3><span class="number">{number}</span>{}</h3>"#, Title(&cause::in_a_line(report, topic)))?;
        finding::body(report, topic, remarks(report, topic), out)?;
        writeln!(out, "</article>")?;
    }
    let in_rows = |findings: &[Topic], out: &mut dyn Write| {
        let row = |topic: &Topic| {
            let found = &topic.whole;
            let class = match found.excused {
                Some(_) => "excused",
                None if found.is_minor() => "minor",
                None => wording::finding::class(found.class),
            };
            vec![class.into(), cause::in_a_line(report, topic), stack::place(report, &found.stack)]
        };
        let rows = findings.iter().take(page::ROWS).map(row).collect();
        let table = Table { headings: &["Class", "Finding", "Where"], rows };
        page::table("rows", &table, findings.len() - table.rows.len(), |_| Tone::Plain, out)
    };
    in_rows(&numbers.rows, out)?;

    let quiet = report.topics(|found| !report.shows(found));
    if !quiet.is_empty() {
        writeln!(
            out,
            "<details><summary>{}</summary>",
            counted(quiet.len() as u64, "other finding", "other findings")
        )?;
        in_rows(&quiet, out)?;
        writeln!(out, "</details>")?;
    }
    Ok(())
}

fn owners(report: Report, owners: &[OwnerGrowth], out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, r#"<p class="faint">{}</p>"#, owners::caption(report))?;
    let tone = |row: usize| match owners[row].standing {
        Standing::Leaks | Standing::Misuses => Tone::Bad,
        Standing::Excused | Standing::Undecided => Tone::Unsure,
        Standing::Minor => Tone::Plain,
        // An owner is cleared only by a run that could have shown its leak.
        _ if report.judgement.doubts.is_empty() => Tone::Good,
        _ => Tone::Plain,
    };
    page::table("owners", &owners::table(owners), 0, tone, out)
}

fn the_run(report: Report, out: &mut dyn Write) -> io::Result<()> {
    let memory = run::memory(Report { all: true, ..report }).into_iter().map(|line| ("Memory", line));
    page::facts(run::facts(report).into_iter().chain(memory).collect(), out)?;
    page::list("notes", incident::in_passing(report), out)?;
    page::table("modules", &run::modules(report, false), 0, |_| Tone::Plain, out)?;
    let all = run::modules(report, true);
    if !all.rows.is_empty() {
        writeln!(out, "<details><summary>The build ids of all {} modules</summary>", all.rows.len())?;
        page::table("modules", &all, 0, |_| Tone::Plain, out)?;
        writeln!(out, "</details>")?;
    }
    Ok(())
}
