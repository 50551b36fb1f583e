//! Reads the objects of CPython 3.9 to 3.15 from outside: their [`classes`], what their [`references`] are, and the
//! variables of running [`frames`].
//!
//! The offsets of objects' fields are those of a build with the GIL. A free-threaded build has a longer [`header`] and
//! the same fields after it, which [`Python::field`] allows for. All offsets are those of a 64-bit, little-endian
//! machine.

mod arenas;
mod arrays;
mod blocks;
mod bounds;
mod classes;
mod cycles;
mod frames;
mod header;
mod mimalloc;
mod objects;
mod references;

pub use blocks::HEADER_WORDS;
pub use classes::{Class, Shape};
pub use references::{Link, Reference};

use crate::cached::Cached;
use crate::memory::Memory;
use leakline_collector::PythonRoots;
use leakline_wire::python::{FREE_THREADED_SUFFIX, Layout, minor_of};
use rustc_hash::FxHashMap;
use std::cell::RefCell;
use std::sync::Arc;

/// Where a module has its namespace.
const MODULE_DICT: u64 = 16;

/// The interpreter of one process. Any word that it reads may be wrong, since the program may be running.
#[derive(Clone)]
pub struct Python<'a> {
    pub memory: Cached<'a>,
    /// The second number of its version.
    minor: u32,
    layout: &'static Layout,
    roots: PythonRoots,
    /// The address of `type`.
    metatype: u64,
    /// The types that have been read, by address. An address that has turned out to be no type has nothing.
    classes: RefCell<FxHashMap<u64, Option<Arc<Class>>>>,
}

/// A module that has been imported.
pub struct Imported {
    pub name: String,
    pub object: u64,
    /// The dictionary of its variables.
    pub namespace: u64,
}

impl<'a> Python<'a> {
    /// Gives nothing for an interpreter whose layout is not known.
    pub fn new(memory: &'a Memory, seen: &leakline_recording::Python, roots: PythonRoots) -> Option<Python<'a>> {
        let minor = minor_of(&seen.version).filter(|_| seen.frames)?;
        let layout = Layout::of(minor, seen.version.ends_with(FREE_THREADED_SUFFIX))?;
        let type_of = |object: u64| memory.field(object, layout.header_bytes as u64 - 8);
        let metatype = type_of(type_of(roots.modules)?)?;
        Some(Python { memory: Cached::new(memory), minor, layout, roots, metatype, classes: RefCell::default() })
    }

    /// What is in `sys.modules`.
    pub fn imported(&self) -> Vec<Imported> {
        let modules = self.entries(self.roots.modules).into_iter().filter(|entry| self.is_a(entry.value, "module"));
        let read = |objects::Entry { key, value }| {
            Some(Imported { name: self.name(key)?, object: value, namespace: self.pointer(value, MODULE_DICT)? })
        };
        modules.filter_map(read).collect()
    }
}
