//! Finds the addresses of device APIs' functions that the program has looked up and kept, and puts stubs in their place.
//!
//! Each API says which addresses its functions can have. Then all the program's data is searched for those. A stub stays
//! valid for good, so one in the heap or on a stack is left there when the watching is over: that memory may have been
//! put to another use by then.

use super::changes::Changes;
use super::imports::change_last_modules;
use crate::hash;
use crate::intercept::api::apis;
use crate::intercept::older::{Pointers, Replacement};
use crate::intercept::{Function, stub};
use crate::os::search::{self, OwnMemory};
use crate::os::{self, Exports, Module};
use crate::record::session;
use leakline_wire::{Api, Gap};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{AcqRel, Relaxed};

/// No more is searched outside the modules' variables. That takes some seconds.
const MOST_BYTES: usize = 16 << 30;
/// Nearly every word is turned away by a table of this many flags.
const FILTER_LENGTH: usize = 1 << 16;

/// A word that has one of the addresses.
struct Found {
    place: usize,
    index: usize,
}

impl Pointers {
    /// The old word of an entry, and the new one.
    fn words(&self, index: usize) -> [usize; 2] {
        match self.entries[index] {
            (hidden, Replacement::Stub(function)) => [!hidden, stub::wrap(function, !hidden)],
            (hidden, Replacement::Word(new)) => [!hidden, new],
        }
    }

    /// The words of the program's data that have one of the addresses, in order, and whether all was searched.
    fn search(&self) -> (Vec<Found>, bool) {
        let Some(mut memory) = OwnMemory::open() else { return (Vec::new(), false) };
        let mut filter = vec![false; FILTER_LENGTH];
        self.entries.iter().for_each(|&(hidden, _)| filter[hash::place(hidden, FILTER_LENGTH)] = true);
        let (mut found, mut searched_bytes) = (Vec::new(), 0);
        let own_stack = &raw const searched_bytes as usize;
        for mapping in search::data_mappings().into_iter().filter(|mapping| !mapping.contains(&own_stack)) {
            for piece in memory.resident_pieces(mapping) {
                if Module::at(piece.start).is_none() {
                    searched_bytes += piece.len();
                    if searched_bytes > MOST_BYTES {
                        continue;
                    }
                }
                for (place, &word) in piece.clone().step_by(size_of::<usize>()).zip(memory.words(&piece)) {
                    let hidden = !(word as usize);
                    if filter[hash::place(hidden, FILTER_LENGTH)]
                        && let Ok(index) = self.entries.binary_search_by_key(&hidden, |&(known, _)| known)
                    {
                        found.push(Found { place, index });
                    }
                }
            }
        }
        (found, searched_bytes <= MOST_BYTES)
    }

    /// A loader or a driver keeps the addresses of its own functions for itself.
    fn replace_in_module(&self, found: &[Found], module: &Module, changes: &mut Changes) {
        if self.left_alone.contains(&module.key()) {
            return;
        }
        for &Found { place, index } in found.iter().filter(|found| module.is_variable(found.place)) {
            let is_own = match self.entries[index] {
                (_, Replacement::Stub(function)) if is_function_of(module.exports(), function) => true,
                (hidden, _) => module.bytes_from(!hidden).is_some(),
            };
            if !is_own {
                // SAFETY: the module is ready, the loader's lock is held, and the new word leads to the old one.
                unsafe { changes.make(module, place, self.words(index), false) };
            }
        }
    }

    fn replace_outside_modules(&self, found: &[Found]) {
        for &Found { place, index } in found.iter().filter(|found| Module::at(found.place).is_none()) {
            let [old, new] = self.words(index);
            if os::is_writable(place) {
                // SAFETY: the word is aligned and has just been found writable. It changes only if it still has the
                // address, for which the new one does as well.
                let _ =
                    unsafe { AtomicUsize::from_ptr(place as *mut usize) }.compare_exchange(old, new, AcqRel, Relaxed);
            }
        }
    }
}

/// Whether a module defines a function, and not just a variable of that name.
fn is_function_of(module: Exports, function: &Function) -> bool {
    module.has(function.name) && module.find_variable(function.name).is_none()
}

/// Visits each function of an API that a module exports, with its address.
fn visit_exported(mut visit: impl FnMut(Api, &'static Function, usize)) {
    Module::find_map(|module| {
        let exports = Some(module.exports()).filter(|exports| !exports.is_agent())?;
        for api in apis() {
            for &function in api.table().functions.iter().filter(|function| is_function_of(exports, function)) {
                visit(api.id(), function, exports.find(function.name)?);
            }
        }
        None::<()>
    });
}

/// Whether the library of some device API is loaded. It takes the loader's lock.
pub fn uses_device_api() -> bool {
    let mut is_any = false;
    visit_exported(|_, _, _| is_any = true);
    is_any
}

pub(super) fn replace_all() {
    let (mut pointers, mut loaded) = (Pointers::default(), Vec::new());
    visit_exported(|api, function, address| {
        pointers.add(function, address);
        loaded.extend((loaded.last() != Some(&api)).then_some(api));
    });
    os::late::await_loader();
    os::exits::hold_back_for(|| apis().for_each(|api| api.find_older_pointers(&mut pointers)));
    if pointers.entries.is_empty() {
        return;
    }
    pointers.settle();
    let (found, is_complete) = pointers.search();
    change_last_modules(usize::MAX, |module, changes| pointers.replace_in_module(&found, module, changes));
    pointers.replace_outside_modules(&found);
    for &api in loaded.iter().filter(|_| !is_complete) {
        session::report(Gap::OlderPointers(api));
    }
}
