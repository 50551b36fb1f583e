//! Programs that are hard to watch. Each must do under leakline just what it does bare, however the heap is watched.

mod branches;
mod compare;
mod endings;
mod panics;
mod privacy;
mod processes;
#[allow(dead_code, reason = "it is shared with the end-to-end tests")]
#[path = "../e2e/rig.rs"]
mod rig;
mod runtimes;
mod sabotage;
mod signals;
mod threads;
