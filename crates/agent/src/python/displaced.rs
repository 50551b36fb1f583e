//! Keeps the wrappers of [`arenas`] in place when other code sets Python's allocators.
//!
//! Code that wrapped the allocators before the agent did takes the agent's wrappers out as it puts back what it found.
//! tracemalloc is known to, so what it will put back is wrapped too, and nothing is missed. Any other change is noticed
//! at the next new stack. If the wrappers are gone then, they are put back, and the collector is told of the gap.

use super::arenas::{self, Allocator, DOMAINS};
use super::function;
use crate::os::elf::Exports;
use crate::os::module::Module;
use crate::process;
use leakline_wire::Gap;
use libc::{c_int, c_uint};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicPtr, AtomicUsize};

/// The interpreter's own copy of one domain's `malloc` pointer. Asking for it would take a lock, which no hook may.
struct Watched {
    place: AtomicPtr<AtomicUsize>,
    /// What it was at the last check.
    checked: AtomicUsize,
}

static WATCHED: [Watched; 2] =
    [const { Watched { place: AtomicPtr::new(std::ptr::null_mut()), checked: AtomicUsize::new(0) } }; 2];

impl Watched {
    #[inline(always)]
    fn value(&self) -> usize {
        // SAFETY: it is null or an aligned word among the interpreter's variables, which stay mapped.
        unsafe { self.place.load(Relaxed).as_ref() }.map_or(0, |word| word.load(Relaxed))
    }
}

/// Wraps the allocators for the first time. The GIL must be held.
pub fn wrap_and_watch(python: Exports) -> Option<()> {
    let interpreter = Module::at(python.find(c"PyMem_SetAllocator")?)?;
    for saved in saved_by_tracemalloc(python).into_iter().flatten() {
        // SAFETY: it is a variable of tracemalloc's, which uses it only under the GIL.
        unsafe { saved.write(arenas::wrapper_of(saved.read())?) };
    }
    for (domain, watched) in DOMAINS.into_iter().zip(&WATCHED) {
        let wrapper = arenas::wrap(python, domain)?;
        if let Some(place) = interpreter.find_in_variables([wrapper.context, wrapper.malloc]) {
            watched.checked.store(wrapper.malloc, Relaxed);
            watched.place.store((place + std::mem::offset_of!(Allocator, malloc)) as _, Relaxed);
        }
    }
    Some(())
}

/// The allocators of the [`DOMAINS`] that tracemalloc will put back, if its own wrappers are the outermost ones.
///
/// It keeps the three that it found side by side, and gives each to its own wrapper as the context.
fn saved_by_tracemalloc(python: Exports) -> Option<[*mut Allocator; 2]> {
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

/// Whether the allocators have been set since the last [`check`]. Any thread may ask, from inside any hook.
#[inline(always)]
pub fn may_have_changed() -> bool {
    WATCHED.iter().any(|watched| watched.value() != watched.checked.load(Relaxed))
}

/// Puts back the wrappers that calls no longer reach. The GIL must be held.
pub fn check(python: Exports) -> Option<()> {
    // While the guard is held, the trial block is not recorded.
    let _guard = crate::heap::guard();
    // With wrappers only beneath it, tracemalloc would be seen to make its records, but not to free them all.
    let has_tracing_started = saved_by_tracemalloc(python).is_some();
    for (domain, watched) in DOMAINS.into_iter().zip(&WATCHED) {
        let is_lost = !process::heap_is_off() && !arenas::is_wrapped(python, domain)?;
        if is_lost {
            process::report(Gap::PythonAllocatorSet);
        }
        if is_lost || has_tracing_started && !process::heap_is_off() {
            arenas::wrap(python, domain);
        }
        watched.checked.store(watched.value(), Relaxed);
    }
    Some(())
}
