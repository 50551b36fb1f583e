//! The loader calls the library's entry point: first before that of any library of the program's, and then for each thread.

use crate::record::{session, shield};
use crate::{host, intercept, os, thread};
use leakline_wire::Gap;
use std::sync::atomic::Ordering::Relaxed;
use windows_sys::Win32::System::SystemServices::{DLL_PROCESS_ATTACH, DLL_THREAD_DETACH};

#[unsafe(no_mangle)]
extern "system" fn DllMain(_module: usize, reason: u32, _: usize) -> i32 {
    match reason {
        DLL_PROCESS_ATTACH => _ = shield::own(start),
        DLL_THREAD_DETACH => host::note_end_of_thread(),
        _ => {}
    }
    // A failure would keep the program from starting.
    1
}

fn start() -> Option<()> {
    os::start()?;
    thread::process_wide();
    // This announces the process even if it never allocates, so that the collector knows that the agent loaded.
    drop(thread::Guard::take());
    os::reserve_process_id(session::watching()?.header.collector.load(Relaxed));
    if thread::unwatched(intercept::bind_all_modules).flatten().is_none() {
        session::report(Gap::LostEvents);
    }
    Some(())
}
