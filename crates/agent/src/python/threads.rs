//! Whether the interpreter has other threads than the calling one.

use super::{Interpreter, function};

/// It takes no lock, and reads no other thread's state. Nothing if this version can't say.
pub fn has_others(python: &Interpreter) -> Option<bool> {
    let main = function!(python.exports, PyInterpreterState_Main: fn() -> usize)();
    let newest_interpreter = function!(python.exports, PyInterpreterState_Head: fn() -> usize)();
    let newest_thread_of = function!(python.exports, PyInterpreterState_ThreadHead: fn(usize) -> usize);
    let older_than = function!(python.exports, PyThreadState_Next: fn(usize) -> usize);
    let own = (python.this_thread)();
    if main == 0 || own == 0 {
        return None;
    }
    Some(newest_interpreter != main || newest_thread_of(main) != own || older_than(own) != 0)
}

/// Whether other threads may be running Python at this moment, though the calling one is.
pub fn may_run_in_parallel(python: &Interpreter) -> bool {
    python.is_free_threaded && has_others(python) != Some(false)
}
