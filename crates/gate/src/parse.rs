//! From a file's text to rules. Serde reads it into the types of [`schema`], and this module checks that each rule is
//! complete. Every mistake is told with its line and its remedy.

use crate::lenient::{Table, each};
use crate::schema::{self, Patterns, Text};
use crate::suppression::{Pattern, Suppression};
use crate::threshold::Threshold;
use crate::{ConfigError, Gate};
use leakline_recording::Resource;
use leakline_verdict::{Habit, NameList};
use serde::Deserialize;
use std::ops::Range;
use toml::Spanned;

type Result<T> = std::result::Result<T, ConfigError>;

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
        let document = toml::Deserializer::parse(self.text).map_err(|error| self.not_toml(&error))?;
        let Table(file) = Table::<schema::File>::deserialize(document)
            .map_err(|error| self.error_of_toml(&error, error.message()))?;

        let mut gate = Gate { file: self.file.into(), ..Gate::default() };
        if let Some(Table(schema::Thresholds(mut by_name))) = file.threshold {
            for &resource in Resource::ALL.iter() {
                if let Some(entry) = by_name.remove(resource.name()) {
                    gate.thresholds.push(self.threshold(resource, entry)?);
                }
            }
        }
        for entry in file.suppress.into_iter().flat_map(each) {
            gate.suppressions.push(self.suppression(entry)?);
        }
        if let Some(Table(schema::NameLists(lists))) = file.names {
            for (key, patterns) in lists {
                if let Some(list) = gate.names.list_mut(&key) {
                    self.add_patterns(&key, Some(patterns), list)?;
                }
            }
        }
        let habits: Vec<_> =
            file.habit.into_iter().flat_map(each).map(|entry| self.habit(entry)).collect::<Result<_>>()?;
        // The user's habits come before the built-in ones.
        gate.names.habits.splice(..0, habits);
        Ok(gate)
    }

    fn threshold(&self, resource: Resource, entry: Spanned<Table<schema::Threshold>>) -> Result<Threshold> {
        let &Table(schema::Threshold { bytes, objects }) = entry.get_ref();
        if bytes.is_none() && objects.is_none() {
            return Err(self.error(entry.span(), "this threshold is empty; set `bytes`, `objects` or both"));
        }
        Ok(Threshold { line: self.line(entry.span()), resource, bytes, objects })
    }

    fn suppression(&self, entry: Spanned<Table<schema::Suppress>>) -> Result<Suppression> {
        let Table(keys) = entry.get_ref();
        let owner = self.text_of("owner", &keys.owner)?.map(Pattern::new);
        let function = self.text_of("function", &keys.function)?.map(Pattern::new);
        let id = self.text_of("id", &keys.id)?.map(Pattern::new_case_insensitive);
        let Some(reason) = self.text_of("reason", &keys.reason)? else {
            let message = "this suppression has no `reason`; add one that says why the finding is accepted";
            return Err(self.error(entry.span(), message));
        };
        if owner.is_none() && function.is_none() && id.is_none() {
            return Err(self.error(entry.span(), "this suppression names no finding; add `owner`, `function` or `id`"));
        }
        Ok(Suppression { line: self.line(entry.span()), owner, function, id, reason: reason.into() })
    }

    fn habit(&self, entry: Spanned<Table<schema::Habit>>) -> Result<Habit> {
        let span = entry.span();
        let Table(keys) = entry.into_inner();
        let has_sign = keys.classes.is_some() || keys.functions.is_some();
        let mut habit = Habit { keeps: self.text_of("keeps", &keys.keeps)?.map(String::from), ..Habit::default() };
        self.add_patterns("classes", keys.classes, &mut habit.classes)?;
        self.add_patterns("functions", keys.functions, &mut habit.functions)?;
        let Some(fix) = self.text_of("fix", &keys.fix)? else {
            return Err(self.error(span, "this habit has no `fix`; add one that says what to do about it"));
        };
        if !has_sign {
            return Err(self.error(span, "this habit matches no leak; add `classes` or `functions`"));
        }
        Ok(Habit { fix: fix.into(), ..habit })
    }

    fn add_patterns(&self, key: &str, patterns: Option<Patterns>, list: &mut NameList) -> Result<()> {
        for entry in patterns.into_iter().flat_map(each) {
            let Text(pattern) = entry.get_ref();
            let name = pattern.trim_matches('*');
            if name.is_empty() || name.contains('*') {
                let message = format!("`{key}` takes names in quotes, which may start or end with `*`");
                return Err(self.error(entry.span(), &message));
            }
            list.add(pattern);
        }
        Ok(())
    }

    /// The text of a key that may be left out, but may not be empty.
    fn text_of<'t>(&self, key: &str, value: &'t Option<Spanned<Text>>) -> Result<Option<&'t str>> {
        let Some(value) = value else { return Ok(None) };
        match value.get_ref().0.as_str() {
            "" => Err(self.error(value.span(), &format!("`{key}` takes text in quotes, and it can't be empty"))),
            text => Ok(Some(text)),
        }
    }

    /// What pasting from a web page leaves is hard to see, so it is named.
    fn not_toml(&self, error: &toml::de::Error) -> ConfigError {
        let line = error.span().and_then(|span| self.text.lines().nth(self.line(span) - 1)).unwrap_or_default();
        let cause = if line.contains('\0') {
            "the line has zero bytes; save the file as UTF-8"
        } else if line.contains('\u{a0}') {
            "the line has a no-break space; type a plain one"
        } else if line.contains(['“', '”', '‘', '’']) {
            "the line has curly quotes; type straight ones"
        } else if line.starts_with("```") {
            "the line is a Markdown fence; remove it"
        } else {
            error.message()
        };
        self.error_of_toml(error, &format!("this is not valid TOML: {cause}"))
    }

    /// The number of the line on which a span begins, from 1.
    fn line(&self, span: Range<usize>) -> usize {
        self.line_ends.partition_point(|&end| end < span.start) + 1
    }

    fn error(&self, span: Range<usize>, message: &str) -> ConfigError {
        ConfigError { file: self.file.into(), line: Some(self.line(span)), message: message.into() }
    }

    fn error_of_toml(&self, error: &toml::de::Error, message: &str) -> ConfigError {
        ConfigError { file: self.file.into(), line: error.span().map(|span| self.line(span)), message: message.into() }
    }
}
