//! The shape of a `leakline.toml`, as serde reads it. [`parse`](crate::parse) checks what the values mean.

use crate::lenient::{Expected, Keys, OneOrMany, Table};
use crate::parse_size;
use leakline_recording::Resource;
use leakline_verdict::Names;
use serde::Deserialize;
use serde::de::{self, Deserializer, Visitor};
use std::collections::BTreeMap;
use std::fmt;
use toml::Spanned;

#[derive(Deserialize)]
pub struct File {
    pub threshold: Option<Table<Thresholds>>,
    pub suppress: Option<Spanned<OneOrMany<Table<Suppress>>>>,
    pub names: Option<Table<NameLists>>,
    pub habit: Option<Spanned<OneOrMany<Table<Habit>>>>,
}

impl Keys for File {
    const EXAMPLE: &str = "[threshold.heap]";

    fn keys() -> Vec<&'static str> {
        vec!["threshold", "suppress", "names", "habit"]
    }
}

/// The thresholds, by the name of their resource.
#[derive(Deserialize)]
#[serde(transparent)]
pub struct Thresholds(pub BTreeMap<String, Spanned<Table<Threshold>>>);

impl Keys for Thresholds {
    const EXAMPLE: &str = "[threshold.heap]";
    const NOUN: &str = "resource";

    fn keys() -> Vec<&'static str> {
        Resource::ALL.iter().filter(|&&resource| resource != Resource::Call).map(|resource| resource.name()).collect()
    }
}

#[derive(Deserialize)]
pub struct Threshold {
    #[serde(default, deserialize_with = "size")]
    pub bytes: Option<u64>,
    #[serde(default, deserialize_with = "count")]
    pub objects: Option<f64>,
}

impl Keys for Threshold {
    const EXAMPLE: &str = "heap = { bytes = \"2K\" }";

    fn keys() -> Vec<&'static str> {
        vec!["bytes", "objects"]
    }
}

#[derive(Deserialize)]
pub struct Suppress {
    pub owner: Option<Spanned<Text>>,
    pub function: Option<Spanned<Text>>,
    pub id: Option<Spanned<Text>>,
    pub reason: Option<Spanned<Text>>,
}

impl Keys for Suppress {
    const EXAMPLE: &str = "[[suppress]]";

    fn keys() -> Vec<&'static str> {
        vec!["owner", "function", "id", "reason"]
    }
}

/// Names, each of which may start or end with `*`.
pub type Patterns = Spanned<OneOrMany<Text>>;

/// What is added to the built-in names, by the key of each list.
#[derive(Deserialize)]
#[serde(transparent)]
pub struct NameLists(pub BTreeMap<String, Patterns>);

impl Keys for NameLists {
    const EXAMPLE: &str = "[names]";
    const NOUN: &str = "list";

    fn keys() -> Vec<&'static str> {
        Names::keys().to_vec()
    }
}

#[derive(Deserialize)]
pub struct Habit {
    pub classes: Option<Patterns>,
    pub functions: Option<Patterns>,
    pub keeps: Option<Spanned<Text>>,
    pub fix: Option<Spanned<Text>>,
}

impl Keys for Habit {
    const EXAMPLE: &str = "[[habit]]";

    fn keys() -> Vec<&'static str> {
        vec!["classes", "functions", "keeps", "fix"]
    }
}

/// A string without the spaces around it. Any other value gets a message in the user's terms.
pub struct Text(pub String);

impl<'de> Deserialize<'de> for Text {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Text, D::Error> {
        deserializer.deserialize_str(TextVisitor)
    }
}

struct TextVisitor;

impl Visitor<'_> for TextVisitor {
    type Value = Text;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&Text::expected())
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Text, E> {
        Ok(Text(text.trim().into()))
    }
}

impl Expected for Text {
    fn expected() -> String {
        "text in quotes".into()
    }
}

/// A size or a count, which may be written with or without quotes.
#[derive(Deserialize)]
#[serde(untagged, expecting = "a number of zero or more belongs here, as in 2, 0.5 or, for `bytes`, \"2K\"")]
enum Amount {
    Bare(f64),
    Quoted(String),
}

impl Amount {
    fn into_text(self) -> String {
        match self {
            // TOML writes `nan` where Rust writes `NaN`.
            Amount::Bare(number) => number.to_string().to_lowercase(),
            Amount::Quoted(text) => text,
        }
    }
}

fn size<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<u64>, D::Error> {
    let text = Amount::deserialize(deserializer)?.into_text();
    parse_size(&text).map(Some).map_err(de::Error::custom)
}

fn count<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<f64>, D::Error> {
    let text = Amount::deserialize(deserializer)?.into_text();
    match text.trim().replace('_', "").parse() {
        Ok(count) if (0.0..f64::INFINITY).contains(&count) => Ok(Some(count)),
        _ => Err(de::Error::custom(format_args!(
            "`{text}` is not a count: `objects` takes a number of zero or more, as in 2 or 0.5"
        ))),
    }
}
