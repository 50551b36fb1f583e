//! Keeps `exit` from running the destructors of libraries while a thread of the agent's is calling those.

use super::forks::patiently;
use super::process::process_id;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU32};

/// The id of the process, while the agent is calling its libraries.
static CALLING: AtomicU32 = AtomicU32::new(0);
static IS_EXITING: AtomicBool = AtomicBool::new(false);

/// Must be called once, as early as can be: an exit that has come to the destructors already is not noticed.
pub fn watch() {
    extern "C" fn await_calls() {
        IS_EXITING.store(true, SeqCst);
        patiently(|| (CALLING.load(SeqCst) != process_id()).then_some(()));
    }
    super::late::at_exit(await_calls);
}

/// Runs `calls` unless the process is exiting, and has an exit that begins meanwhile wait for them.
pub fn hold_back_for(calls: impl FnOnce()) {
    CALLING.store(process_id(), SeqCst);
    if !IS_EXITING.load(SeqCst) {
        calls();
    }
    CALLING.store(0, SeqCst);
}
