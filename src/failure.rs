//! The exit statuses that are leakline's own.

use leakline_session::{BothFailed, NotStarted};

/// `--check` found a leak or a misuse.
pub const FAULT: u8 = 23;
/// `--check` got no verdict.
pub const INCONCLUSIVE: u8 = 24;
/// leakline itself failed.
pub const OWN: u8 = 125;
/// The program is there, and can't be run. This status and the next are those of `env`.
const CANNOT_RUN: u8 = 126;
/// The program is not there.
const NOT_FOUND: u8 = 127;

/// The status to exit with after an error.
pub fn status_of(error: &anyhow::Error) -> u8 {
    if let Some(BothFailed { programs_status, .. }) = error.downcast_ref() {
        return *programs_status;
    }
    match error.downcast_ref() {
        Some(NotStarted { is_missing: true, .. }) => NOT_FOUND,
        Some(NotStarted { is_missing: false, .. }) => CANNOT_RUN,
        None => OWN,
    }
}
