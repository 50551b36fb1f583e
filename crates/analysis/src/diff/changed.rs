//! The entries of a comparison, grouped as people read them: by cause.

use super::Entry;
use crate::topics::Topic;
use leakline_verdict::Finding;
use std::collections::BTreeMap;

/// The findings of one cause that changed in the same way between two runs.
pub struct Changed<'a> {
    /// The entry of the worst of them.
    pub entry: &'a Entry<'a>,
    /// The findings as they were last seen.
    pub latest: Topic<'a>,
    /// Those that the first run has.
    pub before: Option<Topic<'a>>,
    /// Those that the second run has.
    pub after: Option<Topic<'a>>,
}

impl<'a> Changed<'a> {
    /// There must be at least one entry.
    fn new(entries: &[&'a Entry<'a>]) -> Changed<'a> {
        let topic = |parts: Vec<&'a Finding>| (!parts.is_empty()).then(|| Topic::new(parts, None));
        Changed {
            entry: entries[0],
            latest: Topic::new(entries.iter().map(|entry| entry.latest).collect(), entries[0].cause),
            before: topic(entries.iter().filter_map(|entry| entry.before).collect()),
            after: topic(entries.iter().filter_map(|entry| entry.after).collect()),
        }
    }

    /// The second run's rate divided by the first's, for the same work. Several findings are compared by their bytes.
    pub fn ratio(&self) -> Option<f64> {
        if let (Some(before), Some(after)) = (&self.before, &self.after)
            && self.latest.parts.len() > 1
        {
            let ratio = after.whole.rate.bytes / before.whole.rate.bytes / self.entry.pass_ratio;
            if ratio.is_finite() {
                return Some(ratio);
            }
        }
        self.entry.ratio
    }
}

/// Puts those entries together that have one cause and changed alike. The groups keep the order of the entries.
pub fn by_cause<'a>(entries: impl IntoIterator<Item = &'a Entry<'a>>) -> Vec<Changed<'a>> {
    let mut groups = Vec::<Vec<&Entry>>::new();
    let mut index_of_group = BTreeMap::new();
    for entry in entries {
        let id = entry.cause.map_or(&entry.latest.id, |cause| &cause.id);
        let index = *index_of_group.entry((id, entry.change, entry.is_minor())).or_insert(groups.len());
        match groups.get_mut(index) {
            Some(group) => group.push(entry),
            None => groups.push(vec![entry]),
        }
    }
    groups.iter().map(|entries| Changed::new(entries)).collect()
}
