//! Fences, gates and windows.

use super::{Out, Status, create, destroy, give, required, status};
use crate::backend::Handle;
use crate::{Fence, Gate, Pool, Progress, Stream};
use std::ffi::c_int;
use std::time::Duration;

type Window = crate::Window<usize>;
type Launcher = unsafe extern "C" fn(context: usize, stream: &Stream, job: usize) -> c_int;

#[unsafe(no_mangle)]
extern "C" fn llpool_fence_from_stream(stream: Option<&Stream>, out: Out<Box<Fence>>) -> Status {
    create(out, || required(stream)?.fence())
}

#[unsafe(no_mangle)]
unsafe extern "C" fn llpool_fence_from_event(pool: Option<&Pool>, event: Handle, out: Out<Box<Fence>>) -> Status {
    // SAFETY: the header asks for what `adopt_event` does.
    create(out, || unsafe { required(pool)?.adopt_event(required(Some(event).filter(|&event| event != 0))?) })
}

#[unsafe(no_mangle)]
extern "C" fn llpool_fence_from_gate(gate: Option<&Gate>, out: Out<Box<Fence>>) -> Status {
    create(out, || Ok(required(gate)?.fence()))
}

#[unsafe(no_mangle)]
extern "C" fn llpool_fence_destroy(fence: Option<Box<Fence>>) {
    destroy(fence);
}

#[unsafe(no_mangle)]
extern "C" fn llpool_gate_create(out: Out<Box<Gate>>) -> Status {
    create(out, || Ok(Gate::new()))
}

#[unsafe(no_mangle)]
extern "C" fn llpool_gate_open(gate: Option<&Gate>) -> Status {
    status(|| required(gate).map(|gate| gate.settle(Ok(()))))
}

#[unsafe(no_mangle)]
extern "C" fn llpool_gate_destroy(gate: Option<Box<Gate>>) {
    destroy(gate);
}

#[unsafe(no_mangle)]
unsafe extern "C" fn llpool_window_create(
    stream: Option<&Stream>,
    max_in_flight: usize,
    launcher: Option<Launcher>,
    context: usize,
    out: Out<Box<Window>>,
) -> Status {
    create(out, || {
        let launcher = required(launcher)?;
        Window::new(required(stream)?, max_in_flight, move |stream, job| {
            // SAFETY: the caller asked for these calls, and none is made once the window is destroyed.
            match unsafe { launcher(context, stream, job) } {
                0 => Ok(()),
                code => Err(format!("the launcher returned {code}").into()),
            }
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn llpool_window_submit(window: Option<&Window>, gate: Option<&Fence>, job: usize) -> Status {
    status(|| match gate {
        Some(gate) => required(window)?.submit_after(gate, job),
        None => required(window)?.submit(job),
    })
}

#[unsafe(no_mangle)]
extern "C" fn llpool_window_finish(window: Option<&Window>, timeout_ms: i64) -> Status {
    status(|| required(window)?.finish_within(timeout_ms.try_into().map_or(Duration::MAX, Duration::from_millis)))
}

#[unsafe(no_mangle)]
extern "C" fn llpool_window_get_progress(window: Option<&Window>, out: Out<Progress>) -> Status {
    give(out, || Ok(required(window)?.progress()))
}

#[unsafe(no_mangle)]
extern "C" fn llpool_window_destroy(window: Option<Box<Window>>) {
    destroy(window);
}
