//! A frame at which the agent's own panics stop, and through which all other exceptions pass.

use libc::{c_int, c_void};

unsafe extern "C-unwind" {
    /// Calls `run` with `work`. Returns null, or the exception of the panic that ended it.
    #[link_name = "leakline_stop_panics"]
    pub fn call_stopping_panics(work: *mut c_void, run: extern "C-unwind" fn(*mut c_void)) -> *mut c_void;
}

unsafe extern "C" {
    static leakline_panic_stopped: u8;
    fn _Unwind_SetGR(context: *mut c_void, register: c_int, value: usize);
    fn _Unwind_SetIP(context: *mut c_void, address: usize);
}

/// The unwinder asks this whether an exception stops at that frame: once as it searches, and again as it unwinds.
pub(super) extern "C" fn decide(
    _version: c_int,
    actions: c_int,
    _class: u64,
    exception: usize,
    context: *mut c_void,
) -> c_int {
    const SEARCHING: c_int = 1;
    const IS_THE_HANDLER: c_int = 4;
    const HANDLER_FOUND: c_int = 6;
    const RESUME_HERE: c_int = 7;
    const KEEP_UNWINDING: c_int = 8;
    const RESULT_REGISTER: c_int = 0;
    if actions & SEARCHING != 0 {
        // The agent has its own copy of the standard library, so a panic of a program in Rust does not count.
        return if std::thread::panicking() { HANDLER_FOUND } else { KEEP_UNWINDING };
    }
    if actions & IS_THE_HANDLER == 0 {
        return KEEP_UNWINDING;
    }
    // SAFETY: the context is the unwinder's, for that frame, and the address lies just past its call.
    unsafe {
        _Unwind_SetGR(context, RESULT_REGISTER, exception);
        _Unwind_SetIP(context, &raw const leakline_panic_stopped as usize);
    }
    RESUME_HERE
}
