//! The ways in which a process begins to end.

use crate::arch::{Jump, around_main, before};
use crate::host::ending::pause;
use crate::os::{self, next};
use crate::stack::Interpreter;
use crate::thread::Interpreted;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

/// The address of the program's `main`.
static MAIN: AtomicUsize = AtomicUsize::new(0);

before!(exit, before_exit);
extern "C" fn before_exit(status: usize) -> Jump {
    pause();
    Jump { to: next!(exit), first_argument: status }
}

// The workers that Python forks end this way. Other programs do when they must not do anything more.
before!(_exit, before_immediate_exit);
extern "C" fn before_immediate_exit(status: usize) -> Jump {
    if Interpreted::is_running() {
        pause();
    }
    Jump { to: next!(_exit), first_argument: status }
}

// A server in Python that was asked to stop may tidy up, and then end by the same signal.
before!(raise, before_raise);
extern "C" fn before_raise(signal: usize) -> Jump {
    if Interpreted::is_running() && os::is_fatal_request(signal as libc::c_int) {
        pause();
    }
    Jump { to: next!(raise), first_argument: signal }
}

// When `main` returns, libc calls its own `exit`, past the hook.
before!(__libc_start_main, before_start);
extern "C" fn before_start(main: usize) -> Jump {
    MAIN.store(main, Relaxed);
    Jump { to: next!(__libc_start_main), first_argument: main_then_pause as unsafe extern "C" fn() as usize }
}

// The pause must not write over `main`'s frame, so that what its variables pointed to can still be read.
around_main!(main_then_pause, MAIN, pause);
