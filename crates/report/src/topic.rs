//! What gets a number in a report: a cause with its leaks, or one finding of another class.

use leakline_analysis::diff::Entry;
use leakline_verdict::{Cause, Finding, Sum};

pub struct Topic<'a> {
    /// Its findings, worst first.
    pub parts: Vec<&'a Finding>,
    /// All of them as one, with the stack of the first.
    pub whole: Finding,
    pub sum: Sum,
    pub cause: Option<&'a Cause>,
}

impl<'a> Topic<'a> {
    /// There must be at least one part.
    pub fn new(parts: Vec<&'a Finding>, cause: Option<&'a Cause>) -> Topic<'a> {
        let sum = Sum::of(parts.iter().copied());
        Topic { whole: sum.as_one(&parts), parts, sum, cause }
    }

    pub fn of_one(finding: &'a Finding) -> Topic<'a> {
        Topic::new(vec![finding], None)
    }

    /// What a suppression would name, or for several findings, their cause.
    pub fn id(&self) -> &str {
        self.cause.filter(|_| self.parts.len() > 1).map_or(&self.whole.id, |cause| &cause.id)
    }
}

/// The findings of one cause that changed in the same way between two runs.
pub struct Changed<'a> {
    /// That of the worst of them.
    pub entry: &'a Entry<'a>,
    pub latest: Topic<'a>,
    pub before: Option<Topic<'a>>,
    pub after: Option<Topic<'a>>,
}

impl<'a> Changed<'a> {
    /// There must be at least one entry.
    pub fn new(entries: &[&'a Entry<'a>]) -> Changed<'a> {
        let topic = |side: fn(&Entry<'a>) -> Option<&'a Finding>| {
            let parts: Vec<&Finding> = entries.iter().filter_map(|entry| side(entry)).collect();
            (!parts.is_empty()).then(|| Topic::new(parts, None))
        };
        let latest = Topic::new(entries.iter().map(|entry| entry.latest).collect(), entries[0].cause);
        Changed { entry: entries[0], latest, before: topic(|entry| entry.before), after: topic(|entry| entry.after) }
    }
}
