//! Reads strings, tuples and dictionaries.

use super::Python;
use leakline_wire::python::StringState;

// The offsets of fields. A string, a tuple, a list and a deque all have their length at `SIZE`.
const SIZE: u64 = 16;
const STRING_STATE: u64 = 32;
pub const DICT_KEYS: u64 = 32;
pub const DICT_VALUES: u64 = 40;
/// No more of a container's entries are read.
pub const MAX_ENTRIES: u64 = 1 << 25;
/// A name in a program has at most so many bytes, and no string with more characters than the second is read.
const MAX_NAME: usize = 200;
const MAX_TEXT: u64 = 4096;

/// The addresses of a key and of its value.
pub struct Entry {
    pub key: u64,
    pub value: u64,
}

impl Python<'_> {
    /// The text of a string. It must never reach a recording unless it is a part of the program's code.
    pub fn text(&self, object: u64) -> Option<String> {
        let length = self.field(object, SIZE)?;
        let StringState { width, data } = self.layout.string_state(self.field(object, STRING_STATE)? as u32);
        if length > MAX_TEXT || ![1, 2, 4].contains(&width) || !self.is_a(object, "str") {
            return None;
        }
        let bytes = self.memory.bytes(object + data? as u64, length as usize * width);
        let point = |unit: &[u8]| unit.iter().rev().fold(0, |point, &byte| point << 8 | u32::from(byte));
        bytes.chunks_exact(width).map(|unit| char::from_u32(point(unit))).collect()
    }

    /// The lowest 30 bits of an integer's magnitude, which is all of a small one.
    pub fn integer(&self, object: u64) -> Option<u32> {
        self.is_a(object, "int").then(|| Some(self.field(object, SIZE + 8)? as u32))?
    }

    /// A string that could be a name in a program. Any other is data, and stays where it is.
    pub fn name(&self, object: u64) -> Option<String> {
        let is_of_name = |c: char| c.is_alphanumeric() || "_.<>".contains(c);
        self.text(object).filter(|text| (1..=MAX_NAME).contains(&text.len()) && text.chars().all(is_of_name))
    }

    /// How many items a list, a tuple or a deque has, as far as they are read.
    pub(super) fn length(&self, object: u64) -> usize {
        self.field(object, SIZE).unwrap_or(0).min(MAX_ENTRIES) as usize
    }

    pub(super) fn tuple_items(&self, tuple: u64) -> Vec<u64> {
        // Since 3.14 a tuple keeps its hash before its items.
        let first = if self.minor >= 14 { 32 } else { 24 };
        self.memory.words(tuple.saturating_add(first + self.extra_bytes()), self.length(tuple))
    }

    /// The keys of a `PyDictKeysObject` in their order, each with the value beside it.
    fn keys(&self, keys: u64) -> Vec<Entry> {
        // The entries follow a header and a table of indices. Each has a key and a value, and may have a hash before those.
        let (start, count, width) = match self.memory.words(keys, 5)[..] {
            [_, sizes, _, count, _] if self.minor >= 11 => {
                let index_bytes = 1 << (sizes >> 8 & 31);
                let has_hashes = sizes >> 16 & 0xff == 0;
                (32 + index_bytes, count, if has_hashes { 3 } else { 2 })
            }
            // Before 3.11 the width of an index follows from the size of the table.
            [_, size @ ..0x100, _, _, count] => (40 + size, count, 3),
            [_, size @ ..0x1_0000, _, _, count] => (40 + size * 2, count, 3),
            [_, size @ ..0x1000_0000, _, _, count] => (40 + size * 4, count, 3),
            _ => return Vec::new(),
        };
        let words = self.memory.words(keys + start, count.min(MAX_ENTRIES) as usize * width);
        words.chunks_exact(width).map(|entry| Entry { key: entry[width - 2], value: entry[width - 1] }).collect()
    }

    /// The entries of a dictionary or an instance whose `PyDictValues` lie apart from their keys.
    pub(super) fn split_entries(&self, keys: u64, values: u64) -> Vec<Entry> {
        let keys = self.keys(keys);
        // They start with their count since 3.13. Before that, there is room for as many as there may ever be keys.
        let (first, room) = match self.minor {
            ..13 => (values, keys.len()),
            _ => (values.saturating_add(8), self.memory.word(values).unwrap_or(0) as u8 as usize),
        };
        let values = self.memory.words(first, room);
        let entries = keys.into_iter().zip(values).map(|(entry, value)| Entry { value, ..entry });
        entries.filter(|entry| entry.value != 0).collect()
    }

    /// The block that has a dictionary's keys, and unless it is an instance's, its values.
    pub fn table_of(&self, dict: u64) -> Option<u64> {
        self.pointer(dict, DICT_KEYS)
    }

    pub fn entries(&self, dict: u64) -> Vec<Entry> {
        let keys = self.table_of(dict).unwrap_or(0);
        match self.pointer(dict, DICT_VALUES) {
            Some(values) => self.split_entries(keys, values),
            None => self.keys(keys).into_iter().filter(|entry| entry.value != 0).collect(),
        }
    }

    /// What a namespace has under a name.
    pub fn value_of(&self, dict: u64, name: &str) -> Option<u64> {
        let has_name =
            |entry: &Entry| self.length(entry.key) == name.len() && self.text(entry.key).as_deref() == Some(name);
        self.entries(dict).into_iter().find(has_name).map(|entry| entry.value)
    }
}
