//! Tells the blocks that Python makes only to call the agent at a collection from those of the program.
//!
//! The interpreter builds the callback's arguments while its flag for a running collection is set, and so does the
//! program's code that a collection runs, such as `__del__`. That code has frames of its own.

use super::frames::read;
use super::{Object, function};
use crate::os::{self, elf::Exports};
use libc::c_int;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

/// The collector's state lies within this many bytes of the start of the interpreter's.
const STATE_BYTES: usize = 16 << 10;
/// How far the flag lies before the pointer to the callbacks, in one version or another.
const FLAG_DISTANCES: [usize; 2] = [16, 24];
/// No argument of a callback is larger.
const LARGEST_BYTES: usize = 256;
const LIST_LENGTH: usize = 16;

/// Where the interpreter keeps its pointer to `gc.callbacks`, and its flag. Zero: not known. The GIL guards all of these.
static CALLBACKS: AtomicUsize = AtomicUsize::new(0);
static FLAG: AtomicUsize = AtomicUsize::new(0);
/// The [`position`] at which the running collection started, or zero outside the two calls of the callback.
static STARTED_AT: AtomicUsize = AtomicUsize::new(0);

/// Looks for the pointer to the list of `callbacks`, beside which [`note_start`] will find the flag.
pub fn find_flag(python: Exports, callbacks: Object) -> Option<()> {
    let state = super::running().and(Some(function!(python, PyInterpreterState_Main: fn() -> usize)()))?;
    let is_readable = |place: &usize| !place.is_multiple_of(os::PAGE_BYTES) || os::is_readable(*place);
    let mut places = (state..state + STATE_BYTES).step_by(8).take_while(is_readable);
    // SAFETY: the first page has the interpreter's state, and each further one has been found to be readable.
    CALLBACKS.store(places.find(|&place| unsafe { read::<Object>(place, 0) } == callbacks)?, Relaxed);
    Some(())
}

/// For when the interpreter is about to free its state.
pub fn forget_flag() {
    [&CALLBACKS, &FLAG].into_iter().for_each(|address| address.store(0, Relaxed));
}

/// Tells this thread and its innermost Python frame from all others.
fn position() -> Option<usize> {
    let (python, layout) = super::running()?;
    let thread = (python.this_thread)();
    // SAFETY: this is the thread's own state, read as this version lays it out.
    let follow = |at: usize, &offset: &usize| if at == 0 { 0 } else { unsafe { read(at, offset) } };
    Some(layout.to_frame.iter().fold(thread, follow)).filter(|&frame| frame != 0).or(Some(thread))
}

pub fn note_start() {
    STARTED_AT.store(position().unwrap_or(0), Relaxed);
    let callbacks = CALLBACKS.load(Relaxed);
    if callbacks != 0 && FLAG.load(Relaxed) == 0 {
        // SAFETY: these places lie in the interpreter's state, in which the pointer is far from the start.
        let is_set = |place: &usize| unsafe { read::<c_int>(*place, 0) } == 1;
        FLAG.store(FLAG_DISTANCES.map(|distance| callbacks - distance).into_iter().find(is_set).unwrap_or(0), Relaxed);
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
    let Some(position) = position() else { return false };
    // SAFETY: the interpreter is running, so its state has a pointer to the list of callbacks.
    let callbacks: isize = unsafe { read(read(CALLBACKS.load(Relaxed), 0), LIST_LENGTH) };
    // If the program has callbacks of its own, the arguments would be made without the agent too.
    callbacks == 1 && [0, position].contains(&STARTED_AT.load(Relaxed))
}
