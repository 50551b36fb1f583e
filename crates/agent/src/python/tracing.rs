//! Keeps tracemalloc beneath the agent's wrappers, so that its records are never taken for the program's.
//!
//! Above them, it would be seen to make its records, but not to free them all. So `tracemalloc.start` is wrapped, and
//! the thread that calls it wraps the allocators once more. `tracemalloc.stop` takes both layers away.

use super::arenas::{self, Allocator, DOMAINS};
use super::built_in::{METH_FASTCALL, METH_VARARGS, Wrapped};
use super::c_api::{Object, function, ignoring_errors, imported};
use super::interpreter::{INTERPRETER, Interpreter};
use crate::os::{Exports, Module};
use libc::{c_int, c_uint};

static START: Wrapped = Wrapped::new();

/// The GIL must be held.
pub fn watch(python: &Interpreter) -> Option<()> {
    ignoring_errors(python.exports, || {
        let start = imported(python.exports, c"_tracemalloc", c"start")?;
        START.wrap(python, start, &[METH_FASTCALL, METH_VARARGS], start_beneath_agent)
    })
}

extern "C-unwind" fn start_beneath_agent(module: Object, arguments: usize, count: usize, _: usize) -> Object {
    let result = START.call(module, [arguments, count, 0]);
    if let Some(python) = INTERPRETER.get() {
        cover(python.exports);
    }
    result
}

/// Wraps tracemalloc's allocators, if they are the outermost ones. The GIL must be held.
///
/// Threads that run in parallel may get the context of one layer with the function of the other. That does no harm,
/// since the context of both is the allocator to call next.
pub fn cover(python: Exports) -> Option<()> {
    saved_allocators(python)?;
    DOMAINS.into_iter().try_for_each(|domain| arenas::wrap(python, domain).map(drop))
}

/// The allocators of the [`DOMAINS`] that tracemalloc will put back, if its own wrappers are the outermost ones.
///
/// It keeps the three that it found side by side, and gives each to its own wrapper as the context.
pub fn saved_allocators(python: Exports) -> Option<[*mut Allocator; 2]> {
    const NOT_TRACING: c_int = -2;
    const RAW_DOMAIN: c_int = 0;
    // No block has the address zero, so this only asks.
    let is_tracing = function!(python, PyTraceMalloc_Untrack: fn(c_uint, usize) -> c_int)(0, 0) != NOT_TRACING;
    let context_of = |domain| arenas::current(python, domain).map(|allocator| allocator.context);
    let (memory, raw, object) = (context_of(DOMAINS[0])?, context_of(RAW_DOMAIN)?, context_of(DOMAINS[1])?);
    let are_side_by_side = [raw.wrapping_sub(memory), object.wrapping_sub(raw)] == [size_of::<Allocator>(); 2];
    let are_the_interpreters = || Module::at(memory).is_some_and(|module| module.exports() == python);
    (is_tracing && are_side_by_side && are_the_interpreters()).then_some([memory as _, object as _])
}
