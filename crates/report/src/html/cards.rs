//! Which findings get a card, and the number and the colour that each has all through the page.

use crate::Report;
use leakline_analysis::topics::{Topic, is_notable};
use leakline_verdict::{Class, Finding};
use std::collections::HashMap;

/// This many findings get a card. The rest get a row.
const MAX_CARDS: usize = 20;
/// The same with `--all`.
const MAX_CARDS_WITH_ALL: usize = 200;
/// This many findings have a colour of their own in the style sheet.
const COLOURS: usize = 6;

pub fn max_cards(report: Report) -> usize {
    if report.all { MAX_CARDS_WITH_ALL } else { MAX_CARDS }
}

/// The causes and findings that a page shows.
pub struct Cards<'a> {
    /// Those that have a card. The first has the number 1.
    pub numbered: Vec<Topic<'a>>,
    /// Those that have only a row in a table.
    pub in_rows: Vec<Topic<'a>>,
    /// The number of each finding's card, by the finding's id.
    numbers: HashMap<&'a str, usize>,
}

impl<'a> Cards<'a> {
    pub fn new(report: Report<'a>) -> Cards<'a> {
        let mut numbered = report.shown();
        let in_rows = numbered.split_off(numbered.len().min(max_cards(report)));
        let mut numbers = HashMap::new();
        for (number, topic) in (1..).zip(&numbered) {
            numbers.extend(topic.parts.iter().map(|&part| (part.id.as_str(), number)));
        }
        Cards { numbered, in_rows, numbers }
    }

    pub fn number_of(&self, finding: &Finding) -> Option<usize> {
        self.numbers.get(finding.id.as_str()).copied()
    }

    /// A class of the style sheet.
    pub fn colour_of(&self, finding: &Finding) -> String {
        match self.number_of(finding) {
            _ if finding.class == Class::Backlog => "queue".into(),
            _ if finding.is_minor() => "minor".into(),
            Some(number @ ..=COLOURS) if is_notable(finding) => format!("c{number}"),
            _ if finding.class == Class::Leak && finding.is_fault() => "other".into(),
            _ => "rest".into(),
        }
    }
}
