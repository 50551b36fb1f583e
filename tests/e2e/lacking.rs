//! What a test does when it lacks a part. It never passes in silence.

use std::io::Write;

/// Says that something was not tested, for lack of what can't be installed, such as a right or a device.
/// `scripts/test` counts these lines.
pub fn skipped(what: &str) {
    // This goes past the test runner's capture.
    std::io::stderr().write_all(format!("SKIPPED for lack of it: {what}\n").as_bytes()).unwrap();
}

/// As [`skipped`], for a part that `scripts/test` installs. In CI that is a failure.
#[track_caller]
pub fn not_installed(what: &str) {
    assert!(std::env::var_os("LEAKLINE_TESTS_NEED_ALL").is_none(), "not installed: {what}");
    skipped(what);
}
