//! The names in a module's own tables: what it exports, and the symbols that MinGW leaves in. None has a size.

use crate::{Storage, Variable};
use object::pe::IMAGE_DIRECTORY_ENTRY_EXCEPTION;
use object::read::pe::PeFile64;
use object::{Object, ObjectSection, ObjectSymbol};
use std::collections::BTreeMap;

/// Names by their addresses. An empty one marks the start of something that has none.
pub type Symbols = BTreeMap<u64, String>;

pub fn symbols(module: &PeFile64) -> Symbols {
    let (mut symbols, base) = (Symbols::new(), module.relative_address_base());
    for symbol in module.symbols().filter(|symbol| symbol.section_index().is_some()) {
        // Those with a dot mark where each object file's part of a section starts, and the linker's own start with two bars.
        let name =
            symbol.name().ok().filter(|name| !name.starts_with('.') && !name.ends_with("__")).unwrap_or_default();
        let known = symbols.entry(symbol.address().wrapping_sub(base)).or_default();
        if known.is_empty() {
            name.clone_into(known);
        }
    }
    for export in module.exports().unwrap_or_default() {
        symbols.insert(export.address().wrapping_sub(base), String::from_utf8_lossy(export.name()).into_owned());
    }
    symbols
}

/// Each variable is taken to reach up to the next. Of a module that has only its exports, just the first word is named.
pub fn variables(module: &PeFile64, mut symbols: Symbols) -> Vec<Variable> {
    let has_only_exports = symbols.len() <= module.exports().map_or(0, |exports| exports.len());
    for section in module.sections() {
        let end = section.address().wrapping_sub(module.relative_address_base()).saturating_add(section.size());
        symbols.entry(end).or_default();
    }
    let named = symbols.iter().zip(symbols.keys().skip(1)).filter(|((_, name), _)| !name.is_empty());
    let variable = |((&start, name), &next): ((&u64, &String), &u64)| {
        let end = if has_only_exports { start + 1 } else { next };
        Variable { storage: Storage::Global, offsets: start..end, symbol: name.clone() }
    };
    named.map(variable).collect()
}

/// The functions that have names, by their starts, each with its end. An address outside all of them gets no name: in a
/// stripped library the nearest exported one would be wrong.
pub struct Names(BTreeMap<u64, (u64, String)>);

impl Names {
    /// The table for unwinding says where each function ends.
    pub fn of(module: &PeFile64) -> Names {
        let table = module.data_directory(IMAGE_DIRECTORY_ENTRY_EXCEPTION);
        let table = table.and_then(|table| table.data(module.data(), &module.section_table()).ok()).unwrap_or_default();
        let mut symbols = symbols(module);
        let named = table.as_chunks::<4>().0.as_chunks::<3>().0.iter().filter_map(|entry| {
            let [start, end, _] = entry.map(|word| u64::from(u32::from_le_bytes(word)));
            Some((start, (end, symbols.remove(&start).filter(|name| !name.is_empty())?)))
        });
        Names(named.collect())
    }

    /// The symbol of the function that an address lies in. It is still mangled.
    pub fn function_at(&self, address: u64) -> Option<&str> {
        let (_, (end, name)) = self.0.range(..=address).next_back()?;
        (address < *end).then_some(name)
    }
}
