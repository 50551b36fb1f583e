//! A panic anywhere in a hook ends the watching, and never the program.
//!
//! Most of the agent's work is done in [`Guard::with`](crate::thread::Guard::with), which is [`own`] work. A hook that
//! has the real call in its middle needs [`around_call`] instead. `catch_unwind` would abort there when the program's
//! callback throws or its thread is cancelled, so that has a frame of its own which stops only the agent's panics.

use crate::process;
use leakline_wire::Gap;
use libc::{c_int, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};

/// Runs work that calls none of the program's code. Nothing if it panicked.
#[inline(always)]
pub fn own<T>(work: impl FnOnce() -> T) -> Option<T> {
    catch_unwind(AssertUnwindSafe(work)).map_err(give_up).ok()
}

#[cold]
fn give_up(payload: Box<dyn std::any::Any + Send>) {
    // Dropping it could panic again, for all that the compiler knows.
    std::mem::forget(payload);
    process::report(Gap::Panic);
    process::turn_off();
}

/// Runs work through which the program's exceptions may pass. Nothing if it panicked.
#[inline(always)]
pub fn around_call<T>(mut work: impl FnMut() -> T) -> Option<T> {
    extern "C-unwind" fn run<F: FnMut()>(work: *mut c_void) {
        // SAFETY: it is the closure that `enter` was given.
        unsafe { (*work.cast::<F>())() }
    }
    fn enter<F: FnMut()>(work: &mut F) -> *mut c_void {
        // SAFETY: the closure outlives the call, and `run` is made for its type.
        unsafe { leakline_stop_panics((&raw mut *work).cast(), run::<F>) }
    }
    let mut result = None;
    let panic = enter(&mut || result = Some(work()));
    if !panic.is_null() {
        // SAFETY: it is a panic of the agent's that nothing has caught. Only the standard library can put it away.
        own(|| unsafe { _Unwind_RaiseException(panic) });
    }
    result
}

unsafe extern "C-unwind" {
    /// Calls `run` with `work`. Returns null, or the panic that ended it.
    fn leakline_stop_panics(work: *mut c_void, run: extern "C-unwind" fn(*mut c_void)) -> *mut c_void;
    fn _Unwind_RaiseException(exception: *mut c_void) -> c_int;
}

unsafe extern "C" {
    static leakline_panic_stopped: u8;
    fn _Unwind_SetGR(context: *mut c_void, register: c_int, value: usize);
    fn _Unwind_SetIP(context: *mut c_void, address: usize);
}

std::arch::global_asm!(
    ".pushsection .text.leakline_stop_panics,\"ax\",@progbits",
    ".globl leakline_stop_panics, leakline_panic_stopped",
    ".hidden leakline_stop_panics, leakline_panic_stopped",
    "leakline_stop_panics:",
    ".cfi_startproc",
    // The routine's address is a signed distance of four bytes.
    ".cfi_personality 0x1b, {decide}",
    "push rax",
    ".cfi_adjust_cfa_offset 8",
    "call rsi",
    "xor eax, eax",
    "leakline_panic_stopped:",
    "pop rcx",
    ".cfi_adjust_cfa_offset -8",
    "ret",
    ".cfi_endproc",
    ".popsection",
    decide = sym decide,
);

/// The unwinder asks this whether an exception stops at that frame: once as it searches, and again as it unwinds.
extern "C" fn decide(_version: c_int, actions: c_int, _class: u64, exception: usize, context: *mut c_void) -> c_int {
    const SEARCHING: c_int = 1;
    const IS_THE_HANDLER: c_int = 4;
    const HANDLER_FOUND: c_int = 6;
    const RESUME_HERE: c_int = 7;
    const GO_ON: c_int = 8;
    const RESULT_REGISTER: c_int = 0;
    if actions & SEARCHING != 0 {
        // The agent has its own copy of the standard library, so a panic of a program in Rust does not count.
        return if std::thread::panicking() { HANDLER_FOUND } else { GO_ON };
    }
    if actions & IS_THE_HANDLER == 0 {
        return GO_ON;
    }
    // SAFETY: the context is the unwinder's, for that frame, and the address lies just past its call.
    unsafe {
        _Unwind_SetGR(context, RESULT_REGISTER, exception);
        _Unwind_SetIP(context, &raw const leakline_panic_stopped as usize);
    }
    RESUME_HERE
}
