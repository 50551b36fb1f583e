//! CPython 3.9 to 3.15, as far as it takes to start from its modules' variables and to name a path.
//!
//! The graph knows nothing of objects. Only the one path that is shown is read as objects, by [`names`].

mod arenas;
mod bounds;
mod names;
mod objects;

use crate::graph::{Graph, Node};
use crate::memory::Memory;
use crate::roots::{Kind, Rank, Root, Variable};
use rustc_hash::FxHashMap;
use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;

/// What holds nothing, whatever is in its block. Before 3.11 a code object keeps its last frame.
const LEAVES: &[&str] = &["str", "bytes", "int", "float", "code"];
/// The types that the cycle collector knows and that have free lists. Those of tuples hold 2,000 of each length.
const REUSED: &[&str] = &["tuple", "list", "dict"];
const MODULE_DICT: u64 = 16;
const DICT_KEYS: u64 = 32;
/// No type is smaller.
const TYPE_BYTES: u32 = 400;

/// What the search needs to know of a block that is an object.
#[derive(Default)]
pub struct Object {
    /// The index of the word at which the object starts.
    pub start: usize,
    /// Which words hold nothing: those that tie it to its neighbours in the cycle collector's lists, or all of a leaf,
    /// a weak reference or an object in a free list.
    pub idle: Range<usize>,
    /// The unused parts of a list's array or of a deque's outer blocks. Old pointers lie there.
    pub spare_room: [Option<Range<u64>>; 2],
    /// It is the frame of a function that has not returned. Since 3.11 those are no objects.
    pub is_frame: bool,
}

#[derive(Clone)]
pub struct Python<'a> {
    memory: &'a Memory,
    minor: u32,
    /// `sys.modules`.
    modules: u64,
    /// `type`.
    metatype: u64,
    /// The names of types, by address. Nothing for what has turned out to be no type.
    types: RefCell<FxHashMap<u64, Option<String>>>,
}

impl<'a> Python<'a> {
    pub fn new(memory: &'a Memory, version: &str, modules: u64) -> Option<Python<'a>> {
        let minor =
            version.strip_prefix("3.")?.split('.').next()?.parse().ok().filter(|minor| (9..=15).contains(minor))?;
        let metatype = memory.field(memory.field(modules, 8)?, 8)?;
        Some(Python { memory, minor, modules, metatype, types: RefCell::default() })
    }

    /// A root for each variable of each module, and the nodes that make up the modules' namespaces.
    pub fn globals(&self, graph: &Graph) -> (Vec<Root>, Vec<Node>) {
        let (mut roots, mut namespaces) = (Vec::new(), vec![self.modules]);
        for entry in self.entries(self.modules) {
            let Some(module) = self.string(entry.key).filter(|_| self.is_a(entry.value, "module")) else { continue };
            let Some(dict) = self.memory.field(entry.value, MODULE_DICT) else { continue };
            namespaces.extend([entry.value, dict, self.memory.field(dict, DICT_KEYS).unwrap_or(0)]);
            let (rank, prefix): (Rank, Rc<str>) = match module.split('.').next() {
                Some("__main__" | "__mp_main__") => (Rank::Script, "".into()),
                Some(package) if leakline_verdict::is_wrapper_package(package) => {
                    (Rank::Framework, (module + ".").into())
                }
                _ => (Rank::PythonModule, (module + ".").into()),
            };
            for variable in self.entries(dict).into_iter().filter(|variable| graph.holding(variable.value).is_some()) {
                let kind = Kind::Python(Variable { prefix: prefix.clone(), key: variable.key, value: variable.value });
                roots.push(Root { rank, kind, words: variable.place..variable.place + 8 });
            }
        }
        (roots, namespaces.into_iter().filter_map(|address| graph.holding(address)).collect())
    }

    /// A variable's name, as code outside its module would spell it.
    pub fn variable_name(&self, variable: &Variable) -> String {
        format!("{}{}", variable.prefix, self.string(variable.key).unwrap_or_else(|| "…".into()))
    }

    /// The object in a block with these words. One that the cycle collector knows has two words in front, and an
    /// instance two more.
    pub fn object(&self, words: &[u64], graph: &Graph) -> Option<Object> {
        let is_count = |word: u64| word >> 32 & 0xffff == 0 && !(1 << 22..1 << 31).contains(&(word as u32));
        // Asking the process is slow, and most pointers lead to blocks that are too small.
        let has_room =
            |class: u64| graph.holding(class).is_none_or(|node| graph.nodes[node as usize].bytes >= TYPE_BYTES);
        [0, 2, 4].into_iter().find_map(|at| {
            let &[count, class] = words.get(at..at + 2)? else { return None };
            let is_known = || self.types.borrow().contains_key(&class);
            let may_be_one = is_count(count) && class > u64::from(u16::MAX) && (is_known() || has_room(class));
            may_be_one.then(|| self.with_type_name(class, |name| self.describe(words, at, name))).flatten()
        })
    }

    /// Whether the block with these words is an object that was freed, and that the interpreter keeps for reuse.
    pub fn is_in_free_list(&self, words: &[u64]) -> bool {
        let &[0, _, count, class, ..] = words else { return false };
        // Since 3.14 the link to the next one takes the place of the count, which never has these bits.
        let is_link = self.minor >= 14 && count >> 32 & 0xffff != 0;
        (count == 0 || is_link) && self.with_type_name(class, |name| REUSED.contains(&name)) == Some(true)
    }

    /// An object of the type with this name, which starts at the word with this index.
    fn describe(&self, words: &[u64], at: usize, name: &str) -> Object {
        let is_freed = words[at] as u32 == 0;
        if is_freed || at == 0 && LEAVES.contains(&name) || at == 2 && name.starts_with("weak") {
            return Object { start: at, idle: 0..words.len(), ..Object::default() };
        }
        let spare_room = spare_room(name, &words[at + 2..]);
        Object { start: at, idle: at.saturating_sub(2)..at, spare_room, is_frame: self.minor < 11 && name == "frame" }
    }
}

/// See [`Object::spare_room`]. `fields` are the words after the object's type. A part may reach past its block's end.
fn spare_room(type_name: &str, fields: &[u64]) -> [Option<Range<u64>>; 2] {
    let slot = |array: u64, index: u64| array.wrapping_add(index.wrapping_mul(8));
    match (type_name, fields) {
        ("list", &[length, items, room, ..]) if length < room => [Some(slot(items, length)..u64::MAX), None],
        ("collections.deque", &[_, left_block, right_block, first, last, ..]) => {
            // A block's items follow its link to the left. The outer blocks' outer links are unused too.
            let (left_items, right_items) = (slot(left_block, 1), slot(right_block, 1));
            [Some(left_block..slot(left_items, first)), Some(slot(right_items, last.wrapping_add(1))..u64::MAX)]
        }
        _ => [None, None],
    }
}
