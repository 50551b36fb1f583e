//! Looks symbols up in loaded modules. `dlsym` would take the loader's lock, allocate, and reset `dlerror`.

use libc::{Elf64_Sym, c_char};
use std::ffi::CStr;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

const DT_HASH: u64 = 4;
pub const DT_STRTAB: u64 = 5;
pub const DT_SYMTAB: u64 = 6;
const DT_INIT: u64 = 12;
const DT_INIT_ARRAY: u64 = 25;
const DT_GNU_HASH: u64 = 0x6fff_fef5;
const DT_VERSYM: u64 = 0x6fff_fff0;
pub(super) const STT_OBJECT: u8 = 1;
const STT_GNU_IFUNC: u8 = 10;
const VERSION_HIDDEN: u16 = 0x8000;

/// The public part of glibc's `struct link_map`.
#[repr(C)]
pub struct LinkMap {
    pub bias: usize,
    pub name: *const c_char,
    pub dynamic: *const [u64; 2],
    next: *const LinkMap,
}

#[repr(C)]
struct Rendezvous {
    version: i32,
    first: *const LinkMap,
}

unsafe extern "C" {
    static _r_debug: Rendezvous;
    static _DYNAMIC: [u64; 2];
}

/// Whether the agent was loaded into a running program. A preloaded one comes before the C library.
pub fn is_loaded_late() -> bool {
    /// It is zero until it is known.
    static ANSWER: AtomicU8 = AtomicU8::new(0);
    if ANSWER.load(Relaxed) == 0 {
        let first = Exports::in_load_order().find(|module| module.is_agent() || module.has(c"gnu_get_libc_version"));
        ANSWER.store(1 + u8::from(first.is_some_and(|module| !module.is_agent())), Relaxed);
    }
    ANSWER.load(Relaxed) == 2
}

/// The dynamic section of a module, which must stay loaded while this is used.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Exports {
    pub(super) bias: usize,
    pub(super) dynamic: *const [u64; 2],
}

impl Exports {
    /// The modules in the order in which they were loaded. Those from start-up come first and are never
    /// unloaded; a walk that goes past them can race with `dlclose`.
    pub(super) fn in_load_order() -> impl Iterator<Item = Exports> {
        Exports::link_maps().map(|map| Exports { bias: map.bias, dynamic: map.dynamic })
    }

    fn link_maps() -> impl Iterator<Item = &'static LinkMap> {
        // SAFETY: the loader links the list before any code runs. A caller stops among the modules from start-up, which
        // are never unloaded, or holds the loader's lock. But see `Next::resolve`.
        std::iter::successors(unsafe { _r_debug.first.as_ref() }, |map| unsafe { map.next.as_ref() })
    }

    /// What `dlopen` returns for this module. One of the loader's locks must be held.
    pub fn handle(self) -> Option<*mut libc::c_void> {
        Exports::link_maps().find(|map| map.dynamic == self.dynamic).map(|map| (&raw const *map).cast_mut().cast())
    }

    pub fn has_constructors(self) -> bool {
        self.value(DT_INIT).or(self.value(DT_INIT_ARRAY)).is_some()
    }

    pub fn of_agent() -> Option<Exports> {
        Exports::in_load_order().find(|module| module.is_agent())
    }

    pub fn is_agent(self) -> bool {
        self.dynamic == &raw const _DYNAMIC
    }

    /// The modules whose definitions win over the agent's. One that was [loaded late](is_loaded_late) binds imports as
    /// if it came right after the program.
    pub fn before_agent() -> impl Iterator<Item = Exports> {
        let most = if is_loaded_late() { 1 } else { usize::MAX };
        Exports::in_load_order().take_while(|module| !module.is_agent()).take(most)
    }

    /// All other modules but the agent. Stop at libc, or earlier.
    pub fn after_agent() -> impl Iterator<Item = Exports> {
        Exports::in_load_order().skip(Exports::before_agent().count()).filter(|module| !module.is_agent())
    }

    /// All the entries of its table of symbols that the loader can find.
    pub(super) fn definitions(self) -> Option<impl Iterator<Item = (&'static CStr, *const Elf64_Sym)>> {
        let (symbols, names) = (self.table::<Elf64_Sym>(DT_SYMTAB)?, self.table::<c_char>(DT_STRTAB)?);
        let table = self.table::<u32>(DT_GNU_HASH)?;
        // SAFETY: this is the layout of the table, which the loader itself trusts. The chain that starts last ends with
        // the last symbol.
        unsafe {
            let (bucket_count, first) = (*table as usize, *table.add(1) as usize);
            let buckets = table.add(4 + *table.add(2) as usize * 2);
            let last_start = *std::slice::from_raw_parts(buckets, bucket_count).iter().max()? as usize;
            let last = (last_start.max(first)..).find(|index| *buckets.add(bucket_count + index - first) & 1 == 1)?;
            let entries = (first..=last).map(move |index| symbols.add(index));
            Some(entries.map(move |symbol| (CStr::from_ptr(names.add((*symbol).st_name as usize)), symbol)))
        }
    }

    pub(super) fn value(self, tag: u64) -> Option<usize> {
        // SAFETY: a dynamic section is a list of pairs that ends with tag 0.
        let entries = (0..).map_while(|index| unsafe { self.dynamic.as_ref().map(|_| *self.dynamic.add(index)) });
        entries.take_while(|entry| entry[0] != 0).find(|entry| entry[0] == tag).map(|entry| entry[1] as usize)
    }

    pub(super) fn table<T>(self, tag: u64) -> Option<*const T> {
        // The loader relocates these in place, except where the section is read-only.
        self.value(tag).map(|address| if address < self.bias { address + self.bias } else { address } as *const T)
    }

    /// The module's own definition of `name`, in its default version.
    pub(super) fn symbol(self, name: &CStr) -> Option<*const Elf64_Sym> {
        let (symbols, names) = (self.table::<Elf64_Sym>(DT_SYMTAB)?, self.table::<c_char>(DT_STRTAB)?);
        let versions = self.table::<u16>(DT_VERSYM);
        // SAFETY: the indices come from the module's hash tables, which the loader itself trusts.
        unsafe {
            let defined = |index: usize| {
                let symbol = symbols.add(index);
                let usable = (*symbol).st_shndx != 0
                    && (*symbol).st_value != 0
                    && versions.is_none_or(|v| *v.add(index) & VERSION_HIDDEN == 0);
                (usable && CStr::from_ptr(names.add((*symbol).st_name as usize)) == name).then_some(symbol)
            };
            let Some(table) = self.table::<u32>(DT_GNU_HASH) else {
                return (0..*self.table::<u32>(DT_HASH)?.add(1) as usize).find_map(defined);
            };
            let hash = name.to_bytes().iter().fold(5381u32, |h, &byte| h.wrapping_mul(33).wrapping_add(byte.into()));
            let (bucket_count, first_hashed) = (*table, *table.add(1) as usize);
            let buckets = table.add(4 + *table.add(2) as usize * 2);
            let mut index = *buckets.add(hash.checked_rem(bucket_count)? as usize) as usize;
            loop {
                let link = *buckets.add(bucket_count as usize + index.checked_sub(first_hashed)?);
                if link | 1 == hash | 1
                    && let Some(symbol) = defined(index)
                {
                    return Some(symbol);
                }
                if link & 1 == 1 {
                    return None;
                }
                index += 1;
            }
        }
    }

    /// Where a function starts and ends, as in the module's file.
    pub fn extent(self, name: &CStr) -> Option<std::ops::Range<u64>> {
        // SAFETY: the symbol lies in the module's table.
        let symbol = unsafe { &*self.symbol(name)? };
        Some(symbol.st_value..symbol.st_value + symbol.st_size)
    }

    pub fn has(self, name: &CStr) -> bool {
        self.symbol(name).is_some()
    }

    /// The address of `name`, if this module defines it as a variable.
    pub fn find_variable(self, name: &CStr) -> Option<usize> {
        // SAFETY: the symbol lies in the module's table.
        let symbol = unsafe { &*self.symbol(name)? };
        (symbol.st_info & 0xf == STT_OBJECT).then(|| self.bias.wrapping_add(symbol.st_value as usize))
    }

    /// The address of the function or variable `name`, if this module defines it.
    pub fn find(self, name: &CStr) -> Option<usize> {
        // SAFETY: the symbol lies in the module's table.
        let symbol = unsafe { &*self.symbol(name)? };
        let address = self.bias.wrapping_add(symbol.st_value as usize);
        if symbol.st_info & 0xf != STT_GNU_IFUNC {
            return Some(address);
        }
        // SAFETY: an indirect function's address is that of a resolver without arguments.
        Some(unsafe { std::mem::transmute::<usize, extern "C" fn() -> usize>(address)() })
    }
}
