//! Two adaptors that let serde read a file as people write it: a [`Table`] takes its keys in any letter case and
//! suggests the nearest for an unknown one, and [`OneOrMany`] takes a single value in place of an array.
//!
//! Serde's own `flatten` and `untagged` would copy the values first, and so lose the lines that they stand on.

use serde::de::value::MapAccessDeserializer;
use serde::de::{self, Deserialize, DeserializeSeed, Deserializer, IntoDeserializer, MapAccess, SeqAccess, Visitor};
use std::fmt;
use std::marker::PhantomData;
use toml::Spanned;

/// An unknown key is cut to this length, so that its message stays one short line.
const MAX_KEY_CHARS: usize = 64;

/// A table that has a fixed set of keys.
pub trait Keys {
    /// How such a table is written.
    const EXAMPLE: &str;
    /// What a message calls one of its keys.
    const NOUN: &str = "key";

    /// All of them, in lower case.
    fn keys() -> Vec<&'static str>;
}

/// A kind of value that a message can ask for.
pub trait Expected {
    /// The words that follow "expected".
    fn expected() -> String;
}

/// A `T` that is read from a table, and sees each key under its proper name.
pub struct Table<T>(pub T);

impl<T: Keys> Expected for Table<T> {
    fn expected() -> String {
        format!("a table, as in `{}`", T::EXAMPLE)
    }
}

impl<'de, T: Keys + Deserialize<'de>> Deserialize<'de> for Table<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(TableVisitor(PhantomData))
    }
}

struct TableVisitor<T>(PhantomData<T>);

impl<'de, T: Keys + Deserialize<'de>> Visitor<'de> for TableVisitor<T> {
    type Value = Table<T>;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&Table::<T>::expected())
    }

    fn visit_map<A: MapAccess<'de>>(self, entries: A) -> Result<Table<T>, A::Error> {
        let keys = KeyReader { noun: T::NOUN, valid: T::keys(), seen: Vec::new() };
        T::deserialize(MapAccessDeserializer::new(WithProperKeys { entries, keys })).map(Table)
    }
}

/// The entries of a table, with each key put through a [`KeyReader`].
struct WithProperKeys<A> {
    entries: A,
    keys: KeyReader,
}

impl<'de, A: MapAccess<'de>> MapAccess<'de> for WithProperKeys<A> {
    type Error = A::Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>, A::Error> {
        let key = self.entries.next_key_seed(&mut self.keys)?;
        key.map(|key| seed.deserialize(key.into_deserializer())).transpose()
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, A::Error> {
        self.entries.next_value_seed(seed)
    }
}

/// Reads the keys of one table, and gives the proper name of each.
struct KeyReader {
    noun: &'static str,
    valid: Vec<&'static str>,
    seen: Vec<&'static str>,
}

impl<'de> DeserializeSeed<'de> for &mut KeyReader {
    type Value = &'static str;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<&'static str, D::Error> {
        let typed: String = String::deserialize(deserializer)?.chars().take(MAX_KEY_CHARS).collect();
        let lower_case = typed.to_ascii_lowercase();
        let likeness = |key: &str| strsim::jaro_winkler(&lower_case, key);
        let nearest = self.valid.iter().copied().max_by(|a, b| likeness(a).total_cmp(&likeness(b))).unwrap_or_default();
        if nearest != lower_case {
            let (noun, valid) = (self.noun, self.valid.join(", "));
            let message = format!("unknown {noun} `{typed}`; did you mean `{nearest}`? Valid here: {valid}");
            return Err(de::Error::custom(message));
        }
        if self.seen.contains(&nearest) {
            return Err(de::Error::custom(format!("`{nearest}` is spelled in two ways; keep one")));
        }
        self.seen.push(nearest);
        Ok(nearest)
    }
}

/// An array, or a single string or table that stands for an array of one.
pub enum OneOrMany<T> {
    One(T),
    Many(Vec<Spanned<T>>),
}

/// Each of the values, with its place in the file.
pub fn each<T>(values: Spanned<OneOrMany<T>>) -> Vec<Spanned<T>> {
    let span = values.span();
    match values.into_inner() {
        OneOrMany::One(value) => vec![Spanned::new(span, value)],
        OneOrMany::Many(values) => values,
    }
}

impl<'de, T: Expected + Deserialize<'de>> Deserialize<'de> for OneOrMany<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(OneOrManyVisitor(PhantomData))
    }
}

struct OneOrManyVisitor<T>(PhantomData<T>);

impl<'de, T: Expected + Deserialize<'de>> Visitor<'de> for OneOrManyVisitor<T> {
    type Value = OneOrMany<T>;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&T::expected())
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<OneOrMany<T>, E> {
        T::deserialize(text.into_deserializer()).map(OneOrMany::One)
    }

    fn visit_map<A: MapAccess<'de>>(self, entries: A) -> Result<OneOrMany<T>, A::Error> {
        T::deserialize(MapAccessDeserializer::new(entries)).map(OneOrMany::One)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, values: A) -> Result<OneOrMany<T>, A::Error> {
        Vec::deserialize(de::value::SeqAccessDeserializer::new(values)).map(OneOrMany::Many)
    }
}
