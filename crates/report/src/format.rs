//! The formats that a report can have, and which module writes each.

use crate::{Comparison, Report};
use std::io;
use std::path::Path;

/// The form of a report.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// Text for a terminal, with its colours.
    Text,
    /// JSON for programs.
    Json,
    /// One page with charts, which works offline.
    Html,
    /// A bug report to paste.
    Markdown,
    /// A profile for pprof.
    Pprof,
    /// SARIF for code scanning and editors.
    Sarif,
}

/// How the name of a report ends, in any letter case, and its format. The first that matches counts.
const ENDINGS: [(&str, Format); 9] = [
    (".html", Format::Html),
    (".htm", Format::Html),
    (".sarif", Format::Sarif),
    (".sarif.json", Format::Sarif),
    (".json", Format::Json),
    (".md", Format::Markdown),
    (".markdown", Format::Markdown),
    (".pprof", Format::Pprof),
    (".pb.gz", Format::Pprof),
];

impl Format {
    /// The format that the name of a file asks for.
    pub fn by_name(path: &Path) -> Option<Format> {
        let name = path.to_string_lossy().to_ascii_lowercase();
        ENDINGS.into_iter().find(|(ending, _)| name.ends_with(ending)).map(|(_, format)| format)
    }

    /// The report of one run or job.
    pub fn render(self, report: Report) -> io::Result<Vec<u8>> {
        let write = match self {
            Format::Text => crate::text,
            Format::Json => crate::json,
            Format::Html => crate::html,
            Format::Markdown => crate::markdown,
            Format::Pprof => crate::pprof,
            Format::Sarif => crate::sarif,
        };
        let mut rendered = Vec::new();
        write(report, &mut rendered)?;
        Ok(rendered)
    }

    /// The report of what changed between two runs.
    pub fn render_diff(self, comparison: Comparison) -> io::Result<Vec<u8>> {
        let write = match self {
            Format::Text => crate::text_diff,
            Format::Json => crate::json_diff,
            Format::Html => crate::html_diff,
            Format::Markdown => crate::markdown_diff,
            Format::Pprof => crate::pprof_diff,
            Format::Sarif => crate::sarif_diff,
        };
        let mut rendered = Vec::new();
        write(comparison, &mut rendered)?;
        Ok(rendered)
    }
}
