//! Tells the blocks that Python makes only to call the agent at a collection from those of the program.
//!
//! The interpreter builds the callback's arguments while its flag for a running collection is set, and so does the
//! program's code that a collection runs, such as `__del__`. That code has frames of its own. Where frames can't be
//! read, its small blocks are taken for the callback's too, and the collector shows those once there are too many.

use super::c_api::{Object, function, read};
use super::interpreter::{self, INTERPRETER, Interpreter};
use super::threads;
use crate::arch::MIN_PAGE_BYTES;
use crate::os;
use libc::c_int;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

/// The collector's state lies within this many bytes of the start of the interpreter's.
const STATE_BYTES: usize = 16 << 10;
/// How far the flag lies before the pointer to the callbacks, in one version or another.
const FLAG_DISTANCES: [usize; 2] = [16, 24];
/// No argument of a callback is larger.
const LARGEST_BYTES: usize = 256;
/// Earlier versions keep the collector's state elsewhere.
const FIRST_MINOR: u32 = 9;

/// Where the interpreter keeps its pointer to `gc.callbacks`, and its flag. Each is zero until it is known.
static CALLBACKS: AtomicUsize = AtomicUsize::new(0);
static FLAG: AtomicUsize = AtomicUsize::new(0);
/// The places at which the flag may be, since they were clear outside a collection. The others are zero.
static CANDIDATES: [AtomicUsize; 2] = [const { AtomicUsize::new(0) }; 2];
/// The [`position`] at which the running collection started, or zero outside the two calls of the callback.
static STARTED_AT: AtomicUsize = AtomicUsize::new(0);

/// Looks for the pointer to the list of `callbacks`, beside which [`note_start`] will find the flag.
pub fn find_flag(python: &Interpreter, callbacks: Object) -> Option<()> {
    if python.minor < FIRST_MINOR {
        return None;
    }
    let state = function!(python.exports, PyInterpreterState_Main: fn() -> usize)();
    let is_readable = |place: &usize| !place.is_multiple_of(MIN_PAGE_BYTES) || os::is_readable(*place);
    let mut places = (state..state + STATE_BYTES).step_by(8).take_while(is_readable);
    // SAFETY: the first page has the interpreter's state, and each further one has been found to be readable.
    let pointer = places.find(|&place| unsafe { read::<Object>(place, 0) } == callbacks)?;
    CALLBACKS.store(pointer, Relaxed);
    for (distance, candidate) in FLAG_DISTANCES.into_iter().zip(&CANDIDATES) {
        let place = pointer - distance;
        // SAFETY: it lies between the start of the interpreter's state and the pointer.
        if place >= state && unsafe { read::<c_int>(place, 0) } == 0 {
            candidate.store(place, Relaxed);
        }
    }
    Some(())
}

/// Must be called before the interpreter frees its state.
pub fn forget_flag() {
    for address in CANDIDATES.iter().chain([&CALLBACKS, &FLAG]) {
        address.store(0, Relaxed);
    }
}

/// Tells this thread from all others, and if frames can be read, its innermost Python frame too.
fn position(python: &Interpreter) -> usize {
    let thread = (python.this_thread)();
    let Some((_, layout)) = interpreter::running() else { return thread };
    match python.innermost_frame(layout) {
        0 => thread,
        frame => frame,
    }
}

pub fn note_start(python: &Interpreter) {
    STARTED_AT.store(position(python), Relaxed);
    if FLAG.load(Relaxed) == 0 {
        // SAFETY: the candidates lie in the interpreter's state, and are forgotten before that is freed.
        let is_set = |&place: &usize| place != 0 && unsafe { read::<c_int>(place, 0) } == 1;
        FLAG.store(CANDIDATES.iter().map(|candidate| candidate.load(Relaxed)).find(is_set).unwrap_or(0), Relaxed);
    }
}

pub fn note_stop() {
    STARTED_AT.store(0, Relaxed);
}

/// Whether Python's allocator has been asked for this block only because of the agent's callback.
#[inline(always)]
pub fn is_for_callback(bytes: usize) -> bool {
    let flag = FLAG.load(Relaxed);
    // SAFETY: the flag is forgotten before the interpreter's state is freed.
    flag != 0 && unsafe { read::<c_int>(flag, 0) } == 1 && bytes <= LARGEST_BYTES && is_outside_the_programs_code()
}

#[cold]
fn is_outside_the_programs_code() -> bool {
    let is_alive = |python: &&Interpreter| (python.is_finalizing)() == 0;
    let (Some(python), pointer @ 1..) = (INTERPRETER.get().filter(is_alive), CALLBACKS.load(Relaxed)) else {
        return false;
    };
    // SAFETY: the interpreter is running, so its state points to the list of callbacks, whose length follows its
    // header.
    let callbacks: isize = unsafe { read(read(pointer, 0), python.header_bytes) };
    // If the program has callbacks of its own, the arguments would be made without the agent too.
    callbacks == 1
        && match STARTED_AT.load(Relaxed) {
            // Until the callback has been called, nothing says which thread collects.
            0 => !threads::may_run_in_parallel(python),
            started_at => started_at == position(python),
        }
}
