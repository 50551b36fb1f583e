//! Reads Python's types. The offsets are those of CPython's headers on 64-bit Linux, and any word may be wrong, since the
//! program may be running.

use super::Python;
use std::sync::Arc;

// The offsets of the fields of a `PyTypeObject`.
const TYPE: u64 = 8;
const NAME: u64 = 24;
const BASIC_SIZE: u64 = 32;
const FLAGS: u64 = 168;
const WEAK_LIST_OFFSET: u64 = 208;
const MEMBERS: u64 = 240;
pub const BASE: u64 = 256;
pub const DICT: u64 = 264;
const DICT_OFFSET: u64 = 288;
/// A class's shared keys are among these words of it, at a place that changes with every version.
const TAIL: std::ops::Range<u64> = 832..928;

// Bits of its flags.
const HAS_INLINE_VALUES: u64 = 1 << 2;
const HAS_MANAGED_DICT: u64 = 1 << 4;
const IS_HEAP_TYPE: u64 = 1 << 9;

/// A `PyMemberDef` describes a slot. Its first word points to the name, and its third is the offset.
const MEMBER_WORDS: usize = 5;
/// No more of a type's slots and bases are read, since a wrong pointer may lead to an endless list.
const MAX_MEMBERS: usize = 128;
const MAX_BASES: usize = 24;
/// The second word of a `PyDictKeysObject` has two logarithms of sizes, and then its kind. Under this mask, keys that are
/// shared have sizes that are small and the kind 2.
const SHARED_KEYS_MASK: u64 = 0xff_f0f0;
const SHARED_KEYS: u64 = 0x02_0000;

/// The built-in type by whose layout an object is read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    /// A number or a string, which holds nothing.
    Leaf,
    List,
    Tuple,
    Dict,
    Set,
    Deque,
    Function,
    Code,
    Frame,
    Generator,
    Type,
    /// A weak reference, which holds only its callback.
    Weak,
    Other,
}

impl Shape {
    fn of_built_in(name: &str) -> Option<Shape> {
        Some(match name {
            "str" | "bytes" | "int" | "float" | "bool" | "NoneType" => Shape::Leaf,
            "list" => Shape::List,
            "tuple" => Shape::Tuple,
            "dict" | "frozendict" => Shape::Dict,
            "set" | "frozenset" => Shape::Set,
            "collections.deque" => Shape::Deque,
            "function" => Shape::Function,
            "code" => Shape::Code,
            "frame" => Shape::Frame,
            "generator" | "coroutine" | "async_generator" => Shape::Generator,
            "type" => Shape::Type,
            "weakref" | "weakproxy" | "weakcallableproxy" => Shape::Weak,
            _ if name.starts_with("weakref.") => Shape::Weak,
            _ => return None,
        })
    }

    pub fn is_container(self) -> bool {
        matches!(self, Shape::List | Shape::Tuple | Shape::Dict | Shape::Set | Shape::Deque)
    }
}

/// What the search needs to know of a type.
pub struct Class {
    pub address: u64,
    /// Its name as the interpreter has it, which includes its module only if it is written in C.
    pub name: String,
    pub base: Option<Arc<Class>>,
    pub shape: Shape,
    /// The size of the part of an instance that [`Class::shape`] describes, and of the whole.
    pub shape_bytes: u64,
    pub bytes: u64,
    /// It was made while the program ran.
    pub is_heap_type: bool,
    /// Where an instance has its list of weak references, and its dictionary.
    pub weak_list_offset: u64,
    pub dict_offset: Option<u64>,
    /// Since 3.11, the interpreter keeps most instances' attributes in front of them, or since 3.13 behind.
    pub has_managed_dict: bool,
    pub has_inline_values: bool,
    /// The address of the keys that name those attributes.
    pub shared_keys: Option<u64>,
    /// The offset of each slot of its own, and the address of that slot's name.
    members: Vec<(u64, u64)>,
}

impl Class {
    /// Itself and the types that it derives from.
    pub fn lineage(&self) -> impl Iterator<Item = &Class> {
        std::iter::successors(Some(self), |class| class.base.as_deref())
    }

    pub fn is_a(&self, name: &str) -> bool {
        self.lineage().any(|class| class.name == name)
    }

    /// The address of the name of the slot at an offset.
    pub fn member(&self, offset: u64) -> Option<u64> {
        self.lineage().flat_map(|class| &class.members).find(|member| member.0 == offset).map(|member| member.1)
    }

    /// Its name without its module.
    pub fn short_name(&self) -> &str {
        self.name.rsplit('.').next().unwrap_or(&self.name)
    }
}

impl Python<'_> {
    /// The type that is at an address, if one is.
    pub fn class(&self, address: u64) -> Option<Arc<Class>> {
        self.class_within(address, MAX_BASES)
    }

    fn class_within(&self, address: u64, bases_left: usize) -> Option<Arc<Class>> {
        if let Some(known) = self.classes.borrow().get(&address) {
            return known.clone();
        }
        // A type's type is `type` or derives from it. An instance's type only has it for a type of its own.
        let metatype = self.pointer(address, TYPE)?;
        let mut bases = std::iter::successors(Some(metatype), |&class| self.pointer(class, BASE)).take(MAX_BASES);
        let class = bases.find(|&base| base == self.metatype).and_then(|_| self.read_class(address, bases_left));
        self.classes.borrow_mut().entry(address).or_insert(class.map(Arc::new)).clone()
    }

    fn read_class(&self, address: u64, bases_left: usize) -> Option<Class> {
        let field = |offset: u64| self.field(address, offset);
        let (name, bytes, flags) = (self.memory.c_string(field(NAME)?)?, field(BASIC_SIZE)?, field(FLAGS)?);
        let base = self.pointer(address, BASE).filter(|_| bases_left > 0);
        let base = base.and_then(|base| self.class_within(base, bases_left - 1));
        let is_heap_type = flags & IS_HEAP_TYPE != 0;
        // A class of the program's may be called `frame` too. One that is written in C has a dot in its name.
        let own_shape = Shape::of_built_in(&name).filter(|_| !is_heap_type || name.contains('.'));
        let inherited = base
            .as_ref()
            .map_or((Shape::Other, self.layout.header_bytes as u64), |base| (base.shape, base.shape_bytes));
        let (shape, shape_bytes) = own_shape.map_or(inherited, |shape| (shape, bytes));
        let members = self.memory.words(field(MEMBERS)?, MEMBER_WORDS * MAX_MEMBERS);
        let members = members.chunks_exact(MEMBER_WORDS).take_while(|member| member[0] != 0);
        let has_managed_dict = self.minor >= 11 && flags & HAS_MANAGED_DICT != 0;
        Some(Class {
            address,
            name,
            base,
            shape,
            shape_bytes,
            bytes,
            is_heap_type,
            weak_list_offset: field(WEAK_LIST_OFFSET)?,
            dict_offset: field(DICT_OFFSET).filter(|&offset| offset as i64 > 0),
            has_managed_dict,
            has_inline_values: self.minor >= 13 && flags & HAS_INLINE_VALUES != 0,
            shared_keys: has_managed_dict.then(|| self.shared_keys(address)).flatten(),
            members: members.map(|member| (member[2], member[0])).collect(),
        })
    }

    /// Finds the keys that a class's instances share.
    fn shared_keys(&self, class: u64) -> Option<u64> {
        let tail = self.memory.words(class + self.extra_bytes() + TAIL.start, (TAIL.end - TAIL.start) as usize / 8);
        let is_shared =
            |keys: &u64| self.memory.field(*keys, 8).is_some_and(|sizes| sizes & SHARED_KEYS_MASK == SHARED_KEYS);
        tail.into_iter().find(is_shared)
    }

    /// The type of the live object at an address. Nothing if none is there.
    pub fn class_of(&self, object: u64) -> Option<Arc<Class>> {
        let header = self.header_at(object).filter(|header| header.has_references && header.class != 0)?;
        self.class(header.class)
    }

    /// Whether the object at an address is an instance of the type with this name, or of one derived from it.
    pub fn is_a(&self, object: u64, name: &str) -> bool {
        self.class_of(object).is_some_and(|class| class.is_a(name))
    }

    /// A type's name with that of its module.
    pub fn full_name(&self, class: &Class) -> String {
        let dict = self.pointer(class.address, DICT).filter(|_| class.is_heap_type && !class.name.contains('.'));
        match dict.and_then(|dict| self.name(self.value_of(dict, "__module__")?)) {
            Some(module) => format!("{module}.{}", class.name),
            None => class.name.clone(),
        }
    }
}
