//! The variables in a module's symbol tables.

use crate::{Storage, Variable};
use object::elf::ELFMAG;
use object::{Object, ObjectSymbol, SymbolKind};

/// Nothing for a file of another format.
pub fn variables(bytes: &[u8]) -> Option<Vec<Variable>> {
    let object = object::File::parse(bytes).ok().filter(|_| bytes.starts_with(&ELFMAG))?;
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
    Some(variables)
}
