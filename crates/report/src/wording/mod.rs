//! Every sentence that more than one format says. A format lays these out, and adds no words about a finding itself.
//!
//! All text that comes from here is plain, and has been through [`printable`](crate::words::printable). A format still
//! has to escape its own markup.

pub mod answer;
pub mod cause;
pub mod diff;
pub mod doubt;
pub mod finding;
pub mod headline;
pub mod holder;
pub mod incident;
pub mod job;
pub mod limits;
pub mod note;
pub mod owners;
pub mod peak;
pub mod ranks;
pub mod remarks;
pub mod rest;
pub mod run;
pub mod stack;
pub mod total;

/// How a statement should strike the reader.
#[derive(Clone, Copy, PartialEq)]
pub enum Tone {
    /// A fault.
    Bad,
    /// All is well.
    Good,
    /// It can't be told.
    Unsure,
    /// A mere fact.
    Plain,
}

/// One statement at the top of a report.
pub struct Line {
    /// How it should strike the reader.
    pub tone: Tone,
    /// A word in capitals, or nothing.
    pub label: &'static str,
    /// The statement.
    pub text: String,
    /// The passes that it rests on, and the line that was counted as one.
    pub basis: Option<String>,
    /// What to do about it.
    pub advice: Option<String>,
}

impl Line {
    fn new(tone: Tone, label: &'static str, text: String) -> Line {
        Line { tone, label, text, basis: None, advice: None }
    }

    fn plain(text: String) -> Line {
        Line::new(Tone::Plain, "", text)
    }
}

/// Rows of short texts, under their headings.
pub struct Table {
    pub headings: &'static [&'static str],
    pub rows: Vec<Vec<String>>,
}

/// `a, b and c`.
fn list(mut parts: Vec<String>) -> String {
    match parts.pop() {
        Some(last) if !parts.is_empty() => format!("{} and {last}", parts.join(", ")),
        last => last.unwrap_or_default(),
    }
}
