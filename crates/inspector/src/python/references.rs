//! What an object really refers to, and by which name.

use super::Python;
use super::classes::{self, Class, Shape};
use super::objects::{DICT_KEYS, DICT_VALUES, Entry, MAX_ENTRIES};

// The offsets of fields.
const LIST_ITEMS: u64 = 24;
const SET_MASK: u64 = 32;
const SET_TABLE: u64 = 40;
const DEQUE_FIRST_BLOCK: u64 = 24;
const DEQUE_LAST_BLOCK: u64 = 32;
const DEQUE_FIRST_INDEX: u64 = 40;
const WEAK_CALLBACK: u64 = 24;
/// A generator's pointers to other objects end here. Its frame comes after them.
const GENERATOR_FIELDS_END: u64 = 64;

/// A deque keeps its items in blocks of this many.
const DEQUE_BLOCK_ITEMS: usize = 64;
/// No more of an extension's object is read.
const MAX_FIELDS: u64 = 1 << 12;

/// How Python code would get from one object to another.
#[derive(Clone, Copy, PartialEq)]
pub enum Link {
    /// By a key or an index, which is the program's data and is never read.
    Item,
    /// By the attribute with this string for its name.
    Attribute(u64),
    /// By the slot with this C string for its name.
    Member(u64),
    /// It is the variable with this index in a function's code.
    Variable { code: u64, index: u32 },
    /// It is a value that this code is still working on.
    Temporary { code: u64 },
    /// It is the tuple of a function's default arguments.
    Defaults,
    /// It is the object's type, or a type's base.
    Class,
    /// In no way that has a name.
    Unnamed,
}

/// Something that an object holds.
pub enum Reference {
    Object(u64, Link),
    /// An address in a block that is a part of the object, such as the array of a list.
    Part(u64),
    /// A word of an extension's object that is no Python object, and may be a pointer to anything.
    Word(u64),
    /// A word on the stack of a frame with this code. It may be left over from earlier.
    Temporary(u64, u64),
    /// A frame, whose variables are its [`Python::frame_references`].
    Frame(u64),
}

impl Python<'_> {
    /// Gives `found` all that an object holds.
    pub fn references(&self, object: u64, class: &Class, found: &mut dyn FnMut(Reference)) {
        let header_bytes = self.layout.header_bytes as u64;
        // These offsets have no known layout, and are read word by word.
        let mut fields = class.shape_bytes..class.bytes;
        match class.shape {
            Shape::List | Shape::Tuple | Shape::Dict | Shape::Set | Shape::Deque => self.items(object, class, found),
            Shape::Weak => found(Reference::Object(self.field(object, WEAK_CALLBACK).unwrap_or(0), Link::Unnamed)),
            Shape::Frame => {
                if let Some(frame) = self.frame_in(object) {
                    found(Reference::Frame(frame));
                }
            }
            Shape::Type => {
                if let Some(dict) = self.pointer(object, classes::DICT) {
                    self.namespace(dict, found);
                }
                found(Reference::Object(self.field(object, classes::BASE).unwrap_or(0), Link::Class));
                return;
            }
            Shape::Function => {
                self.closure_and_defaults(object, found);
                fields.start = header_bytes;
            }
            Shape::Generator => {
                if let Some(frame) = self.frame_of_generator(object) {
                    found(Reference::Frame(frame));
                }
                fields = header_bytes..class.bytes.min(GENERATOR_FIELDS_END + self.extra_bytes());
            }
            Shape::Code => fields.start = header_bytes,
            Shape::Leaf | Shape::Other => {}
        }
        self.attributes(object, class, found);
        let count = (fields.end.saturating_sub(fields.start) / 8).min(MAX_FIELDS);
        for (offset, word) in fields.clone().step_by(8).zip(self.memory.words(object + fields.start, count as usize)) {
            if word == 0 || offset == class.weak_list_offset || Some(offset) == class.dict_offset {
                continue;
            }
            found(match self.class_of(word) {
                Some(_) => Reference::Object(word, class.member(offset).map_or(Link::Unnamed, Link::Member)),
                None => Reference::Word(word),
            });
        }
        if class.is_heap_type {
            found(Reference::Object(class.address, Link::Class));
        }
    }

    /// An instance's attribute.
    pub fn attribute(&self, object: u64, name: &str) -> Option<u64> {
        let mut value = None;
        self.attributes(object, &*self.class_of(object)?, &mut |reference| match reference {
            Reference::Object(found, link) if self.link_name(link).as_deref() == Some(name) => value = Some(found),
            _ => {}
        });
        value
    }

    /// The name of the attribute or the variable that a link is.
    pub fn link_name(&self, link: Link) -> Option<String> {
        match link {
            Link::Attribute(name) => self.name(name),
            Link::Member(name) => self.memory.c_string(name),
            Link::Variable { code, index } => self.name(*self.variable_names(code).get(index as usize)?),
            Link::Defaults => Some("__defaults__".into()),
            _ => None,
        }
    }

    /// An address in the block that a container enlarges, or adds, as it grows.
    pub fn storage(&self, container: u64, class: &Class) -> Option<u64> {
        let offset = match class.shape {
            Shape::List => LIST_ITEMS,
            Shape::Dict => DICT_KEYS,
            Shape::Set => SET_TABLE,
            Shape::Deque => DEQUE_LAST_BLOCK,
            _ => return None,
        };
        self.pointer(container, offset)
    }

    fn items(&self, container: u64, class: &Class, found: &mut dyn FnMut(Reference)) {
        let storage = self.storage(container, class).unwrap_or(0);
        found(Reference::Part(storage));
        let items = match class.shape {
            Shape::List => self.memory.words(storage, self.length(container)),
            Shape::Dict => self.entries(container).into_iter().flat_map(|entry| [entry.value, entry.key]).collect(),
            Shape::Set => {
                let slots = self.field(container, SET_MASK).unwrap_or(0).min(MAX_ENTRIES) + 1;
                self.memory.words(storage, slots as usize * 2).into_iter().step_by(2).collect()
            }
            Shape::Deque => self.deque_items(container, found),
            _ => self.tuple_items(container),
        };
        for item in items.into_iter().filter(|&item| item != 0) {
            found(Reference::Object(item, Link::Item));
        }
    }

    /// The items of a deque, whose blocks are given to `found`. A block has a link to the left, its items, and a link
    /// to the right.
    fn deque_items(&self, deque: u64, found: &mut dyn FnMut(Reference)) -> Vec<u64> {
        let skipped = self.field(deque, DEQUE_FIRST_INDEX).unwrap_or(0) as usize % DEQUE_BLOCK_ITEMS;
        let (length, mut slots) = (self.length(deque), Vec::new());
        let mut block = self.field(deque, DEQUE_FIRST_BLOCK).unwrap_or(0);
        while slots.len() < skipped + length {
            let words = self.memory.words(block, DEQUE_BLOCK_ITEMS + 2);
            let Some([_, items @ .., right]) = words.get(..DEQUE_BLOCK_ITEMS + 2) else { break };
            found(Reference::Part(block));
            slots.extend(items);
            block = *right;
        }
        slots.into_iter().skip(skipped).take(length).collect()
    }

    fn closure_and_defaults(&self, function: u64, found: &mut dyn FnMut(Reference)) {
        let offsets = if self.minor >= 10 { [48, 56, 72] } else { [16, 32, 48] };
        let [code, defaults, closure] = offsets.map(|at| self.field(function, at).unwrap_or(0));
        found(Reference::Object(defaults, Link::Defaults));
        if closure != 0 {
            let cells = self.tuple_items(closure);
            let first = self.variable_names(code).len().saturating_sub(cells.len()) as u32;
            for (index, cell) in (first..).zip(cells) {
                self.variable(cell, Link::Variable { code, index }, found);
            }
        }
    }

    /// Gives `found` the values of a dictionary whose keys are names.
    pub fn namespace(&self, dict: u64, found: &mut dyn FnMut(Reference)) {
        let blocks = [DICT_KEYS, DICT_VALUES].into_iter().filter_map(|offset| self.pointer(dict, offset));
        for block in blocks.chain([dict]) {
            found(Reference::Part(block));
        }
        named(self.entries(dict), found);
    }

    /// Gives `found` an instance's attributes. They are in a dictionary, or in values whose keys its class has.
    fn attributes(&self, object: u64, class: &Class, found: &mut dyn FnMut(Reference)) {
        let before = |bytes: u64| self.memory.pointer(object.wrapping_sub(bytes), 0).filter(|_| class.has_managed_dict);
        // The cycle collector's two words lie between it and the object, but a free-threaded build has none.
        let managed_dict = before(if self.layout.is_free_threaded() { 8 } else { 24 });
        let (dict, values) = match (self.minor, managed_dict) {
            (11, dict) => (dict, before(32)),
            // One word is either, and its lowest bit tells which.
            (12, Some(word)) if word & 1 == 1 => (None, Some(word.wrapping_add(1))),
            (_, dict) => (dict, class.has_inline_values.then_some(object.saturating_add(class.bytes))),
        };
        if let Some(dict) = dict.or_else(|| self.memory.pointer(object, class.dict_offset?)) {
            self.namespace(dict, found);
        } else if let Some((keys, values)) = class.shared_keys.zip(values) {
            found(Reference::Part(values));
            named(self.split_entries(keys, values), found);
        }
    }
}

/// Gives `found` the entries of a namespace: each value under its name, and each name as a part of the namespace.
fn named(entries: Vec<Entry>, found: &mut dyn FnMut(Reference)) {
    for Entry { key, value } in entries {
        found(Reference::Object(value, Link::Attribute(key)));
        found(Reference::Part(key));
    }
}
