//! Follows the program into its threads and children, and keeps out of a driver's.

mod environment;
mod exec;
mod fork;
mod threads;

pub use environment::{leave_if_lost, restore_environment};
pub use exec::LastEnvironment;
