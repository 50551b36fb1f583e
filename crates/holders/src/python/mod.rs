//! CPython 3.9 to 3.14, as far as it takes to start from its modules' variables and to name a path.
//!
//! The graph knows nothing of objects. Only the one path that is shown is read as objects, by [`names`].

mod names;
mod objects;

use crate::graph::{Graph, Node};
use crate::memory::Memory;
use crate::roots::{Kind, Rank, Root};
use rustc_hash::FxHashMap;
use std::cell::RefCell;
use std::ops::Range;

/// The first words of an object that the interpreter made before its allocator was wrapped.
const UNSEEN_OBJECT: Range<u64> = 16..48;
const MODULE_DICT: u64 = 16;
const DICT_KEYS: u64 = 32;

pub struct Python<'a> {
    memory: &'a Memory,
    minor: u32,
    /// `sys.modules`.
    modules: u64,
    /// `type`.
    metatype: u64,
    is_type: RefCell<FxHashMap<u64, bool>>,
}

impl<'a> Python<'a> {
    pub fn new(memory: &'a Memory, version: &str, modules: u64) -> Option<Python<'a>> {
        let minor =
            version.strip_prefix("3.")?.split('.').next()?.parse().ok().filter(|minor| (9..=14).contains(minor))?;
        let metatype = memory.field(memory.field(modules, 8)?, 8)?;
        Some(Python { memory, minor, modules, metatype, is_type: RefCell::default() })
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
            for variable in self.entries(dict) {
                let is_seen = graph.holding(variable.value).is_some();
                // Of the rest, what matters is a list or a dictionary that was there from the start.
                if !is_seen
                    && (rank == Rank::Framework
                        || !["list", "dict"].iter().any(|class| self.is_a(variable.value, class)))
                {
                    continue;
                }
                let Some(name) = self.string(variable.key) else { continue };
                let unseen = variable.value.saturating_add(UNSEEN_OBJECT.start)
                    ..variable.value.saturating_add(UNSEEN_OBJECT.end);
                let (name, words) =
                    if is_seen { (name, variable.place..variable.place + 8) } else { (name + "[…]", unseen) };
                roots.push(Root { rank, kind: Kind::Python(format!("{prefix}{name}")), words });
            }
        }
        (roots, namespaces.into_iter().filter_map(|address| graph.holding(address)).collect())
    }

    /// Which words of a block tie it to its neighbours in the cycle collector's lists. They hold nothing.
    pub fn collector_links(&self, words: &[u64]) -> Option<Range<usize>> {
        let is_count =
            |word: u64| word >> 32 & 0xffff == 0 && !(1 << 22..1 << 31).contains(&(word as u32)) && word != 0;
        let is_object = |at: usize| matches!(words.get(at..at + 2), Some(&[count, class]) if is_count(count) && self.is_type(class));
        // An instance has two more words in front.
        [2, 4].into_iter().find(|&at| is_object(at)).map(|at| at - 2..at)
    }
}
