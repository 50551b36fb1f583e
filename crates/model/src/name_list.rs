//! Lists of names and patterns, in which leakline's knowledge of libraries is written.
//!
//! An entry matches a whole name exactly, unless it starts or ends with `*`, which stands for any text there.
//! The name of a module of Windows, whose case means nothing, also matches an entry in lower case.

use rustc_hash::FxHashMap;
use serde::Deserialize;

/// Names, and patterns for names.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(from = "Vec<String>")]
pub struct NameList {
    /// The entries without a star, each with its index among all entries.
    whole: FxHashMap<String, usize>,
    /// The others, with their indices.
    patterns: Vec<(Pattern, usize)>,
    length: usize,
}

impl From<Vec<String>> for NameList {
    fn from(entries: Vec<String>) -> NameList {
        let mut list = NameList::default();
        entries.iter().for_each(|entry| list.add(entry));
        list
    }
}

impl NameList {
    /// Whether some entry matches the name.
    pub fn has(&self, name: &str) -> bool {
        self.position(name).is_some()
    }

    /// The index of the first entry that matches the name.
    pub fn position(&self, name: &str) -> Option<usize> {
        let is_of_windows = crate::frame::is_module_of_windows(name);
        self.position_as_spelled(name)
            .or_else(|| is_of_windows.then(|| self.position_as_spelled(&name.to_lowercase()))?)
    }

    fn position_as_spelled(&self, name: &str) -> Option<usize> {
        let by_pattern = self.patterns.iter().find(|(pattern, _)| pattern.matches(name)).map(|&(_, index)| index);
        by_pattern.into_iter().chain(self.whole.get(name).copied()).min()
    }

    /// Adds a name or a pattern.
    pub fn add(&mut self, entry: &str) {
        let (text, index) = (entry.trim_matches('*').to_owned(), self.length);
        match (entry.starts_with('*'), entry.ends_with('*')) {
            (false, false) => _ = self.whole.entry(text).or_insert(index),
            (false, true) => self.patterns.push((Pattern::Start(text), index)),
            (true, false) => self.patterns.push((Pattern::End(text), index)),
            (true, true) => self.patterns.push((Pattern::Part(text), index)),
        }
        self.length += 1;
    }
}

#[derive(Clone, Debug)]
enum Pattern {
    Start(String),
    End(String),
    Part(String),
}

impl Pattern {
    fn matches(&self, name: &str) -> bool {
        match self {
            Pattern::Start(text) => name.starts_with(text),
            Pattern::End(text) => name.ends_with(text),
            Pattern::Part(text) => name.contains(text),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_star_matches_more_than_the_name_itself() {
        let mut list = NameList::default();
        ["time", "libfoo.so*", "*__", "*/bits/*"].into_iter().for_each(|entry| list.add(entry));
        let found = ["time", "libfoo.so.3", "__eq__", "/usr/bits/a.h"].map(|name| list.position(name));
        assert_eq!(found, [0, 1, 2, 3].map(Some));
        assert!(!["time-series", "uptime", "mylibfoo.so", "__eq", "bits"].iter().any(|name| list.has(name)));
    }

    #[test]
    fn case_means_nothing_only_in_a_module_of_windows() {
        let list = NameList::from(vec!["kernel32.dll".into(), "opencl*".into()]);
        assert_eq!(["KERNEL32.DLL", "OpenCL.dll", "OpenCL.so"].map(|name| list.has(name)), [true, true, false]);
    }
}
