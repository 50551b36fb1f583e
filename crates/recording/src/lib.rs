//! What one run saw: for each call site, a bounded history of what it held. Symbols are resolved already, so a
//! recording needs neither the program nor a device.
//!
//! The collector makes a [`Recording`], [`write`] and [`read`] keep it in a file, and the verdict judges it.

mod bounds;
mod file;
mod holder;
mod limits;
mod migrate;
mod process;
mod sharing;
mod site;
mod triage;

pub use file::{FORMAT, ReadError, is_recording, read, write};
pub use holder::{HeldBy, HolderKind, Step, StepKind, Unnamed};
use leakline_model::is_default;
pub use leakline_model::{
    Amount, Api, Device, DeviceMemory, Frame, FrameId, FrameKind, Module, Origin, Resource, Stack, cells, file_name,
    is_absolute, sampling,
};
pub use limits::{Limited, Limits, Stop};
pub use process::{
    Books, Gap, Held, Memory, Misuse, MisuseKind, Older, OutOfMemory, Peak, Process, Python, Sample, SharedStream,
    Worker,
};
use serde::{Deserialize, Serialize};
pub use site::{Ages, Arrival, Folded, Keeper, Point, Reference, Site, is_much_garbage};
use std::collections::BTreeMap;
pub use triage::{SiteOutline, Triage};

/// An index into [`Process::sites`].
pub type SiteId = u32;

/// One run of one command.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Recording {
    /// What was run, and how it ended.
    pub run: Run,
    /// The programs and libraries that frames lie in.
    pub modules: Vec<Module>,
    /// Every frame of every stack, once.
    pub frames: Vec<Frame>,
    /// The program images that were watched, in the order in which they started.
    pub processes: Vec<Process>,
    /// The file ended early, so some sites are missing.
    pub cut_short: bool,
}

/// Facts about the run as a whole.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Run {
    /// The version of leakline that recorded it.
    pub version: String,
    /// The program and its arguments.
    pub command: Vec<String>,
    /// How the program ended.
    pub exit: Exit,
    /// From start to end, by the wall clock.
    pub seconds: f64,
    /// How host memory was watched.
    pub heap: HeapMode,
    /// The user asked for every block's whole stack, so only stacks that kept nothing may be folded.
    #[serde(skip_serializing_if = "is_default")]
    pub exact_stacks: bool,
    /// Some process could not be watched at all.
    pub turned_away: bool,
    /// The program wrote over the part of the shared memory that all processes use, which ended the watching.
    #[serde(skip_serializing_if = "is_default")]
    pub damaged: bool,
    /// Programs that were started and that no agent can enter, each with the reason.
    pub unwatched: Vec<String>,
    /// How many ended processes were left out, to bound the recording's size.
    pub processes_left_out: u64,
    /// How many of those were still keeping more and more in the last quarter of their work.
    #[serde(skip_serializing_if = "is_default")]
    pub growing_left_out: u64,
    /// The few settings of the environment that bear on memory, by name. `docs/reference.md` lists them.
    #[serde(skip_serializing_if = "is_default")]
    pub environment: BTreeMap<String, String>,
    /// The limits that the user set.
    #[serde(skip_serializing_if = "is_default")]
    pub limits: Limits,
    /// Why leakline ended the run before the program did.
    #[serde(skip_serializing_if = "is_default")]
    pub stop: Option<Stop>,
    /// The program was running before it was watched.
    #[serde(skip_serializing_if = "is_default")]
    pub attached: Option<Attachment>,
    /// The piece of its own code that the program had watched, if it was not watched as a whole.
    #[serde(skip_serializing_if = "is_default")]
    pub piece: Option<Piece>,
    /// For each of a notebook's cells that is in some stack, the first and last line of each `for` and `while` statement.
    #[serde(skip_serializing_if = "is_default")]
    pub loops_in_cells: BTreeMap<String, Vec<(u32, u32)>>,
    /// Its rank in a cluster job.
    #[serde(skip_serializing_if = "is_default")]
    pub rank: Option<u32>,
    /// How many ranks that job has.
    #[serde(skip_serializing_if = "is_default")]
    pub ranks: Option<u32>,
    /// The name of the machine, for a rank.
    #[serde(skip_serializing_if = "is_default")]
    pub host: Option<String>,
    /// The kernel and the C library.
    #[serde(skip_serializing_if = "is_default")]
    pub system: String,
    /// Source text around the lines that the findings name.
    #[serde(skip_serializing_if = "is_default")]
    pub excerpts: Vec<Excerpt>,
}

/// The process that leakline attached to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Attachment {
    /// Its id.
    pub pid: u32,
    /// How long it had been running.
    pub age_seconds: u64,
}

/// A piece of code that a program has had watched.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Piece {
    /// A `with` block in Python.
    Block,
    /// A notebook's cell.
    Cell,
}

/// A few lines of a source file.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Excerpt {
    /// As in [`Frame::file`].
    pub file: String,
    /// The number of the first line.
    pub first_line: u32,
    /// The lines, without their ends.
    pub lines: Vec<String>,
}

/// How a program ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Exit {
    /// It had not, when the recording was made.
    #[default]
    Running,
    /// With this status.
    Status(i32),
    /// By this signal.
    Signal(i32),
    /// It has ended, and only its parent knows how.
    Unknown,
}

/// How host memory is watched.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HeapMode {
    /// Every block and mapping.
    #[default]
    Exact,
    /// Every mapping and large block, and a random sample of the small blocks.
    Sampled,
    /// Not at all.
    Off,
}
