//! The variables in a module's symbol tables.

use crate::{Storage, demangle};
use leakline_model::symbol_names;
use object::{Object, ObjectSymbol, SymbolKind};
use std::fs::File;
use std::ops::Range;
use std::path::Path;

struct Variable {
    storage: Storage,
    offsets: Range<u64>,
    symbol: String,
}

/// The global and the thread-local variables of one module. The default has none.
#[derive(Default)]
pub struct Variables(Vec<Variable>);

impl Variables {
    /// Reads them from the module's file. Nothing if that can't be read.
    pub fn read(path: &Path) -> Option<Variables> {
        let bytes = super::map(&File::open(path).ok()?)?;
        let object = object::File::parse(&*bytes).ok()?;
        let mut variables = Vec::new();
        for symbol in object.symbols().chain(object.dynamic_symbols()) {
            let storage = match symbol.kind() {
                SymbolKind::Data => Storage::Global,
                SymbolKind::Tls => Storage::ThreadLocal,
                _ => continue,
            };
            let Ok(name) = symbol.name() else { continue };
            let offsets = symbol.address()..symbol.address().saturating_add(symbol.size());
            variables.push(Variable { storage, offsets, symbol: name.to_owned() });
        }
        Some(Variables(variables))
    }

    /// The name of the variable that an offset lies in, as its source has it.
    pub fn name_at(&self, storage: Storage, offset: u64) -> Option<String> {
        let variable = self.0.iter().find(|one| one.storage == storage && one.offsets.contains(&offset))?;
        Some(demangle(symbol_names::variable(&variable.symbol)))
    }
}
