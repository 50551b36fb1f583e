//! leakline's own process.

use super::handles::check;
use std::ffi::CStr;
use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use windows_sys::Win32::System::Console::{CTRL_BREAK_EVENT, CTRL_C_EVENT, SetConsoleCtrlHandler};
use windows_sys::Win32::System::Environment::GetEnvironmentVariableA;

/// Ctrl-C stands for this signal in an exit status.
const INTERRUPT_SIGNAL: i32 = 2;

static WAS_INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// Whether a variable is in the environment. This allocates nothing, so an allocator may call it.
pub fn has_variable(name: &CStr) -> bool {
    // SAFETY: the name is a C string, and with no room the call only measures the value.
    unsafe { GetEnvironmentVariableA(name.as_ptr().cast(), std::ptr::null_mut(), 0) != 0 }
}

/// There is no limit to raise here.
pub fn allow_many_open_files() {}

/// Notes a request to quit, which would otherwise end the process at once. That leaves time to restore the terminal.
pub struct Interruption(());

impl Interruption {
    /// Catches such requests from here on. Every process on the console gets them, and a child does not inherit this.
    pub fn catch() -> io::Result<Interruption> {
        unsafe extern "system" fn note(event: u32) -> i32 {
            WAS_INTERRUPTED.store(true, Ordering::Relaxed);
            // When the console is closed, the process ends as this returns, or after a few seconds.
            if ![CTRL_C_EVENT, CTRL_BREAK_EVENT].contains(&event) {
                std::thread::sleep(Duration::MAX);
            }
            1
        }
        // SAFETY: the handler may run on any thread.
        check(unsafe { SetConsoleCtrlHandler(Some(note), 1) }).map(Interruption)
    }

    /// The signal of the latest request, if there has been one.
    pub fn signal(&self) -> Option<i32> {
        WAS_INTERRUPTED.load(Ordering::Relaxed).then_some(INTERRUPT_SIGNAL)
    }
}
