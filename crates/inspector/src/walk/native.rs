//! The native memory between Python's objects: how large a block is that nobody listed, and what class is in it.

use crate::abi;
use crate::abi::glibc_malloc::{self, MAX_SPARE_BYTES};
use crate::memory::Region;
use crate::python::{Class, Python};
use leakline_collector::Live;
use leakline_model::KnownReferences;
use rustc_hash::FxHashMap;
use std::cell::RefCell;
use std::rc::Rc;

/// How much is read of a C++ object whose block is not known.
const UNKNOWN_OBJECT_BYTES: u32 = 256;
/// No more is read of any such block, since a word that only looks like a size can be huge.
const MAX_UNLISTED_BYTES: u32 = 16 << 10;

/// What a class is known to own, as an index into the known references.
pub type Rule = u8;

/// A C++ class that has a virtual table.
pub struct NativeClass {
    pub name: String,
    pub rule: Option<Rule>,
}

pub struct Native<'a> {
    python: &'a Python<'a>,
    pub rules: &'a [KnownReferences],
    /// The class that has its virtual table at each address that was asked about.
    classes: RefCell<FxHashMap<u64, Option<Rc<NativeClass>>>>,
    /// The rule of each Python type that was asked about, by its address.
    rules_of_types: RefCell<FxHashMap<u64, Option<Rule>>>,
}

impl<'a> Native<'a> {
    pub fn new(python: &'a Python<'a>, rules: &'a [KnownReferences]) -> Native<'a> {
        Native { python, rules, classes: RefCell::default(), rules_of_types: RefCell::default() }
    }

    fn rule_for(&self, class: &str) -> Option<Rule> {
        self.rules.iter().position(|rule| rule.from.has(class))?.try_into().ok()
    }

    /// The rule of a Python type, or of the nearest of its bases that has one.
    pub fn rule_of_type(&self, class: &Class) -> Option<Rule> {
        let find = || class.lineage().find_map(|class| self.rule_for(&class.name));
        *self.rules_of_types.borrow_mut().entry(class.address).or_insert_with(find)
    }

    /// The class of the C++ object at an address.
    pub fn class_at(&self, address: u64) -> Option<Rc<NativeClass>> {
        let memory = &self.python.memory;
        let table = memory.word(address)?;
        memory.direct.region(table).filter(|region| !region.path.is_empty())?;
        let read = || {
            let name = abi::class_with_table(memory.direct, table)?;
            Some(Rc::new(NativeClass { rule: self.rule_for(&name), name }))
        };
        self.classes.borrow_mut().entry(table).or_insert_with(read).clone()
    }

    /// The start and the size of the block that begins at an address, for when the heap was not watched in full.
    pub fn unlisted_block(&self, address: u64) -> Option<(u64, u32)> {
        let memory = &self.python.memory;
        let is_anonymous = |region: &Region| region.is_writable && region.path.is_empty();
        if !memory.now(|memory| memory.region(address).is_some_and(is_anonymous)) {
            return None;
        }
        if let Some((start, bytes)) = self.python.block_in_pool(address) {
            return (start == address).then_some((address, bytes.min(MAX_UNLISTED_BYTES)));
        }
        let bytes = self.bytes_in_heap(address).or_else(|| self.class_at(address).map(|_| UNKNOWN_OBJECT_BYTES))?;
        Some((address, bytes))
    }

    /// Whether the allocator has a block at an address that is not the one listed there.
    pub fn is_other_block(&self, address: u64, listed: Live) -> bool {
        let Some(bytes) = self.bytes_in_heap(address) else { return false };
        let spare = bytes.checked_sub(listed.bytes.min(MAX_UNLISTED_BYTES));
        let is_listed = address == listed.address && spare.is_some_and(|spare| spare <= MAX_SPARE_BYTES);
        !is_listed
    }

    /// How much may be read of the block that `malloc` has at an address, if it has one there.
    fn bytes_in_heap(&self, address: u64) -> Option<u32> {
        glibc_malloc::block_bytes(&self.python.memory, address).map(|bytes| bytes.min(MAX_UNLISTED_BYTES))
    }
}
