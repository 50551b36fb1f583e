//! CPython 3.9 to 3.14, as far as it takes to start from its modules' variables and to name a path.
//!
//! The graph knows nothing of objects. Only the one path that is shown is read as objects, by [`names`].

mod arenas;
mod names;
mod objects;

use crate::graph::{Graph, Node};
use crate::memory::Memory;
use crate::roots::{Kind, Rank, Root};
use rustc_hash::FxHashMap;
use std::cell::RefCell;
use std::ops::Range;

/// What holds nothing, whatever is in its block. Before 3.11 a code object keeps its last frame.
const LEAVES: &[&str] = &["str", "bytes", "int", "float", "code"];
const MODULE_DICT: u64 = 16;
const DICT_KEYS: u64 = 32;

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
            version.strip_prefix("3.")?.split('.').next()?.parse().ok().filter(|minor| (9..=14).contains(minor))?;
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
            let (rank, prefix) = match module.split('.').next() {
                Some("__main__" | "__mp_main__") => (Rank::Script, String::new()),
                Some(package) if leakline_verdict::is_wrapper_package(package) => (Rank::Framework, module + "."),
                _ => (Rank::PythonModule, module + "."),
            };
            for variable in self.entries(dict).into_iter().filter(|variable| graph.holding(variable.value).is_some()) {
                let Some(name) = self.string(variable.key) else { continue };
                let words = variable.place..variable.place + 8;
                roots.push(Root { rank, kind: Kind::Python(format!("{prefix}{name}")), words });
            }
        }
        (roots, namespaces.into_iter().filter_map(|address| graph.holding(address)).collect())
    }

    /// The object in a block: at which word it starts, its count of references, and its type. One that the cycle
    /// collector knows has two words in front, and an instance two more.
    fn object_in(&self, words: &[u64]) -> Option<(usize, u32, u64)> {
        let is_count = |word: u64| word >> 32 & 0xffff == 0 && !(1 << 22..1 << 31).contains(&(word as u32));
        let at = |at: usize| match words.get(at..at + 2) {
            Some(&[count, class]) if is_count(count) && self.is_type(class) => Some((at, count as u32, class)),
            _ => None,
        };
        [0, 2, 4].into_iter().find_map(at)
    }

    /// Which words of a block hold nothing: those that tie it to its neighbours in the cycle collector's lists, or all
    /// of a leaf, a weak reference or an object in a free list. Nothing if the block is no object.
    pub fn idle_words(&self, words: &[u64]) -> Option<Range<usize>> {
        match self.object_in(words)? {
            (_, 0, _) => Some(0..words.len()),
            (0, _, class) if self.is_type_named(class, |name| LEAVES.contains(&name)) => Some(0..words.len()),
            (2, _, class) if self.is_type_named(class, |name| name.starts_with("weak")) => Some(0..words.len()),
            (at, ..) => Some(at.saturating_sub(2)..at),
        }
    }

    /// For a list, where the unused part of its array starts. Old pointers lie there.
    pub fn spare_room(&self, words: &[u64]) -> Option<u64> {
        let (at, _, class) = self.object_in(words).filter(|&(_, count, _)| count > 0)?;
        let &[length, items, room] = words.get(at + 2..at + 5)? else { return None };
        (length < room && self.is_type_named(class, |name| name == "list"))
            .then(|| items.wrapping_add(length.wrapping_mul(8)))
    }

    /// Whether a block is the frame of a function that has not returned. Since 3.11 those are no objects.
    pub fn is_frame(&self, words: &[u64]) -> bool {
        let is_frame = |(_, count, class)| count > 0 && self.is_type_named(class, |name| name == "frame");
        self.minor < 11 && self.object_in(words).is_some_and(is_frame)
    }
}
