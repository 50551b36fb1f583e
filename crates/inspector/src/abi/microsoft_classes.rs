//! Names the class of a C++ object as Microsoft's compiler lays it out. The word before its virtual table points to a
//! *locator*, which has the offsets in its module of a `std::type_info` and of itself.

use super::pointers::WORD_BYTES;
use crate::memory::Memory;
use leakline_model::symbol_names::first_template_argument;

/// How the class of what `make_shared` makes begins. To its user, that is the class inside.
const MADE_SHARED: &str = "std::_Ref_count_obj2<";
/// A locator starts with this.
const SIGNATURE: u32 = 1;
/// Where a `std::type_info` has its name.
const NAME: u64 = 2 * WORD_BYTES;

/// The class whose virtual table is at an address.
pub fn class_with_table(memory: &Memory, table: u64) -> Option<String> {
    let in_constants = |address: u64| memory.region(address).filter(|one| !one.path.is_empty() && !one.is_writable);
    in_constants(table)?;
    let locator = memory.word(table.checked_sub(WORD_BYTES)?)?;
    let region = in_constants(locator)?;
    let &[first, second, third] = &memory.words(locator, 3)[..] else { return None };
    let (type_info, module) = (second >> 32, locator.checked_sub(third >> 32)?);
    (first as u32 == SIGNATURE && module == region.addresses.start - region.file_offset).then_some(())?;
    let class = leakline_symbols::demangle_type(&memory.c_string(module + type_info + NAME)?)?;
    let class = class.replace("class ", "").replace("struct ", "");
    match class.strip_prefix(MADE_SHARED) {
        Some(arguments) => first_template_argument(arguments).map(str::to_owned),
        None => Some(class),
    }
}
