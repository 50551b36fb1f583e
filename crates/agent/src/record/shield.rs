//! A panic anywhere in a hook ends the watching, and never the program.
//!
//! Most of the agent's work is done in `Guard::with`, which is [`own`] work. A hook that
//! has the real call in its middle needs [`around_call`] instead. `catch_unwind` would abort there when the program's
//! callback throws or its thread is cancelled, so that has a frame of its own which stops only the agent's panics.

use super::session;
use crate::os;
use leakline_wire::Gap;
use std::panic::{AssertUnwindSafe, catch_unwind};

/// Runs work that calls none of the program's code. Nothing if it panicked.
#[inline(always)]
pub fn own<T>(work: impl FnOnce() -> T) -> Option<T> {
    os::keeping_last_error(|| catch_unwind(AssertUnwindSafe(work)).map_err(give_up).ok())
}

#[cold]
fn give_up(payload: Box<dyn std::any::Any + Send>) {
    // Dropping it could panic again, for all that the compiler knows.
    std::mem::forget(payload);
    session::report(Gap::Panic);
    session::turn_off();
}

/// Runs work through which the program's exceptions may pass. Nothing if it panicked.
#[inline(always)]
pub fn around_call<T>(mut work: impl FnMut() -> T) -> Option<T> {
    let mut result = None;
    if let Some(panic) = os::stop_own_panic(&mut || result = Some(work())) {
        own(|| panic.raise_again());
    }
    result
}
