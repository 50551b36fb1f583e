//! Function pointers to hand out in place of real ones.
//!
//! Each stub is tied to one real function for good. A function with several implementations, such as a loader's and
//! each driver's, gets a stub for each.

use super::call::{Call, Function};
use super::dispatch;
use crate::arch::{ADDRESS_BITS, STUB_BYTES, SavedWithFloats, calling_stubs};
use crate::hash;
use crate::os::Module;
use crate::record::session;
use leakline_wire::Gap;
use std::ffi::CStr;
use std::sync::atomic::Ordering::{AcqRel, Acquire};
use std::sync::atomic::{AtomicPtr, AtomicU64};

/// This is room for 2,000 functions with four implementations each.
const STUBS: usize = 8192;
/// A tie has a function's number from this bit on, and its real address below.
const NUMBER_SHIFT: u32 = u64::BITS - u16::BITS;
const _: () = assert!(ADDRESS_BITS <= NUMBER_SHIFT);

/// The tie of each stub, or zero while it is unused.
static TIES: [AtomicU64; STUBS] = [const { AtomicU64::new(0) }; STUBS];
static FUNCTIONS: [AtomicPtr<Function>; STUBS] = [const { AtomicPtr::new(std::ptr::null_mut()) }; STUBS];

calling_stubs!(leakline_stubs, STUBS, called);

extern "C-unwind" fn called(saved: &SavedWithFloats, index: usize) -> usize {
    // SAFETY: `wrap` stores the function and its real address before it hands the stub out in place of that address.
    unsafe { dispatch::handle(saved, &*FUNCTIONS[index % STUBS].load(Acquire), real_of(&TIES[index % STUBS])) }
}

fn real_of(tie: &AtomicU64) -> usize {
    (tie.load(Acquire) & ((1 << NUMBER_SHIFT) - 1)) as usize
}

/// The real function behind a pointer that may be a stub.
pub fn unwrap(pointer: usize) -> usize {
    let index = pointer.wrapping_sub(&raw const leakline_stubs as usize) / STUB_BYTES;
    TIES.get(index).map_or(pointer, real_of)
}

/// A pointer that behaves as `real` does, and is watched as `function`. The same two always give the same pointer, and
/// one that is null or a hook already is returned as it is.
pub fn wrap(function: &'static Function, real: usize) -> usize {
    if real == 0 || Module::at(real).is_some_and(|module| module.exports().is_agent()) {
        return real;
    }
    let tie = u64::from(function.number) << NUMBER_SHIFT | real as u64;
    let start = hash::place(tie as usize, STUBS);
    for index in (start..STUBS).chain(0..start) {
        let (Ok(earlier) | Err(earlier)) = TIES[index].compare_exchange(0, tie, AcqRel, Acquire);
        if earlier == 0 || earlier == tie {
            FUNCTIONS[index].swap((&raw const *function).cast_mut(), AcqRel);
            return &raw const leakline_stubs as usize + index * STUB_BYTES;
        }
    }
    session::report(Gap::LostEvents);
    real
}

impl Call<'_> {
    /// Serves the handler of a function that gives addresses, such as `clGetExtensionFunctionAddress`. That has found
    /// `real` for `name`, and the program is to get the result instead. Nothing if this API's table has no such name.
    pub fn hook_for(&self, name: &CStr, real: usize) -> Option<usize> {
        self.function.sibling(name.to_bytes()).map(|function| wrap(function, real))
    }
}
