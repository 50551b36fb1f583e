//! Long jobs and jobs of many processes, with the real tools: tmux, Prometheus and Open MPI. Without those these tests
//! fail; `scripts/test` installs them.

mod launchers;
#[allow(dead_code, reason = "the rest serves the tests in evidence")]
#[path = "../evidence/made.rs"]
mod made;
mod metrics;
mod ranks;
#[allow(dead_code, reason = "the other half serves the tests in e2e")]
#[path = "../e2e/rig.rs"]
mod rig;
mod top;
mod views;
mod waiting;
