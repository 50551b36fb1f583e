//! The frame of every page, and the pieces that pages share.

use crate::wording::{Line, Table, Tone};
use std::fmt::{self, Display};
use std::io::{self, Write};

/// Every page starts with this. The policy lets it load nothing, whatever it holds.
const START: &str = "<!doctype html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n<meta name=\"generator\" content=\"leakline\">\n";
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:";
/// No table is longer than this.
pub const ROWS: usize = 300;

/// Whether a file that starts with these bytes is a page that leakline wrote.
pub fn is_html_report(start: &[u8]) -> bool {
    start.starts_with(START.as_bytes())
}

/// Text, in an element or in a quoted attribute.
pub struct Text<'a>(pub &'a str);

impl Display for Text<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.0.chars().try_for_each(|c| match c {
            '&' => out.write_str("&amp;"),
            '<' => out.write_str("&lt;"),
            '>' => out.write_str("&gt;"),
            '"' => out.write_str("&quot;"),
            '\'' => out.write_str("&#39;"),
            _ => fmt::Write::write_char(out, c),
        })
    }
}

/// A cause's title, which may begin with a name in backticks.
pub struct Title<'a>(pub &'a str);

impl Display for Title<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self.0.strip_prefix('`').and_then(|rest| rest.split_once('`')) {
            Some((name, rest)) => write!(out, r#"<code class="name">{}</code>{}"#, Text(name), Text(rest)),
            None => Text(self.0).fmt(out),
        }
    }
}

/// `sections` are the id and the name of each section that follows.
pub fn begin(title: &str, sections: &[(&str, &str)], out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, r#"{START}<meta http-equiv="Content-Security-Policy" content="{POLICY}">"#)?;
    writeln!(
        out,
        r#"<meta name="viewport" content="width=device-width, initial-scale=1"><link rel="icon" href="data:,">"#
    )?;
    writeln!(out, "<title>{}</title>\n<style>\n{}</style>\n</head>\n<body>", Text(title), include_str!("page.css"))?;
    write!(out, r#"<header><span class="brand">leakline</span><nav aria-label="Sections">"#)?;
    sections.iter().try_for_each(|(id, name)| write!(out, r##"<a href="#{id}">{name}</a>"##))?;
    writeln!(out, r#"</nav><button id="theme" type="button" hidden>Light or dark</button></header><main>"#)
}

pub fn end(out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "</main>\n<script>\n{}</script>\n</body>\n</html>", include_str!("page.js"))
}

pub fn section(id: &str, name: &str, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, r#"<h2 id="{id}">{name}</h2>"#)
}

pub fn tone(tone: Tone) -> &'static str {
    match tone {
        Tone::Bad => "bad",
        Tone::Good => "good",
        Tone::Unsure => "unsure",
        Tone::Plain => "plain",
    }
}

pub fn line(element: &str, line: &Line, out: &mut dyn Write) -> io::Result<()> {
    write!(out, "<{element}>")?;
    if !line.label.is_empty() {
        write!(out, r#"<span class="badge {}">{}</span> "#, tone(line.tone), line.label)?;
    }
    writeln!(out, "{}</{element}>", Text(&line.text))?;
    line.basis.iter().try_for_each(|basis| writeln!(out, r#"<p class="basis">{}</p>"#, Text(basis)))?;
    line.advice.iter().try_for_each(|advice| writeln!(out, "<p>{}</p>", Text(advice)))
}

pub fn list(class: &str, items: impl IntoIterator<Item = String>, out: &mut dyn Write) -> io::Result<()> {
    let items: String = items.into_iter().map(|item| format!("<li>{}</li>", Text(&item))).collect();
    if items.is_empty() { Ok(()) } else { writeln!(out, r#"<ul class="{class}">{items}</ul>"#) }
}

/// `tone_of` gives the tone of a row by its index. `left_out` rows are missing from the table already.
pub fn table(
    class: &str,
    table: &Table,
    left_out: usize,
    tone_of: impl Fn(usize) -> Tone,
    out: &mut dyn Write,
) -> io::Result<()> {
    if table.rows.is_empty() {
        return Ok(());
    }
    write!(out, r#"<div class="card scrolls"><table class="{class}"><thead><tr>"#)?;
    table.headings.iter().try_for_each(|heading| write!(out, r#"<th scope="col">{heading}</th>"#))?;
    writeln!(out, "</tr></thead><tbody>")?;
    for (index, row) in table.rows.iter().take(ROWS).enumerate() {
        write!(out, r#"<tr class="{}">"#, tone(tone_of(index)))?;
        row.iter().try_for_each(|cell| write!(out, "<td>{}</td>", Text(cell)))?;
        writeln!(out, "</tr>")?;
    }
    writeln!(out, "</tbody></table></div>")?;
    match table.rows.len().saturating_sub(ROWS) + left_out {
        0 => Ok(()),
        more => writeln!(out, r#"<p class="faint">And {} more.</p>"#, crate::words::count(more as u64)),
    }
}

pub fn facts(facts: Vec<(&str, String)>, out: &mut dyn Write) -> io::Result<()> {
    write!(out, r#"<dl class="card facts">"#)?;
    facts.iter().try_for_each(|(name, value)| write!(out, "<dt>{name}</dt><dd>{}</dd>", Text(value)))?;
    writeln!(out, "</dl>")
}
