//! Names the class of a C++ object by the Itanium ABI, which GCC and Clang follow. The object starts with a pointer to
//! its virtual table, the word before that table points to a `std::type_info`, and the second word of that to its name.

use super::pointers::WORD_BYTES;
use crate::memory::Memory;
use leakline_model::symbol_names::first_template_argument;

/// How the class of what libstdc++'s `make_shared` makes begins. To its user, that is the class inside.
const MADE_SHARED: &str = "std::_Sp_counted_ptr_inplace<";

/// The class whose virtual table is at an address. The name comes from a module's constants, and never from data.
pub fn class_with_table(memory: &Memory, table: u64) -> Option<String> {
    let module_at = |address: u64| memory.region(address).filter(|region| !region.path.is_empty());
    module_at(table)?;
    let type_info = memory.word(table.checked_sub(WORD_BYTES)?)?;
    module_at(type_info)?;
    let name = memory.field(type_info, WORD_BYTES)?;
    if module_at(name)?.is_writable {
        return None;
    }
    let class = leakline_symbols::demangle_type(&memory.c_string(name)?)?;
    match class.strip_prefix(MADE_SHARED) {
        Some(arguments) => first_template_argument(arguments).map(str::to_owned),
        None => Some(class),
    }
}
