//! All that the watching needs to know of how its program is obtained.

use crate::agent::Agent;
use anyhow::Result;
use leakline_platform::shared_memory::SharedMemory;
use leakline_recording::{Exit, Recording, Run};

/// A program that can be watched. Nothing has been done to it yet.
pub trait Subject {
    /// What the recording is to say of it.
    fn facts(&self) -> Run;

    /// What to call the recording if the user does not name it.
    fn name(&self) -> String;

    /// Gets the agent into the program, and tells it the way to the collector's `memory`.
    fn begin(&self, agent: Agent, memory: &SharedMemory) -> Result<Box<dyn Running>>;

    /// Adds to the final recording what the program has said of itself.
    fn annotate(&self, _: &mut Recording) {}
}

/// A program that has the agent in it, or is about to.
pub trait Running {
    /// The id of its first process.
    fn pid(&self) -> u32;

    /// Whether a process is one that leakline has started. No other is ever paused or ended.
    fn has_process(&self, _pid: u32) -> bool {
        false
    }

    /// How its first process ended, or [`Exit::Running`]. This is asked often, and must not wait.
    fn exit(&mut self) -> Result<Exit>;

    /// Says that the agent of a program that was running already has put all its hooks in.
    fn note_ready(&mut self) {}

    /// Whether the user wants the report now, and the program left as it is.
    fn is_let_go(&self) -> bool {
        false
    }

    /// Says that the watching is over. The program may still be running. Returns entries for [`Run::unwatched`].
    fn release(&mut self) -> Vec<String>;
}
