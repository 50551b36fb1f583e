//! All that the watching needs to know of how its program is obtained.

use anyhow::Result;
use leakline_recording::Exit;
use std::path::Path;

/// A program that can be watched. Nothing has been done to it yet.
pub trait Subject {
    /// The program and its arguments, for the recording.
    fn command(&self) -> Vec<String>;

    /// What to call the recording if the user does not name it.
    fn name(&self) -> String;

    /// Gets the library at `agent` into the program. The agent finds the collector by `variable`, a name and a value.
    fn begin(&self, agent: &Path, variable: (&str, &str)) -> Result<Box<dyn Running>>;
}

/// A program that has the agent in it.
pub trait Running {
    /// The id of its first process.
    fn pid(&self) -> u32;

    /// Whether a process is one of the program's. No other is ever paused or ended.
    fn has_process(&self, pid: u32) -> bool;

    /// How its first process ended, or [`Exit::Running`]. This is asked often, and must not wait.
    fn exit(&mut self) -> Result<Exit>;

    /// Says that the watching is over. The program may still be running.
    fn release(&mut self);
}
