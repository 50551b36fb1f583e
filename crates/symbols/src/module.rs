//! One module's file, in whichever format it is.

use crate::{Description, LoadedLayout, Storage, Variable, demangle, elf, map, pe};
use leakline_model::{Frame, symbol_names};
use std::fs::File;
use std::path::Path;

/// Describes a module, or a file of split-off debug info. Nothing for any other file.
pub fn describe(file: &File) -> Option<Description> {
    elf::describe(file).or_else(|| pe::describe(&map(file)?))
}

/// The layout of the module that is loaded at `start`, from the first `bytes` there. Nothing if no module is there.
pub fn loaded_layout(start: u64, bytes: &[u8]) -> Option<LoadedLayout> {
    elf::loaded_layout(start, bytes).or_else(|| pe::loaded_layout(start, bytes))
}

/// What is known of the code of one module. The default knows nothing.
#[derive(Default)]
pub struct ModuleSymbols {
    elf: elf::ModuleSymbols,
    pe: Option<pe::ModuleSymbols>,
}

impl ModuleSymbols {
    /// Adds the names of functions from a file's symbol tables.
    pub fn add_names(&mut self, file: &File) {
        match map(file).and_then(|bytes| pe::ModuleSymbols::with_names(&bytes)) {
            Some(symbols) => _ = self.pe.get_or_insert(symbols),
            None => self.elf.add_names(file),
        }
    }

    /// Adds lines and inlined functions, from a module's `file` or from debug info that was split off from it. `path`
    /// is where the module was loaded from, though another file may be there by now. The names must have been added.
    pub fn find_debug_info(&mut self, file: &File, path: &Path) {
        match &mut self.pe {
            Some(symbols) => _ = map(file).map(|bytes| symbols.find_debug_info(&bytes, path)),
            None => self.elf.find_debug_info(file, path),
        }
    }

    /// Adds the lines and inlined functions of the `file` at `path`, if it has some and none are known yet.
    pub fn add_debug_info(&mut self, file: &File, path: &Path) {
        if self.pe.is_some() { self.find_debug_info(file, path) } else { self.elf.add_debug_info(file, path) }
    }

    /// The frames of one return address, innermost first. `bare` has the module and the offset, and no names.
    pub fn frames(&self, bare: Frame) -> Vec<Frame> {
        match &self.pe {
            Some(symbols) => symbols.frames(bare),
            None => self.elf.frames(bare),
        }
    }

    /// Takes the symbol tables out of leakline's resident memory. They are read again when they are needed.
    pub fn drop_pages(&self) {
        self.elf.drop_pages();
    }
}

/// The global and the thread-local variables of one module. The default has none.
#[derive(Default)]
pub struct Variables(Vec<Variable>);

impl Variables {
    /// Reads them from the module's file. Nothing if that can't be read.
    pub fn read(path: &Path) -> Option<Variables> {
        let bytes = map(&File::open(path).ok()?)?;
        elf::variables(&bytes).or_else(|| pe::variables(&bytes, path)).map(Variables)
    }

    /// The name of the variable that an offset lies in, as its source has it.
    pub fn name_at(&self, storage: Storage, offset: u64) -> Option<String> {
        let variable = self.0.iter().find(|one| one.storage == storage && one.offsets.contains(&offset))?;
        Some(demangle(symbol_names::variable(&variable.symbol)))
    }
}
