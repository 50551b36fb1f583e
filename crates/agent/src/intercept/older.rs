//! The addresses that a program may have kept from before the agent was loaded, and what is to take their place.

use crate::intercept::call::Function;
use crate::os::Module;
use std::cmp::Reverse;

#[derive(Clone, Copy)]
pub(super) enum Replacement {
    Stub(&'static Function),
    Word(usize),
}

#[derive(Default)]
pub struct Pointers {
    /// The addresses to search for. Each is kept with its bits flipped, so that the search does not find it here.
    pub(super) entries: Vec<(usize, Replacement)>,
    /// The keys of the modules whose variables stay as they are.
    pub(super) left_alone: Vec<usize>,
}

impl Pointers {
    /// The program may call a function at this address.
    pub fn add(&mut self, function: &'static Function, address: usize) {
        if address != 0 {
            self.entries.push((!address, Replacement::Stub(function)));
        }
    }

    /// Wherever the program has the address `old`, it is to get `new`.
    pub fn add_word(&mut self, old: usize, new: usize) {
        self.entries.push((!old, Replacement::Word(new)));
    }

    /// This module generates functions, so one of their addresses in its variables may be the start of its room for more.
    pub fn leave_alone(&mut self, generator: &Module) {
        self.left_alone.push(generator.key());
    }

    /// Leaves one entry for each address. Of functions that share one, that with the most arguments passes all on.
    pub(super) fn settle(&mut self) {
        self.entries.sort_by_key(|&(hidden, replacement)| match replacement {
            Replacement::Stub(function) => (hidden, Reverse(function.arity)),
            Replacement::Word(_) => (hidden, Reverse(0)),
        });
        self.entries.dedup_by_key(|&mut (hidden, _)| hidden);
    }
}
