//! From TOML to rules. The tree is walked by hand so that every mistake has its line and its remedy.

use crate::suppression::{Pattern, Suppression};
use crate::threshold::Threshold;
use crate::{ConfigError, Gate, parse_size};
use leakline_recording::Resource;
use leakline_verdict::{Habit, NameList, Names};
use toml::Spanned;
use toml::de::{DeString, DeTable, DeValue};

type Value<'a> = Spanned<DeValue<'a>>;
type Result<T> = std::result::Result<T, ConfigError>;

/// The entries of an array, or a single value.
fn one_or_many<'t, 'i>(value: &'t Value<'i>) -> &'t [Value<'i>] {
    match value.get_ref() {
        DeValue::Array(entries) => entries,
        _ => std::slice::from_ref(value),
    }
}

/// A file's text, with what it takes to say where something is.
pub struct Source<'a> {
    file: &'a str,
    text: &'a str,
    line_ends: Vec<usize>,
}

impl<'a> Source<'a> {
    pub fn new(file: &'a str, text: &'a str) -> Source<'a> {
        Source { file, text, line_ends: text.match_indices('\n').map(|(at, _)| at).collect() }
    }

    pub fn gate(&self) -> Result<Gate> {
        let root = DeTable::parse(self.text).map_err(|error| self.not_toml(&error))?;
        let mut gate = Gate { file: self.file.into(), ..Gate::default() };
        for (key, value) in self.entries(root.get_ref(), "key", &["threshold", "suppress", "names", "habit"])? {
            match key {
                "threshold" => gate.thresholds = self.thresholds(value)?,
                "names" => self.add_names(value, &mut gate.names)?,
                "habit" => {
                    let habits = one_or_many(value).iter().map(|entry| self.habit(entry));
                    gate.names.habits.splice(..0, habits.collect::<Result<Vec<_>>>()?);
                }
                _ => {
                    let suppressions = one_or_many(value).iter().map(|entry| self.suppression(entry));
                    gate.suppressions = suppressions.collect::<Result<_>>()?;
                }
            }
        }
        Ok(gate)
    }

    /// What pasting from a web page leaves is hard to see, so it is named.
    fn not_toml(&self, error: &toml::de::Error) -> ConfigError {
        let line = error.span().map(|span| self.line(span.start));
        let text = line.and_then(|line| self.text.lines().nth(line - 1)).unwrap_or_default();
        let cause = match text {
            _ if text.contains('\0') => "the line has zero bytes; save the file as UTF-8",
            _ if text.contains('\u{a0}') => "the line has a no-break space; type a plain one",
            _ if text.contains(['“', '”', '‘', '’']) => "the line has curly quotes; type straight ones",
            _ if text.starts_with("```") => "the line is a Markdown fence; remove it",
            _ => error.message(),
        };
        ConfigError { file: self.file.into(), line, message: format!("this is not valid TOML: {cause}") }
    }

    fn thresholds(&self, value: &Value) -> Result<Vec<Threshold>> {
        let resources = || Resource::ALL.iter().copied().filter(|&resource| resource != Resource::Call);
        let names: Vec<_> = resources().map(Resource::name).collect();
        let entries = self.entries(self.table(value, "[threshold.heap]")?, "resource", &names)?;
        let set = resources()
            .filter_map(|resource| Some((resource, entries.iter().find(|(name, _)| *name == resource.name())?.1)));
        set.map(|(resource, value)| self.threshold(resource, value)).collect()
    }

    fn threshold(&self, resource: Resource, value: &Value) -> Result<Threshold> {
        let table = self.table(value, &format!("{} = {{ bytes = \"2K\" }}", resource.name()))?;
        let mut threshold = Threshold { line: self.line(value.span().start), resource, bytes: None, objects: None };
        for (key, value) in self.entries(table, "key", &["bytes", "objects"])? {
            let text = self.spelling(value);
            if key == "bytes" {
                threshold.bytes = Some(parse_size(text).map_err(|error| self.error(value, error.to_string()))?);
            } else {
                let count =
                    text.trim().replace('_', "").parse().ok().filter(|count| (0.0..f64::INFINITY).contains(count));
                let message =
                    || format!("`{text}` is not a count: `objects` takes a number of zero or more, as in 2 or 0.5");
                threshold.objects = Some(count.ok_or_else(|| self.error(value, message()))?);
            }
        }
        if table.is_empty() {
            return Err(self.error(value, "this threshold is empty; set `bytes`, `objects` or both"));
        }
        Ok(threshold)
    }

    fn suppression(&self, entry: &Value) -> Result<Suppression> {
        let table = self.table(entry, "[[suppress]]")?;
        let mut suppression = Suppression { line: self.line(entry.span().start), ..Suppression::default() };
        for (key, value) in self.entries(table, "key", &["owner", "function", "id", "reason"])? {
            let text = self.text_of(key, value)?;
            match key {
                "owner" => suppression.owner = Some(Pattern::new(text)),
                "function" => suppression.function = Some(Pattern::new(text)),
                "id" => suppression.id = Some(Pattern::new_case_insensitive(text)),
                _ => suppression.reason = text.into(),
            }
        }
        if suppression.reason.is_empty() {
            Err(self.error(entry, "this suppression has no `reason`; add one that says why the finding is accepted"))
        } else if table.len() == 1 {
            Err(self.error(entry, "this suppression names no finding; add `owner`, `function` or `id`"))
        } else {
            Ok(suppression)
        }
    }

    fn add_names(&self, value: &Value, names: &mut Names) -> Result<()> {
        for (key, value) in self.entries(self.table(value, "[names]")?, "list", Names::keys())? {
            names.list_mut(key).into_iter().try_for_each(|list| self.add_patterns(key, value, list))?;
        }
        Ok(())
    }

    fn add_patterns(&self, key: &str, value: &Value, list: &mut NameList) -> Result<()> {
        for entry in one_or_many(value) {
            let is_pattern = |text: &&str| {
                let name = text.trim_matches('*');
                !name.is_empty() && !name.contains('*')
            };
            let message = || format!("`{key}` takes names in quotes, which may start or end with `*`");
            let text = entry.get_ref().as_str().map(str::trim).filter(is_pattern);
            list.add(text.ok_or_else(|| self.error(entry, message()))?);
        }
        Ok(())
    }

    fn habit(&self, entry: &Value) -> Result<Habit> {
        let entries =
            self.entries(self.table(entry, "[[habit]]")?, "key", &["classes", "functions", "keeps", "fix"])?;
        let mut habit = Habit::default();
        for &(key, value) in &entries {
            match key {
                "classes" => self.add_patterns(key, value, &mut habit.classes)?,
                "functions" => self.add_patterns(key, value, &mut habit.functions)?,
                "keeps" => habit.keeps = Some(self.text_of(key, value)?.into()),
                _ => habit.fix = self.text_of(key, value)?.into(),
            }
        }
        if habit.fix.is_empty() {
            Err(self.error(entry, "this habit has no `fix`; add one that says what to do about it"))
        } else if !entries.iter().any(|(key, _)| ["classes", "functions"].contains(key)) {
            Err(self.error(entry, "this habit matches no leak; add `classes` or `functions`"))
        } else {
            Ok(habit)
        }
    }

    fn text_of<'t>(&self, key: &str, value: &'t Value) -> Result<&'t str> {
        let text = value.get_ref().as_str().map(str::trim).filter(|text| !text.is_empty());
        text.ok_or_else(|| self.error(value, format!("`{key}` takes text in quotes, and it can't be empty")))
    }

    /// A table's entries in the file's order, each under its proper name whatever its letter case.
    fn entries<'t, 'i>(
        &self,
        table: &'t DeTable<'i>,
        noun: &str,
        names: &[&'static str],
    ) -> Result<Vec<(&'static str, &'t Value<'i>)>> {
        let mut written: Vec<_> = table.iter().collect();
        written.sort_by_key(|(key, _)| key.span().start);
        let mut entries = Vec::new();
        for (key, value) in written {
            let name = self.name(key, noun, names)?;
            if entries.iter().any(|&(earlier, _)| earlier == name) {
                return Err(self.error(key, format!("`{name}` is spelled in two ways; keep one")));
            }
            entries.push((name, value));
        }
        Ok(entries)
    }

    fn name(&self, key: &Spanned<DeString>, noun: &str, names: &[&'static str]) -> Result<&'static str> {
        let typed: String = key.get_ref().chars().take(64).collect();
        let plain = typed.to_ascii_lowercase();
        let likeness = |name: &str| strsim::jaro_winkler(&plain, name);
        let nearest = names.iter().copied().max_by(|a, b| likeness(a).total_cmp(&likeness(b))).unwrap_or_default();
        if nearest == plain {
            return Ok(nearest);
        }
        let all = names.join(", ");
        Err(self.error(key, format!("unknown {noun} `{typed}`; did you mean `{nearest}`? Valid here: {all}")))
    }

    fn table<'t, 'i>(&self, value: &'t Value<'i>, example: &str) -> Result<&'t DeTable<'i>> {
        value.get_ref().as_table().ok_or_else(|| self.error(value, format!("a table belongs here, as in `{example}`")))
    }

    /// A string's content, or any other value as it was typed.
    fn spelling<'t>(&'t self, value: &'t Value) -> &'t str {
        value.get_ref().as_str().unwrap_or_else(|| self.text[value.span()].lines().next().unwrap_or_default())
    }

    fn line(&self, offset: usize) -> usize {
        self.line_ends.partition_point(|&end| end < offset) + 1
    }

    fn error<T>(&self, at: &Spanned<T>, message: impl Into<String>) -> ConfigError {
        ConfigError { file: self.file.into(), line: Some(self.line(at.span().start)), message: message.into() }
    }
}
