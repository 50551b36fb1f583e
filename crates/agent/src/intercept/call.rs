//! A function of a device API, and one call of it.

use crate::arch::{Arguments, Caller, SavedWithFloats, call_with_floats};
use crate::thread;
use std::cell::Cell;
use std::ffi::CStr;

/// One row of an API's table.
pub struct Function {
    pub name: &'static CStr,
    /// How many words its arguments take. Floating-point ones do not count, unless there are more than eight.
    pub arity: usize,
    /// It differs between any two functions of any APIs, and is never zero.
    pub number: u16,
    /// Records the call and makes it. Returns what the program gets.
    pub handler: fn(&mut Call) -> usize,
}

/// What a handler may return: a word, a status, or nothing for a function that returns `void`.
pub trait Returned {
    fn word(self) -> usize;
}

impl Returned for usize {
    #[inline(always)]
    fn word(self) -> usize {
        self
    }
}

impl Returned for i32 {
    #[inline(always)]
    fn word(self) -> usize {
        self as usize
    }
}

impl Returned for () {
    #[inline(always)]
    fn word(self) -> usize {
        0
    }
}

/// A call of a device API, on its way through the agent.
pub struct Call<'a> {
    pub function: &'static Function,
    /// The integers and pointers, counted without any floating-point arguments between them. A handler may change them.
    pub arguments: Arguments,
    /// The function that the program meant to call.
    pub real: usize,
    /// Whether it was made inside another device call.
    pub nested: bool,
    saved: &'a SavedWithFloats,
    /// What the real function returned, once it has.
    result: Cell<Option<usize>>,
}

impl<'a> Call<'a> {
    /// # Safety
    /// `real` must be the function that the saved arguments were meant for, and `function` its row.
    #[inline(always)]
    pub(super) unsafe fn new(function: &'static Function, real: usize, saved: &'a SavedWithFloats) -> Call<'a> {
        // All registers go on, in case a later version of the function takes more than its row knows of.
        let arguments = saved.words.arguments(function.arity);
        Call { function, arguments, real, nested: false, saved, result: Cell::new(None) }
    }

    /// Makes the real call. The thread's guard is not held, so what the driver allocates is recorded.
    pub fn forward(&self) -> usize {
        // SAFETY: `real` is the function that these arguments were meant for.
        let result = unsafe { call_with_floats(self.real, &self.arguments, &self.saved.floats) };
        self.result.set(Some(result));
        result
    }

    /// Gives the program the result of its call after the handler has panicked. If the call has not been made, it is
    /// made now, without the handler's changes to its arguments.
    #[cold]
    pub(super) fn finish_unwatched(&self) -> usize {
        // SAFETY: these are the values that this call was made from.
        self.result.get().unwrap_or_else(|| unsafe { Call::new(self.function, self.real, self.saved) }.forward())
    }

    /// Whether it is a callback's, which a driver is waiting for, and so must not be made to wait for the driver.
    pub fn is_in_callback(&self) -> bool {
        self.nested || thread::with(|thread| thread.calls.is_of_driver()) != Some(false)
    }

    pub fn caller(&self) -> Caller {
        self.saved.words.caller()
    }
}
