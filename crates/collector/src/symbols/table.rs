//! A module's symbol table. An address outside every symbol gets no name: in a stripped library the nearest
//! exported one would be wrong.

use object::{Object, ObjectSymbol, SymbolKind};
use std::ops::Range;

#[derive(Default)]
pub struct Table {
    /// Sorted by start: the addresses, and where the name is in `names`.
    symbols: Vec<(Range<u64>, Range<usize>)>,
    names: String,
}

impl Table {
    pub fn add(&mut self, object: &object::File) {
        for symbol in object.symbols().chain(object.dynamic_symbols()) {
            if symbol.kind() == SymbolKind::Text
                && symbol.size() > 0
                && let Ok(name) = symbol.name()
            {
                let start = self.names.len();
                self.names.push_str(name);
                self.symbols
                    .push((symbol.address()..symbol.address().saturating_add(symbol.size()), start..self.names.len()));
            }
        }
        // Of several names for one function, the shortest is usually the public one.
        self.symbols.sort_unstable_by_key(|(addresses, name)| (addresses.start, name.len(), name.start));
        self.symbols.dedup_by_key(|(addresses, _)| addresses.start);
    }

    pub fn name_at(&self, address: u64) -> Option<&str> {
        let after = self.symbols.partition_point(|(addresses, _)| addresses.start <= address);
        let (addresses, name) = self.symbols.get(after.checked_sub(1)?)?;
        addresses.contains(&address).then(|| &self.names[name.clone()])
    }
}
