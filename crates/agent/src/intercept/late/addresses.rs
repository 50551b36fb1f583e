//! The addresses that a program may have kept from before the agent was loaded, and what is to take their place.

use crate::intercept::call::Function;
use std::cmp::Reverse;

#[derive(Clone, Copy)]
pub(super) enum Replacement {
    Stub(&'static Function),
    Word(usize),
}

/// The addresses to search for. Each is kept with its bits flipped, so that the search does not find it here.
#[derive(Default)]
pub struct Pointers(pub(super) Vec<(usize, Replacement)>);

impl Pointers {
    /// The program may call a function at this address.
    pub fn add(&mut self, function: &'static Function, address: usize) {
        if address != 0 {
            self.0.push((!address, Replacement::Stub(function)));
        }
    }

    /// Wherever the program has the address `old`, it is to get `new`.
    pub fn add_word(&mut self, old: usize, new: usize) {
        self.0.push((!old, Replacement::Word(new)));
    }

    /// Leaves one entry for each address. Of functions that share one, that with the most arguments passes all on.
    pub(super) fn settle(&mut self) {
        self.0.sort_by_key(|&(hidden, replacement)| match replacement {
            Replacement::Stub(function) => (hidden, Reverse(function.arity)),
            Replacement::Word(_) => (hidden, Reverse(0)),
        });
        self.0.dedup_by_key(|&mut (hidden, _)| hidden);
    }
}
