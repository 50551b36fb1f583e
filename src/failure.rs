//! The exit statuses that are leakline's own.

use leakline_session::{BothFailed, NotStarted};

/// `--check` found a leak or a misuse.
pub const FAULT: i32 = 23;
/// `--check` got no verdict.
pub const INCONCLUSIVE: i32 = 24;
/// leakline itself failed.
pub const OWN: i32 = 125;
/// The program is there, and can't be run. This status and the next are those of `env`.
const CANNOT_RUN: i32 = 126;
/// The program is not there.
const NOT_FOUND: i32 = 127;

/// The status to exit with after an error.
pub fn status_of(error: &anyhow::Error) -> i32 {
    if let Some(BothFailed { programs_status, .. }) = error.downcast_ref() {
        return *programs_status;
    }
    match error.downcast_ref() {
        Some(NotStarted { is_missing: true, .. }) => NOT_FOUND,
        Some(NotStarted { is_missing: false, .. }) => CANNOT_RUN,
        None => OWN,
    }
}
