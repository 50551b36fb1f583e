//! Stops the agent's panics where the program's exceptions, and the cancellation of its threads, must pass.

use crate::arch::landing::call_stopping_panics;
use libc::{c_int, c_void};

unsafe extern "C-unwind" {
    fn _Unwind_RaiseException(exception: *mut c_void) -> c_int;
}

/// A panic that has been stopped on its way. Only the standard library can put it away, so it must be raised again.
pub struct StoppedPanic(*mut c_void);

impl StoppedPanic {
    pub fn raise_again(self) {
        // SAFETY: it is an exception of the agent's that nothing has caught or freed.
        unsafe { _Unwind_RaiseException(self.0) };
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
    let exception = unsafe { call_stopping_panics((&raw mut *work).cast(), run::<F>) };
    (!exception.is_null()).then_some(StoppedPanic(exception))
}
