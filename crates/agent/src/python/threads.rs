//! The interpreter's other threads than the calling one: whether there are any, and how to hold them up.

use super::c_api::{function, some};
use super::interpreter::Interpreter;

/// Whether the interpreter has other threads, or nothing if this version can't say. It takes no lock, and reads no
/// other thread's state.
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

/// The state of the main interpreter's oldest thread. The GIL must be held.
pub fn oldest(python: &Interpreter) -> Option<usize> {
    let older_than = function!(python.exports, PyThreadState_Next: fn(usize) -> usize);
    std::iter::successors(some((python.this_thread)()), |&state| some(older_than(state))).last()
}

/// Whether other threads may be running Python at this moment, though the calling one is.
pub fn may_run_in_parallel(python: &Interpreter) -> bool {
    python.is_free_threaded && has_others(python) != Some(false)
}

/// Runs `work`, which must call no function of Python's, while other threads wait as they would for the GIL. Python
/// 3.13t does not offer that, and there they go on.
pub fn while_others_wait(python: &Interpreter, work: impl FnOnce()) {
    let functions = || {
        let stop = function!(python.exports, _PyEval_StopTheWorld: fn(usize));
        let start = function!(python.exports, _PyEval_StartTheWorld: fn(usize));
        Some((function!(python.exports, PyInterpreterState_Get: fn() -> usize)(), stop, start))
    };
    // These functions are private, so their signatures are known only for the versions that have a layout.
    let is_needed = python.layout.is_some() && may_run_in_parallel(python);
    let Some((state, stop, start)) = is_needed.then(functions).flatten() else { return work() };
    stop(state);
    work();
    start(state);
}
