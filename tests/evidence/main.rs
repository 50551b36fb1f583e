//! The reports and `diff`, as a user gets them. Each format is read back by a real consumer: Chromium, a CommonMark
//! parser, Go's pprof and sarif-tools. Without those these tests fail; `scripts/test` installs them.

mod browser;
mod diff;
mod driver;
mod formats;
mod headline;
mod holders;
mod html;
mod made;
mod open;
mod redact;
#[allow(dead_code, reason = "the other half serves the tests in e2e")]
#[path = "../e2e/rig.rs"]
mod rig;
mod scanning;
mod severity;
mod symbols;
mod threads;
