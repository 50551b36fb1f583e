//! A frame at which the agent's own panics stop, and through which all other exceptions pass.

use std::ffi::c_void;
use windows_sys::Win32::System::Diagnostics::Debug::{EXCEPTION_RECORD, RtlUnwind};

/// Calls `run` with `work`. Returns whether a panic ended it.
///
/// # Safety
/// `run` must take `work`.
#[unsafe(naked)]
pub unsafe extern "C-unwind" fn call_stopping_panics(
    work: *mut c_void,
    run: extern "C-unwind" fn(*mut c_void),
) -> bool {
    std::arch::naked_asm!(
        ".seh_proc {own}", ".seh_handler {decide}, @except", "sub rsp, 40", ".seh_stackalloc 40", ".seh_endprologue",
        "call rdx",
        "xor eax, eax",
        ".globl leakline_panic_stopped",
        "leakline_panic_stopped:",
        "add rsp, 40", "ret", ".seh_endproc",
        own = sym call_stopping_panics, decide = sym decide,
    )
}

/// The system asks this whether an exception stops at that frame.
extern "C-unwind" fn decide(exception: *const EXCEPTION_RECORD, frame: *const c_void) -> i32 {
    const KEEP_SEARCHING: i32 = 1;
    unsafe extern "C" {
        static leakline_panic_stopped: u8;
    }
    // The agent has its own copy of the standard library, so a panic of a program in Rust does not count.
    if std::thread::panicking() {
        // SAFETY: the frame and the exception are the system's, and the address lies just past that frame's call.
        unsafe { RtlUnwind(frame, (&raw const leakline_panic_stopped).cast(), exception, usize::from(true) as _) };
    }
    KEEP_SEARCHING
}
