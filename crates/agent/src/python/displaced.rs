//! Keeps the wrappers of [`arenas`] in place when other code sets Python's allocators.
//!
//! Code that wrapped the allocators before the agent did takes the agent's wrappers out as it puts back what it found.
//! tracemalloc is known to, so what it will put back is wrapped too, and nothing is missed. Any other change is noticed
//! at the next new stack. If the wrappers are gone then, they are put back, and the collector is told of the gap.

use super::arenas::{self, Allocator, DOMAINS};
use super::interpreter::{Interpreter, MISSED_OBJECTS};
use super::{threads, tracing};
use crate::host::heap;
use crate::os::{Exports, Module};
use crate::record::{session, settings};
use leakline_wire::Gap;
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

/// Wraps the allocators for the first time. The GIL must be held, and no other thread may be running Python.
pub fn wrap_and_watch(python: Exports) -> Option<()> {
    let interpreter = Module::at(python.find(c"PyMem_SetAllocator")?)?;
    for saved in tracing::saved_allocators(python).into_iter().flatten() {
        // SAFETY: it is a variable of tracemalloc's, which uses it only in threads that run Python.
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

/// Takes the wrappers away where that can be done. The GIL must be held.
pub fn unwrap(python: &Interpreter) {
    for domain in DOMAINS.into_iter().filter(|_| !threads::may_run_in_parallel(python)) {
        arenas::unwrap(python.exports, domain);
    }
}

/// Whether the allocators have been set since the last [`check`]. Any thread may ask, from inside any hook.
#[inline(always)]
pub fn may_have_changed() -> bool {
    WATCHED.iter().any(|watched| watched.value() != watched.checked.load(Relaxed))
}

/// Puts back the wrappers that calls no longer reach. It must run on the main thread, with the GIL.
pub fn check(python: &Interpreter) -> Option<()> {
    // While the guard is held, the trial block is not recorded.
    let _guard = heap::guard();
    let is_watching = !settings::heap_is_off() && !MISSED_OBJECTS.load(Relaxed);
    // An allocator is set word by word, so another thread could call a wrapper with the context of what it wraps.
    let may_wrap = !threads::may_run_in_parallel(python);
    if is_watching && may_wrap {
        // Native code may have started it.
        tracing::cover(python.exports);
    }
    for (domain, watched) in DOMAINS.into_iter().zip(&WATCHED) {
        if is_watching && !arenas::is_wrapped(python.exports, domain)? {
            session::report(Gap::PythonAllocatorSet);
            if may_wrap {
                arenas::wrap(python.exports, domain);
            }
        }
        watched.checked.store(watched.value(), Relaxed);
    }
    Some(())
}
