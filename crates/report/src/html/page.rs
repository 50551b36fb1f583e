//! The frame of every page, and the pieces that pages share.

use crate::wording::{Line, Table, Tone};
use crate::words;
use maud::{Markup, PreEscaped, html};

/// Every page starts with this.
const START: &str = "<!doctype html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n\
    <meta name=\"generator\" content=\"leakline\">\n";
/// The page may load nothing, whatever it holds.
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:";
/// No table is longer than this.
pub const MAX_ROWS: usize = 300;

/// Whether a file that starts with these bytes is a page that leakline wrote.
pub fn is_html_report(start: &[u8]) -> bool {
    start.starts_with(START.as_bytes())
}

/// A part of a page that the bar at its top links to.
pub struct Section {
    pub id: &'static str,
    /// The text of that link.
    pub link: &'static str,
    pub heading: &'static str,
    pub body: Markup,
}

/// A whole page. `opening` comes before the sections.
///
/// The three constants here are the only text of any page that is not escaped.
pub fn document(title: &str, opening: Markup, sections: &[Section]) -> Markup {
    html! {
        // The line ends are those of `START`.
        (PreEscaped("<!doctype html>")) "\n"
        html lang="en" { "\n"
            head { "\n"
                meta charset="utf-8"; "\n"
                meta name="generator" content="leakline"; "\n"
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                meta name="viewport" content="width=device-width, initial-scale=1";
                link rel="icon" href="data:,";
                title { (title) }
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body {
                header {
                    span.brand { "leakline" }
                    nav aria-label="Sections" {
                        @for section in sections { a href={ "#" (section.id) } { (section.link) } }
                    }
                    button #theme type="button" hidden { "Light or dark" }
                }
                main {
                    (opening)
                    @for section in sections {
                        h2 id=(section.id) { (section.heading) }
                        (section.body)
                    }
                }
                script { (PreEscaped(include_str!("page.js"))) }
            }
        }
        "\n"
    }
}

/// A cause's title, which may begin with a name in backticks.
pub fn title(text: &str) -> Markup {
    match text.strip_prefix('`').and_then(|rest| rest.split_once('`')) {
        Some((name, rest)) => html! { code.name { (name) } (rest) },
        None => html! { (text) },
    }
}

/// The class of the style sheet for a tone.
pub fn class_of(tone: Tone) -> &'static str {
    match tone {
        Tone::Bad => "bad",
        Tone::Good => "good",
        Tone::Unsure => "unsure",
        Tone::Plain => "plain",
    }
}

/// A line's label and its text, to go into a heading or a paragraph.
pub fn statement(line: &Line) -> Markup {
    html! {
        @if !line.label.is_empty() { span.badge.(class_of(line.tone)) { (line.label) } " " }
        (line.text)
    }
}

/// The paragraphs that follow a line's [`statement`].
pub fn basis_and_advice(line: &Line) -> Markup {
    html! {
        @if let Some(basis) = &line.basis { p.basis { (basis) } }
        @if let Some(advice) = &line.advice { p { (advice) } }
    }
}

/// A list, or nothing if there are no items.
pub fn list(class: &str, items: &[String]) -> Markup {
    html! {
        @if !items.is_empty() {
            ul class=(class) { @for item in items { li { (item) } } }
        }
    }
}

/// A table, or nothing if it has no rows. `left_out` rows are missing from it already.
pub fn table(class: &str, table: &Table, left_out: usize) -> Markup {
    table_with_tones(class, table, left_out, &[])
}

/// As [`table`], with a tone for each row.
pub fn table_with_tones(class: &str, table: &Table, left_out: usize, tones: &[Tone]) -> Markup {
    if table.rows.is_empty() {
        return html! {};
    }
    let more = table.rows.len().saturating_sub(MAX_ROWS) + left_out;
    html! {
        div.card.scrolls {
            table class=(class) {
                thead { tr { @for heading in table.headings { th scope="col" { (heading) } } } }
                tbody {
                    @for (index, row) in table.rows.iter().take(MAX_ROWS).enumerate() {
                        @let tone = tones.get(index).copied().unwrap_or(Tone::Plain);
                        tr class=(class_of(tone)) { @for cell in row { td { (cell) } } }
                    }
                }
            }
        }
        @if more > 0 { p.faint { "And " (words::count(more as u64)) " more." } }
    }
}

/// Values, each under its name.
pub fn facts(facts: &[(&str, String)]) -> Markup {
    html! {
        dl.card.facts { @for (name, value) in facts { dt { (name) } dd { (value) } } }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_page_is_known_by_its_start() {
        assert!(is_html_report(document("title", html! {}, &[]).into_string().as_bytes()));
    }
}
