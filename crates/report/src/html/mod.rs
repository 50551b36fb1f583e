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
use crate::wording::remarks::remarks;
use crate::wording::{self, Table, Tone, headline, incident, job, owners, rest, run, stack};
use crate::words::counted;
use leakline_analysis::views::{self, OwnerGrowth, Standing};
use leakline_verdict::{Class, Finding};
use page::Text;
use std::io::{self, Write};

/// This many findings get a card, and with `--all` this many. The rest get a row.
const CARDS: usize = 20;
const ALL_CARDS: usize = 200;
/// This many findings have a colour of their own in the style sheet.
const COLOURS: usize = 6;

/// Writes the report as an HTML page.
pub fn html(report: Report, out: &mut dyn Write) -> io::Result<()> {
    let mut overview = views::overview(report.recording, report.judgement);
    overview.charts.retain(|chart| !chart.panels.is_empty());
    let flames = views::flames(report.recording, report.judgement);
    let sections = [
        (!overview.charts.is_empty(), ("memory", "Memory")),
        (!report.judgement.findings.is_empty(), ("findings", "Findings")),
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

/// The findings that have a card. A finding has one number and one colour all through the page.
struct Numbers {
    /// Indices into the judgement's findings, in order. The first has the number 1.
    cards: Vec<usize>,
}

impl Numbers {
    fn new(report: Report) -> Numbers {
        let shown = (0..report.judgement.findings.len()).filter(|&at| report.shows(&report.judgement.findings[at]));
        Numbers { cards: shown.take(if report.all { ALL_CARDS } else { CARDS }).collect() }
    }

    fn of(&self, finding: usize) -> Option<usize> {
        self.cards.binary_search(&finding).ok().map(|at| at + 1)
    }

    /// A class of the style sheet.
    fn colour(&self, report: Report, finding: usize) -> String {
        let found = &report.judgement.findings[finding];
        match self.of(finding) {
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
    let cards = (1..).zip(&numbers.cards).map(|(number, &at)| (number, at, &report.judgement.findings[at]));
    for (number, at, found) in cards.filter(|(.., found)| views::is_notable(found)).take(3) {
        let (title, place) = (wording::finding::title(found), stack::place(report, &found.stack));
        write!(out, r#"<li><span class="number {}">{number}</span>"#, numbers.colour(report, at))?;
        write!(
            out,
            r##"<a href="#finding-{number}">{}</a> <span class="faint">in {}</span></li>"##,
            Text(&title),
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
    for (number, &at) in (1..).zip(&numbers.cards) {
        let (found, colour) = (&report.judgement.findings[at], numbers.colour(report, at));
        writeln!(out, r#"<article class="card finding {colour}" id="finding-{number}">"#)?;
        let title = wording::finding::title(found);
        writeln!(out, r#"<h3><span class="number">{number}</span>{}</h3>"#, Text(&title))?;
        finding::body(report, found, remarks(report, found), out)?;
        writeln!(out, "</article>")?;
    }
    let in_rows = |findings: &[&Finding], out: &mut dyn Write| {
        let row = |found: &&Finding| {
            let class = match found.excused {
                Some(_) => "excused",
                None if found.is_minor() => "minor",
                None => wording::finding::class(found.class),
            };
            vec![class.into(), wording::finding::title(found), stack::place(report, &found.stack)]
        };
        let rows = findings.iter().take(page::ROWS).map(row).collect();
        let table = Table { headings: &["Class", "Finding", "Where"], rows };
        page::table("rows", &table, findings.len() - table.rows.len(), |_| Tone::Plain, out)
    };
    in_rows(&report.shown()[numbers.cards.len()..], out)?;

    let quiet: Vec<_> = report.judgement.findings.iter().filter(|found| !report.shows(found)).collect();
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
