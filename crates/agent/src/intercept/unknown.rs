//! Stubs for functions that a program has asked a driver for, and of which the agent knows nothing.
//!
//! Such a function may make or free objects, so the collector is told of each call. The stub then jumps on, since its
//! arguments are not known.

use crate::arch::{STUB_BYTES, jumping_stubs};
use crate::thread;
use leakline_wire::{Event, pack_text};
use std::ffi::CStr;
use std::sync::OnceLock;

/// A loader of function pointers asks for some dozens, and few of those are unknown.
const STUBS: usize = 128;

#[derive(Clone, Copy, PartialEq)]
struct Unknown {
    real: usize,
    name: [u64; 16],
}

static UNKNOWN: [OnceLock<Unknown>; STUBS] = [const { OnceLock::new() }; STUBS];

jumping_stubs!(leakline_unknown_stubs, STUBS, before_call);

/// A pointer that behaves as `real` does, and whose calls are told of.
pub fn wrap(name: &CStr, real: usize) -> usize {
    let mut unknown = Unknown { real, name: [0; 16] };
    pack_text(&[name.to_bytes()], &mut unknown.name);
    for (index, place) in UNKNOWN.iter().enumerate() {
        if *place.get_or_init(|| unknown) == unknown {
            return &raw const leakline_unknown_stubs as usize + index * STUB_BYTES;
        }
    }
    // Its calls can't be seen, so it counts as called.
    thread::send(Event::UnknownFunction { text: &unknown.name });
    real
}

/// Returns the function to jump to. A stub is handed out only after its place has been filled.
extern "C" fn before_call(index: usize) -> usize {
    let Some(unknown) = UNKNOWN.get(index).and_then(OnceLock::get) else { return 0 };
    thread::send(Event::UnknownFunction { text: &unknown.name });
    unknown.real
}
