//! The program and its libraries as they lie in memory: their variables, and the names of those.

use crate::memory::Memory;
use object::elf::{FileHeader64, PF_W, PT_LOAD, PT_TLS};
use object::read::elf::{FileHeader, ProgramHeader};
use object::{LittleEndian, Object, ObjectSymbol, SymbolKind};
use std::cell::OnceCell;
use std::ops::Range;

pub struct Module {
    pub path: String,
    bias: u64,
    /// Where its global variables are.
    pub data: Vec<Range<u64>>,
    pub thread_local_bytes: u64,
    variables: OnceCell<Vec<(SymbolKind, Range<u64>, String)>>,
}

pub fn loaded(memory: &Memory) -> Vec<Module> {
    let read = |start: u64, path: &str| {
        let mut room = [0; 2048];
        let bytes = memory.bytes(start, &mut room).to_vec();
        let segments =
            FileHeader64::<LittleEndian>::parse(&*bytes).ok()?.program_headers(LittleEndian, &*bytes).ok()?;
        let of = |kind: u32| segments.iter().filter(move |segment| segment.p_type(LittleEndian) == kind);
        let bias = start.wrapping_sub(of(PT_LOAD).next()?.p_vaddr(LittleEndian));
        let data = of(PT_LOAD).filter(|segment| segment.p_flags(LittleEndian) & PF_W != 0).map(|segment| {
            let start = bias.wrapping_add(segment.p_vaddr(LittleEndian));
            start..start.saturating_add(segment.p_memsz(LittleEndian).min(1 << 36))
        });
        // A file that is merely mapped has no data where its headers say.
        let is_loaded =
            |data: &Range<u64>| memory.region(data.end.saturating_sub(1)).is_some_and(|region| region.is_writable);
        Some(Module {
            path: path.into(),
            bias,
            data: data.filter(is_loaded).collect(),
            thread_local_bytes: of(PT_TLS).next().map_or(0, |segment| segment.p_memsz(LittleEndian)),
            variables: OnceCell::new(),
        })
    };
    let starts = memory
        .regions
        .iter()
        .filter(|region| region.file_offset == 0 && !region.path.is_empty() && !region.is_writable);
    let starts = starts.filter(|region| !region.path.contains("/leakline-agent-"));
    starts.filter_map(|region| read(region.addresses.start, &region.path)).collect()
}

impl Module {
    fn read_variables(&self) -> Option<Vec<(SymbolKind, Range<u64>, String)>> {
        // SAFETY: the bytes are only parsed. Programs and libraries are replaced, not written over, while in use.
        let bytes = unsafe { memmap2::Mmap::map(&std::fs::File::open(&self.path).ok()?) }.ok()?;
        let file = object::File::parse(&*bytes).ok()?;
        let symbols = file.symbols().chain(file.dynamic_symbols());
        let variables =
            symbols.filter(|symbol| matches!(symbol.kind(), SymbolKind::Data | SymbolKind::Tls)).filter_map(|symbol| {
                Some((
                    symbol.kind(),
                    symbol.address()..symbol.address().saturating_add(symbol.size()),
                    symbol.name().ok()?.to_owned(),
                ))
            });
        Some(variables.collect())
    }

    fn variable(&self, kind: SymbolKind, offset: u64) -> Option<String> {
        let variables = self.variables.get_or_init(|| self.read_variables().unwrap_or_default());
        let (.., name) = variables.iter().find(|(known, extent, _)| *known == kind && extent.contains(&offset))?;
        // C compilers number a function's static variables, as in `cache.0`.
        let plain = name.split(['.', '@']).next().filter(|plain| !plain.is_empty()).unwrap_or(name);
        Some(leakline_collector::demangle(plain))
    }

    pub fn global(&self, address: u64) -> Option<String> {
        self.variable(SymbolKind::Data, self.offset(address))
    }

    pub fn thread_local(&self, offset: u64) -> Option<String> {
        self.variable(SymbolKind::Tls, offset)
    }

    /// An address as it is in the module's file.
    pub fn offset(&self, address: u64) -> u64 {
        address.wrapping_sub(self.bias)
    }
}

/// The C++ class of the object at an address, if it has a virtual table. The name comes from a module's constants.
pub fn class_of(memory: &Memory, address: u64) -> Option<String> {
    class_with_table(memory, memory.word(address)?)
}

/// The class whose virtual table is at an address.
pub fn class_with_table(memory: &Memory, table: u64) -> Option<String> {
    let constant = |address: u64| memory.region(address).filter(|region| !region.path.is_empty()).map(|_| address);
    let name = constant(memory.field(constant(memory.word(constant(table)?.checked_sub(8)?)?)?, 8)?)?;
    let mangled = format!(
        "_ZTS{}",
        memory
            .c_string(name)
            .filter(|_| memory.region(name).is_some_and(|region| !region.is_writable))?
            .trim_start_matches('*')
    );
    let demangled = addr2line::demangle_auto(mangled.into(), None);
    let class = demangled.strip_prefix("typeinfo name for ")?;
    // What `make_shared` makes is, to its user, the class inside.
    let Some(arguments) = class.strip_prefix("std::_Sp_counted_ptr_inplace<") else { return Some(class.to_owned()) };
    let mut depth = 0;
    let end = arguments.find(|c| {
        depth += i32::from(c == '<') - i32::from(c == '>');
        depth == 0 && c == ','
    })?;
    Some(arguments[..end].to_owned())
}
