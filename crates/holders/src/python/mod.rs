//! Reads the objects of CPython 3.9 to 3.15 from outside: their [`classes`], what their [`references`] are, and the
//! variables of running [`frames`].

mod arenas;
mod arrays;
mod blocks;
mod bounds;
mod classes;
mod cycles;
mod frames;
mod objects;
mod references;

pub use classes::{Class, Shape};
pub use references::{Link, Reference};

use crate::cached::Cached;
use crate::memory::Memory;
use leakline_collector::PythonRoots;
use leakline_wire::python::Layout;
use rustc_hash::FxHashMap;
use std::cell::RefCell;
use std::sync::Arc;

const MODULE_DICT: u64 = 16;

#[derive(Clone)]
pub struct Python<'a> {
    pub memory: Cached<'a>,
    minor: u32,
    layout: &'static Layout,
    roots: PythonRoots,
    /// `type`.
    metatype: u64,
    /// By address. Nothing for what has turned out to be no type.
    classes: RefCell<FxHashMap<u64, Option<Arc<Class>>>>,
}

/// A module that has been imported.
pub struct Imported {
    pub name: String,
    pub object: u64,
    pub namespace: u64,
}

impl<'a> Python<'a> {
    pub fn new(memory: &'a Memory, version: &str, roots: PythonRoots) -> Option<Python<'a>> {
        let minor = version.strip_prefix("3.")?.split('.').next()?.parse().ok()?;
        let metatype = memory.field(memory.field(roots.modules, classes::TYPE)?, classes::TYPE)?;
        let (memory, layout) = (Cached::new(memory), Layout::of(minor)?);
        Some(Python { memory, minor, layout, roots, metatype, classes: RefCell::default() })
    }

    /// What is in `sys.modules`.
    pub fn imported(&self) -> Vec<Imported> {
        let modules = self.entries(self.roots.modules).into_iter().filter(|entry| self.is_a(entry.value, "module"));
        let read = |objects::Entry { key, value }| {
            Some(Imported { name: self.name(key)?, object: value, namespace: self.memory.pointer(value, MODULE_DICT)? })
        };
        modules.filter_map(read).collect()
    }
}

/// Whether a word could be an object's count of references. That of an immortal object is very large.
fn is_count(word: u64) -> bool {
    word >> 32 & 0xffff == 0 && !(1 << 26..1 << 29).contains(&(word as u32))
}
