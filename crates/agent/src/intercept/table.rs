//! Finds a function of a device API by its name.

use super::call::Function;

/// The functions of one API, in the order of their numbers.
pub struct Table {
    pub functions: &'static [&'static Function],
    /// A hash table that [`index_of_names`] has made.
    pub index: &'static [u16],
}

impl Table {
    /// It takes about one comparison, however many functions there are.
    pub fn named(&self, name: &[u8]) -> Option<&'static Function> {
        let mut place = hash(name);
        loop {
            let row = self.index.get(place.checked_rem(self.index.len())?)?.checked_sub(1)?;
            let function = self.functions.get(usize::from(row))?;
            if function.name.to_bytes() == name {
                return Some(function);
            }
            place += 1;
        }
    }

    pub(super) fn contains(&self, function: &Function) -> bool {
        let first = self.functions.first().map_or(0, |first| first.number);
        usize::from(function.number.wrapping_sub(first)) < self.functions.len()
    }
}

/// This is FNV-1a, which is simple enough to run while the crate is compiled.
const fn hash(mut name: &[u8]) -> usize {
    let mut hash: u32 = 0x811c_9dc5;
    while let [byte, rest @ ..] = name {
        hash = (hash ^ *byte as u32).wrapping_mul(0x0100_0193);
        name = rest;
    }
    hash as usize
}

/// An index is at most a quarter full, so that a search soon meets an empty place.
pub const fn index_length(functions: usize) -> usize {
    4 * functions + 1
}

/// Puts each name's row, plus one, at the first empty place from its hash on.
pub const fn index_of_names<const LENGTH: usize>(names: &[&str]) -> [u16; LENGTH] {
    let (mut index, mut row) = ([0; LENGTH], 0);
    while row < names.len() {
        let mut place = hash(names[row].as_bytes());
        while index[place % LENGTH] != 0 {
            place += 1;
        }
        row += 1;
        index[place % LENGTH] = row as u16;
    }
    index
}
