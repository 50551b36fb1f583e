//! The words through which a module calls the functions of others, and how to change one.

use super::elf::{DT_STRTAB, DT_SYMTAB, Exports, STT_OBJECT};
use super::memory::make_writable;
use super::module::Module;
use super::rewrite::Rewriter;
use crate::arch::linux::{ADDRESS_RELOCATIONS, DATA_RELOCATION, LAZY_RELOCATION};
use libc::{Elf64_Sym, c_char};
use std::ffi::CStr;

/// The tags of the start and the size of each list of relocations: `DT_RELA` and `DT_JMPREL`.
const RELOCATIONS: [(u64, u64); 2] = [(DT_RELA, 8), (23, 2)];
const DT_RELA: u64 = 7;
/// How many relocations at the start of the first list name no symbol. A large library has millions.
const DT_RELACOUNT: u64 = 0x6fff_fff9;
const STT_FUNC: u8 = 2;

/// A word that the loader fills with the address of a symbol. Its module must stay loaded while this is used.
pub struct Import {
    pub name: &'static CStr,
    pub(super) place: *mut usize,
    /// Whether the loader may wait for the first call. Until then the word points into the module itself.
    pub may_be_lazy: bool,
    /// Whether the word is a variable, to which the module may have given another value since.
    pub may_be_assigned: bool,
    /// Whether the name was that of a variable when the module was linked.
    pub is_variable: bool,
}

impl Exports {
    pub fn imports(self) -> impl Iterator<Item = Import> {
        let lists = RELOCATIONS.into_iter().filter_map(move |(start, bytes)| {
            let count = self.value(bytes)? / size_of::<[u64; 3]>();
            let nameless = self.value(DT_RELACOUNT).filter(|_| start == DT_RELA).unwrap_or(0);
            // SAFETY: the dynamic section gives the place and size of the list, which the loader itself has read.
            unsafe { std::slice::from_raw_parts(self.table::<[u64; 3]>(start)?, count) }.get(nameless..)
        });
        let tables = self.table::<Elf64_Sym>(DT_SYMTAB).zip(self.table::<c_char>(DT_STRTAB));
        lists.flatten().filter_map(move |&[offset, info, addend]| {
            let (kind, symbol) = (info & 0xffff_ffff, (info >> 32) as usize);
            if !ADDRESS_RELOCATIONS.contains(&kind) || addend != 0 {
                return None;
            }
            let (symbols, names) = tables?;
            // SAFETY: the relocation names an entry of the module's own table.
            let symbol = unsafe { &*symbols.add(symbol) };
            Some(Import {
                is_variable: symbol.st_info & 0xf == STT_OBJECT,
                // SAFETY: the symbol's name lies in the module's own table of names.
                name: unsafe { CStr::from_ptr(names.add(symbol.st_name as usize)) },
                place: self.bias.wrapping_add(offset as usize) as *mut usize,
                may_be_lazy: kind == LAZY_RELOCATION,
                may_be_assigned: kind == DATA_RELOCATION,
            })
        })
    }

    /// Has every use of this module's `name` go to `to`: those that are bound already, and those to come. It is for
    /// start-up, when no module can be unloaded.
    pub fn redirect(self, name: &CStr, to: usize) -> Option<()> {
        self.change_symbol(name, to.wrapping_sub(self.bias), to)
    }

    /// As [`Exports::redirect`], but the loader will pass this module's `name` over. Uses that are bound
    /// already go to `other`, or become null.
    pub fn withdraw(self, name: &CStr, other: Option<usize>) -> Option<()> {
        self.change_symbol(name, 0, other.unwrap_or(0))
    }

    fn change_symbol(self, name: &CStr, value: usize, bound_to: usize) -> Option<()> {
        let (old, symbol) = (self.find(name)?, self.symbol(name)?.cast_mut());
        // SAFETY: the places are the symbol's entry and words that the loader has filled in, and are made writable.
        unsafe {
            // The table can share its page with code, which must stay executable.
            make_writable(symbol as usize, size_of::<Elf64_Sym>(), true).then_some(())?;
            (*symbol).st_value = value as u64;
            (*symbol).st_info = (*symbol).st_info & 0xf0 | STT_FUNC;
            for import in Exports::in_load_order().flat_map(Exports::imports) {
                if import.target() == old && import.name == name {
                    make_writable(import.place as usize, size_of::<usize>(), false).then_some(())?;
                    import.place.write_unaligned(bound_to);
                }
            }
        }
        Some(())
    }
}

impl Import {
    /// An entry in a class's table of virtual functions, which the loader fills in the same way.
    ///
    /// # Safety
    /// The place must lie in a loaded module.
    pub unsafe fn virtual_function(name: &'static CStr, place: *mut usize) -> Import {
        Import { name, place, may_be_lazy: false, may_be_assigned: false, is_variable: false }
    }

    pub fn place(&self) -> usize {
        self.place as usize
    }

    pub fn target(&self) -> usize {
        // SAFETY: the word lies in a loaded module.
        unsafe { self.place.read_unaligned() }
    }

    /// Has calls go to `target`. The page keeps its protection. Nothing if the word can't be written.
    ///
    /// # Safety
    /// The import must be `module`'s, the loader must have finished relocating that, and `target` must behave as the
    /// function of this name does.
    pub unsafe fn point_at(&self, target: usize, module: &Module) -> Option<()> {
        // SAFETY: the caller vouches for it.
        unsafe { Rewriter::default().exchange(module, self.place(), [self.target(), target]) }.then_some(())
    }
}
