//! The limits of a run, and what they did.

use serde::{Deserialize, Serialize};

/// What the user asked for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Limits {
    /// The most unfinished commands on one queue or stream.
    pub max_in_flight: Option<u32>,
    /// The most bytes of device memory for one process.
    pub device_budget: Option<u64>,
    /// The most resident bytes for all processes.
    pub host_limit: Option<u64>,
}

/// What the limits did in one process.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Limited {
    /// An enqueue had to wait.
    pub throttled: bool,
    /// How often a queue was let past the cap because it waited for a user event.
    pub gated: u64,
    /// How often one was because it made no progress for a long time.
    pub stalled: u64,
    /// How many allocations were past the budget.
    pub refused: u64,
}

/// Why leakline ended a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stop {
    /// The processes had this many resident bytes, and were stopped.
    HostLimit(u64),
    /// The time was up, and they were stopped.
    TimeUp,
    /// The time was up or the user let go, and the process with this id goes on unwatched.
    Detached(u32),
}
