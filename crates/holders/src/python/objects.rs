//! Reads types, strings and dictionaries. The offsets are those of CPython's headers on x86-64, and any word may be
//! wrong, since the program may be running.

use super::{DICT_KEYS, Python};

pub const TYPE: u64 = 8;
const TYPE_NAME: u64 = 24;
const TYPE_BASE: u64 = 256;
const DICT_VALUES: u64 = 40;
/// Larger dictionaries are data, and not namespaces.
const MAX_ENTRIES: u64 = 1 << 16;
const MAX_NAME: u64 = 200;

pub struct Entry {
    pub key: u64,
    pub value: u64,
    /// Where the value's pointer is.
    pub place: u64,
}

impl Python<'_> {
    /// Gives `read` the name of a type. Nothing if no type is at the address.
    pub(super) fn with_type_name<T>(&self, address: u64, read: impl FnOnce(&str) -> T) -> Option<T> {
        if let Some(known) = self.types.borrow().get(&address) {
            return known.as_deref().map(read);
        }
        self.memory.region(address).filter(|_| address.is_multiple_of(8))?;
        let name = || {
            // A type's type is `type` or derives from it. An instance's type only has it for a type of its own.
            self.bases(self.memory.field(address, TYPE)?).find(|&base| base == self.metatype)?;
            self.memory.c_string(self.memory.field(address, TYPE_NAME)?)
        };
        self.types.borrow_mut().entry(address).or_insert_with(name).as_deref().map(read)
    }

    pub(super) fn is_type(&self, address: u64) -> bool {
        self.with_type_name(address, |_| ()).is_some()
    }

    pub(super) fn type_of(&self, object: u64) -> Option<u64> {
        self.memory.field(object, TYPE).filter(|&class| self.is_type(class))
    }

    /// A type and those that it derives from.
    pub(super) fn bases(&self, class: u64) -> impl Iterator<Item = u64> {
        std::iter::successors(Some(class), |&class| self.memory.field(class, TYPE_BASE).filter(|&base| base != 0))
            .take(16)
    }

    pub(super) fn is_a(&self, object: u64, name: &str) -> bool {
        let is_named = |class| self.with_type_name(class, |known| known == name) == Some(true);
        self.type_of(object).is_some_and(|class| self.bases(class).any(is_named))
    }

    /// A string that could be a name in a program. Any other is data, and stays where it is.
    pub(super) fn string(&self, object: u64) -> Option<String> {
        let [_, _, length, _, state] = self.memory.words(object, 5)[..] else { return None };
        let (width, is_compact, is_ascii) = (state >> 2 & 7, state >> 5 & 1 == 1, state >> 6 & 1 == 1);
        if !is_compact || length > MAX_NAME || ![1, 2, 4].contains(&width) {
            return None;
        }
        let start = [[72, 48], [56, 40]][usize::from(self.minor >= 12)][usize::from(is_ascii)];
        let mut room = vec![0; (length * width) as usize];
        let units = self.memory.bytes(object + start, &mut room).chunks_exact(width as usize);
        let text: String = units
            .map(|unit| char::from_u32(unit.iter().rev().fold(0, |point, &byte| point << 8 | u32::from(byte))))
            .collect::<Option<_>>()?;
        (!text.is_empty() && text.chars().all(|c| c.is_alphanumeric() || "_.<>".contains(c))).then_some(text)
    }

    /// The keys of a `PyDictKeysObject` in their order, each with the value beside it.
    pub(super) fn keys(&self, keys: u64) -> Vec<Entry> {
        let header = self.memory.words(keys, 5);
        let (start, count, width) = match header[..] {
            [_, sizes, _, count, _] if self.minor >= 11 => {
                let has_hashes = sizes >> 16 & 0xff == 0;
                (32 + (1 << (sizes >> 8 & 31)), count, if has_hashes { 3 } else { 2 })
            }
            [_, size @ ..0x1000_0000, _, _, count] => (
                40 + size
                    * if size <= 0xff {
                        1
                    } else if size <= 0xffff {
                        2
                    } else {
                        4
                    },
                count,
                3,
            ),
            _ => return Vec::new(),
        };
        let words = self.memory.words(keys + start, if count <= MAX_ENTRIES { count as usize * width } else { 0 });
        let places = (keys + start + (width as u64 - 1) * 8..).step_by(width * 8);
        words
            .chunks_exact(width)
            .zip(places)
            .map(|(entry, place)| Entry { key: entry[width - 2], value: entry[width - 1], place })
            .collect()
    }

    pub(super) fn entries(&self, dict: u64) -> Vec<Entry> {
        let mut entries = self.keys(self.memory.field(dict, DICT_KEYS).unwrap_or(0));
        if let Some(values) = self.memory.field(dict, DICT_VALUES).filter(|&values| values != 0) {
            for (entry, place) in entries.iter_mut().zip((self.first_value(values)..).step_by(8)) {
                (entry.place, entry.value) = (place, self.memory.word(place).unwrap_or(0));
            }
        }
        entries.retain(|entry| entry.value != 0);
        entries
    }

    /// In a `PyDictValues`, which has the values of an instance whose class has the keys.
    pub(super) fn first_value(&self, values: u64) -> u64 {
        values % (1 << 48) + if self.minor >= 13 { 8 } else { 0 }
    }
}
