//! The functions in a module's symbol tables. An address outside every symbol gets no name: in a stripped library the nearest
//! exported one would be wrong.
//!
//! A large library has half a million functions, of which a run meets a few thousand. So names stay in the file until
//! they are asked for.

use memmap2::Mmap;
use object::LittleEndian;
use object::elf::{FileHeader64, SHT_DYNSYM, SHT_SYMTAB, STT_FUNC, STT_GNU_IFUNC};
use object::read::elf::{FileHeader, SectionHeader, Sym};
use std::ffi::CStr;
use std::fs::File;

/// The length of glibc's `_start` on x86-64.
const START_BYTES: u64 = 42;

struct Symbol {
    start: u64,
    size: u64,
    /// Where its name starts in its file.
    name: usize,
}

impl Symbol {
    fn name_in<'a>(&self, file: &'a [u8]) -> Option<&'a str> {
        CStr::from_bytes_until_nul(file.get(self.name..)?).ok()?.to_str().ok()
    }
}

#[derive(Default)]
pub struct Functions {
    /// Each file, with its functions sorted by their start.
    files: Vec<(Mmap, Vec<Symbol>)>,
}

fn read_symbols(bytes: &[u8]) -> Option<Vec<Symbol>> {
    let header = FileHeader64::<LittleEndian>::parse(bytes).ok()?;
    let sections = header.sections(LittleEndian, bytes).ok()?;
    let mut symbols = Vec::new();
    for kind in [SHT_SYMTAB, SHT_DYNSYM] {
        let Ok(table) = sections.symbols(LittleEndian, bytes, kind) else { continue };
        let Ok(names) = sections.section(table.string_section()) else { continue };
        let is_function = |symbol: &&_| [STT_FUNC, STT_GNU_IFUNC].contains(&Sym::st_type(*symbol));
        symbols.extend(table.symbols().iter().filter(is_function).map(|symbol| Symbol {
            start: symbol.st_value(LittleEndian),
            size: symbol.st_size(LittleEndian),
            name: (names.sh_offset(LittleEndian) as usize).saturating_add(symbol.st_name(LittleEndian) as usize),
        }));
    }
    // Up to glibc 2.17, `_start` has no size.
    let is_entry = |symbol: &&mut Symbol| symbol.start == header.e_entry(LittleEndian) && symbol.size == 0;
    for symbol in symbols.iter_mut().filter(is_entry) {
        symbol.size = START_BYTES;
    }
    symbols.retain(|symbol| symbol.size > 0);
    symbols.sort_unstable_by_key(|symbol| symbol.start);
    Some(symbols)
}

impl Functions {
    pub fn add(&mut self, file: &File) {
        let Some(bytes) = crate::map(file) else { return };
        self.files.extend(read_symbols(&bytes).map(|symbols| (bytes, symbols)));
    }

    /// Takes the files' pages out of leakline's resident memory. They are read again when they are needed.
    pub fn drop_pages(&self) {
        #[cfg(unix)]
        for (bytes, _) in &self.files {
            // SAFETY: the mapping is of a file and is only read, so it has the same bytes afterwards.
            let _ = unsafe { bytes.unchecked_advise(memmap2::UncheckedAdvice::DontNeed) };
        }
    }

    /// The symbol of the function that an address lies in. It is still mangled.
    pub fn name_at(&self, address: u64) -> Option<&str> {
        let mut names = Vec::new();
        for (bytes, symbols) in &self.files {
            let before = &symbols[..symbols.partition_point(|symbol| symbol.start <= address)];
            let same_start = before.chunk_by(|a, b| a.start == b.start).next_back().unwrap_or_default();
            for symbol in same_start.iter().filter(|symbol| address - symbol.start < symbol.size) {
                names.extend(symbol.name_in(bytes));
            }
        }
        // Of several names for one function, the shortest is usually the public one.
        names.into_iter().min_by_key(|name| (name.len(), *name))
    }
}
