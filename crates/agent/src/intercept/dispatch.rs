//! Takes a call from a hook's entry code to its handler.

use super::call::{Call, Function};
use super::resolve;
use crate::arch::SavedWithFloats;
use crate::record::{session, shield};
use crate::stack::Entered;
use crate::thread;

/// Handles a call that came in through an exported name.
pub extern "C-unwind" fn exported(saved: &SavedWithFloats, function: &'static Function) -> usize {
    match resolve::real(function.name, saved.words.caller()) {
        // SAFETY: it is what the loader would have bound this name to for this caller.
        Some(real) => unsafe { handle(saved, function, real) },
        None => function.api().map_or(0, |api| api.result_without_library(function)),
    }
}

/// Puts the thread back into the outer call when it is dropped, as it is when a callback throws through the driver.
struct Leave(Entered);

impl Drop for Leave {
    fn drop(&mut self) {
        thread::with(|thread| thread.calls.leave(self.0));
    }
}

fn is_needed_while_dormant(function: &Function) -> bool {
    session::is_asleep() && function.api().is_some_and(|api| api.is_needed_while_dormant(function))
}

/// Notes that the thread is in this function, and runs its handler.
///
/// # Safety
/// `real` must be the function that the saved arguments were meant for, and `function` its row.
pub(super) unsafe fn handle(saved: &SavedWithFloats, function: &'static Function, real: usize) -> usize {
    // SAFETY: the caller vouches for it.
    let mut call = unsafe { Call::new(function, real, saved) };
    let entered = Entered {
        name: Some(&function.name),
        number: function.number.into(),
        first_argument: call.arguments[0],
        real,
        return_place: call.caller().return_place(),
    };
    let enter = |thread: &mut thread::Thread| {
        let is_left_alone = thread.calls.in_driver() && function.api().is_some_and(|api| !api.watches_drivers());
        // A loader that passes a call to another loader must not have it counted twice.
        if is_left_alone { None } else { thread.calls.enter(entered) }
    };
    let outer = match thread::with(enter) {
        Some(Some(outer)) => Some(outer),
        None if is_needed_while_dormant(function) => None,
        _ => return call.forward(),
    };
    call.nested = outer.is_some_and(|outer| outer.number != 0);
    let _leave = outer.map(Leave);
    shield::around_call(|| (function.handler)(&mut call)).unwrap_or_else(|| call.finish_unwatched())
}
