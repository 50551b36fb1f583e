//! The native memory between Python's objects: how large a block is that nobody listed, and what class is in it.

use crate::cached::Cached;
use crate::memory::Region;
use crate::modules;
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
/// glibc gives a block at most so much more than was asked for.
const MAX_SPARE_BYTES: u32 = 40;
/// glibc's flags in the size of a chunk.
const PREVIOUS_IN_USE: u64 = 1;
const IS_MAPPED: u64 = 2;
const FLAGS: u64 = 7;

/// An index into the known references.
pub type Rule = u8;

/// A C++ class that has a virtual table.
pub struct NativeClass {
    pub name: String,
    pub rule: Option<Rule>,
}

pub struct Native<'a> {
    python: &'a Python<'a>,
    pub rules: &'a [KnownReferences],
    /// By the address of a virtual table.
    classes: RefCell<FxHashMap<u64, Option<Rc<NativeClass>>>>,
    /// By the address of a Python type.
    rules_of_types: RefCell<FxHashMap<u64, Option<Rule>>>,
}

impl<'a> Native<'a> {
    pub fn new(python: &'a Python<'a>, rules: &'a [KnownReferences]) -> Native<'a> {
        Native { python, rules, classes: RefCell::default(), rules_of_types: RefCell::default() }
    }

    fn rule_for(&self, class: &str) -> Option<Rule> {
        self.rules.iter().position(|rule| rule.from.has(class))?.try_into().ok()
    }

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
            let name = modules::class_with_table(memory.direct, table)?;
            Some(Rc::new(NativeClass { rule: self.rule_for(&name), name }))
        };
        self.classes.borrow_mut().entry(table).or_insert_with(read).clone()
    }

    /// The start and the size of the block that begins at an address, for when the heap was not watched in full.
    pub fn unlisted_block(&self, address: u64) -> Option<(u64, u32)> {
        let memory = &self.python.memory;
        let is_anonymous = |region: &Region| region.is_writable && region.path.is_empty();
        memory.now(|memory| memory.region(address).is_some_and(is_anonymous)).then_some(())?;
        let in_heap = || chunk_bytes(memory, address).or_else(|| self.class_at(address).map(|_| UNKNOWN_OBJECT_BYTES));
        let in_pool = self.python.block_in_pool(address).map(|(start, bytes)| (start, bytes.min(MAX_UNLISTED_BYTES)));
        in_pool.or_else(|| Some((address, in_heap()?))).filter(|block| block.0 == address)
    }

    /// Whether the allocator has a block at an address that is not the one listed there.
    pub fn is_other_block(&self, address: u64, listed: Live) -> bool {
        let is_listed = |bytes: u32| {
            let spare = bytes.checked_sub(listed.bytes.min(MAX_UNLISTED_BYTES));
            address == listed.address && spare.is_some_and(|spare| spare <= MAX_SPARE_BYTES)
        };
        chunk_bytes(&self.python.memory, address).is_some_and(|bytes| !is_listed(bytes))
    }

    /// How many elements a PyTorch tensor has. Its count of dimensions is followed by five sizes, five strides, an
    /// offset and the product of the sizes. Where that starts depends on the version.
    pub fn tensor_elements(&self, tensor: u64) -> Option<u64> {
        let words = self.python.memory.words(tensor, 26);
        words.windows(13).find_map(|fields| {
            let sizes = fields[1..6].get(..fields[0] as usize).filter(|sizes| !sizes.is_empty())?;
            sizes.iter().try_fold(1u64, |all, &size| all.checked_mul(size)).filter(|&all| all > 0 && all == fields[12])
        })
    }
}

/// glibc keeps a block's size in the word before it, and says in the next block's that this one is in use.
fn chunk_bytes(memory: &Cached, address: u64) -> Option<u32> {
    let header = memory.word(address.checked_sub(8)?).filter(|_| address.is_multiple_of(16))?;
    let size = u32::try_from(header & !FLAGS).ok().filter(|size| *size >= 32 && size.is_multiple_of(16))?;
    let is_in_use = match header & IS_MAPPED {
        0 => memory.field(address - 8, size.into()).is_some_and(|next| next & PREVIOUS_IN_USE != 0 && next >> 40 == 0),
        _ => address % 4096 == 16 && size.is_multiple_of(4096),
    };
    is_in_use.then_some(MAX_UNLISTED_BYTES.min(size - 8))
}
