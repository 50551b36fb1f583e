//! The exit statuses that are leakline's own.

/// With `--check`: a leak or a misuse.
pub const FAULT: u8 = 23;
/// With `--check`: no verdict.
pub const INCONCLUSIVE: u8 = 24;
/// leakline itself failed.
pub const OWN: u8 = 125;

/// The program could not be started. The statuses are those of `env`.
#[derive(Debug, thiserror::Error)]
pub enum NotStarted {
    #[error("can't run {0}: {1}")]
    CannotRun(String, String),
    #[error("can't run {0}: {1}")]
    NotFound(String, String),
}

/// leakline failed, and so did the program, whose status comes first.
#[derive(Debug, thiserror::Error)]
#[error("{error:#}")]
pub struct BothFailed {
    pub error: anyhow::Error,
    pub programs_status: u8,
}

pub fn status_of(error: &anyhow::Error) -> u8 {
    if let Some(BothFailed { programs_status, .. }) = error.downcast_ref() {
        return *programs_status;
    }
    match error.downcast_ref() {
        Some(NotStarted::CannotRun(..)) => 126,
        Some(NotStarted::NotFound(..)) => 127,
        None => OWN,
    }
}
