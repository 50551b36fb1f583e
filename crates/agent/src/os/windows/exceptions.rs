//! Stops the agent's panics where the program's exceptions must pass.

use crate::arch::landing::call_stopping_panics;
use std::ffi::c_void;

/// A panic that has been stopped on its way.
pub struct StoppedPanic(());

impl StoppedPanic {
    /// The panic itself is gone with its frames, so another stands for it.
    pub fn raise_again(self) {
        std::panic::resume_unwind(Box::new(()));
    }
}

/// Runs `work`, and returns the panic that ended it, if one did.
#[inline(always)]
pub fn stop_own_panic<F: FnMut()>(work: &mut F) -> Option<StoppedPanic> {
    extern "C-unwind" fn run<F: FnMut()>(work: *mut c_void) {
        // SAFETY: it is the closure that is passed below.
        unsafe { (*work.cast::<F>())() }
    }
    // SAFETY: the closure outlives the call, and `run` is made for its type.
    unsafe { call_stopping_panics((&raw mut *work).cast(), run::<F>) }.then_some(StoppedPanic(()))
}
