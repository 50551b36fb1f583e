//! The exit status that stands for how the program ended.

use leakline_platform::control::{END_SIGNAL, KILL_SIGNAL, status_after};
use leakline_recording::{Exit, Run, Stop};

/// The status of a program that was asked to end, if a shell stood between it and leakline.
const ENDED_ON_REQUEST: i32 = status_after(END_SIGNAL);

/// leakline failed, and so did the program, whose status comes first.
#[derive(Debug, thiserror::Error)]
#[error("{error:#}")]
pub struct BothFailed {
    error: anyhow::Error,
    /// What [`programs_status`] gives. It is never 0.
    pub programs_status: i32,
}

/// The program's status as a shell would give it. A program that leakline ended because the time was up has succeeded.
pub fn programs_status(run: &Run) -> i32 {
    match (run.exit, run.stop) {
        (Exit::Signal(END_SIGNAL | KILL_SIGNAL) | Exit::Status(ENDED_ON_REQUEST), Some(Stop::TimeUp)) => 0,
        // A program that was cut off has not succeeded, however well it took that.
        (Exit::Status(0), Some(Stop::HostLimit(_))) => ENDED_ON_REQUEST,
        (Exit::Status(status), _) => status,
        (Exit::Signal(signal), _) => status_after(signal),
        (Exit::Running | Exit::Unknown, _) => 0,
    }
}

/// Keeps an error of leakline's own from hiding the status of a program that failed.
pub fn with_programs_status(error: anyhow::Error, run: &Run) -> anyhow::Error {
    match programs_status(run) {
        0 => error,
        programs_status => BothFailed { error, programs_status }.into(),
    }
}
