//! One program image, and what happened in it besides the making of objects.

use crate::{Amount, Api, Device, Limited, Resource, Site, SiteId, Stack, is_default};
use serde::{Deserialize, Serialize};

/// A process from its fork or exec to its next exec or its end.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Process {
    /// Its process id.
    pub pid: u32,
    /// The path of its program.
    pub executable: String,
    /// It is the process that leakline started.
    pub is_root: bool,
    /// It was still running when the recording ended.
    #[serde(skip_serializing_if = "is_default")]
    pub outlived: bool,
    /// The last value of its logical clock.
    pub events: u64,
    /// The id of the process that it was forked from, if it has run no other program since.
    #[serde(skip_serializing_if = "is_default")]
    pub forked_from: Option<u32>,
    /// The time at which it began to exit, if it got that far.
    #[serde(skip_serializing_if = "is_default")]
    pub exit_began: Option<u64>,
    /// What the agent could not see.
    pub gaps: Vec<Gap>,
    /// The functions of device APIs that it called and that the agent does not know.
    #[serde(skip_serializing_if = "is_default")]
    pub unknown_functions: Vec<String>,
    /// The frameworks whose pools got a hook while it ran, whether or not they handed out a block after that. Formats
    /// before 4 do not say.
    #[serde(skip_serializing_if = "is_default")]
    pub hooked_pools: Option<Vec<String>>,
    /// Its use of the machine over time.
    pub timeline: Vec<Sample>,
    /// The devices that it made contexts on.
    pub devices: Vec<Device>,
    /// Calls that broke an API's rules.
    pub misuses: Vec<Misuse>,
    /// The first device call that failed for lack of memory.
    pub out_of_memory: Option<OutOfMemory>,
    /// What held the devices' memory when it used the most, to within one part in a hundred.
    #[serde(skip_serializing_if = "is_default")]
    pub peak: Option<Peak>,
    /// Its busy threads, if there were from 2 to [`Worker::MOST`] of them.
    #[serde(skip_serializing_if = "is_default")]
    pub busy_threads: Vec<Worker>,
    /// What some recordings have instead: for each thread that did more than load data, the times at which it began and
    /// had done each quarter of its work.
    #[serde(skip_serializing_if = "is_default")]
    pub workers: Vec<[u64; 5]>,
    /// Streams that its threads shared.
    #[serde(skip_serializing_if = "is_default")]
    pub shared_streams: Vec<SharedStream>,
    /// Its Python interpreter.
    #[serde(skip_serializing_if = "is_default")]
    pub python: Option<Python>,
    /// What became of the objects that it had before it was watched, if it was attached to.
    #[serde(skip_serializing_if = "is_default")]
    pub older: Option<Older>,
    /// What the run's limits did to it.
    #[serde(skip_serializing_if = "is_default")]
    pub limited: Limited,
    /// Why its memory could not be searched for what holds its leaks, as a clause.
    #[serde(skip_serializing_if = "is_default")]
    pub not_searched: Option<String>,
    /// Its call sites. In a file they follow it, one a line.
    #[serde(skip)]
    pub sites: Vec<Site>,
}

impl Process {
    /// Whether the bytes of one of its sites are also those of others, through which they are counted. That is so for
    /// what a pool or an allocator divides up, and for objects that are bound to any other memory.
    pub fn is_counted_elsewhere(&self, site: &Site) -> bool {
        let made_at = site.origin.map_or(site, |origin| &self.sites[origin as usize]);
        let lies_in_capacity = made_at.bound_to.is_some_and(|memory| self.sites[memory as usize].is_capacity);
        made_at.is_capacity || site.resource.role() == leakline_model::Role::Bound && !lies_in_capacity
    }
}

/// The objects that a process had before it was watched. Only their ends are seen.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Older {
    /// For each resource, how many had ended by each of some times, in order. An end counts for each resource that it
    /// may have been one of.
    pub ended: Vec<(Resource, Vec<(u64, u64)>)>,
    /// The same count for the heap blocks of whose sizes something is known...
    pub measured: Vec<(u64, u64)>,
    /// ...the bytes that those had at least...
    pub least_bytes: Vec<(u64, u64)>,
    /// ...and at most.
    pub most_bytes: Vec<(u64, u64)>,
}

/// Something that went unseen.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Gap {
    /// A thread could get no ring or no memory.
    LostEvents,
    /// The agent panicked and turned itself off.
    Panic,
    /// The program has a malloc of its own, which comes before the agent's.
    OwnAllocator,
    /// A driver was reached through a loader that the hooks could not enter.
    UnseenLoader(Api),
    /// The program wrote over the shared memory.
    Damaged,
    /// The program was built with a sanitizer, to which its heap was left.
    Sanitizer,
    /// A plugin that was opened with `RTLD_DEEPBIND` has calls that do not pass the hooks.
    DeepBinding,
    /// Python's allocators were set past the agent's wrappers, so small objects went unseen for a while.
    PythonAllocatorSet,
    /// The program uses a device through an API whose objects are not followed.
    Unwatched(Api),
    /// The program may call an API through addresses that it looked up before it was watched.
    OlderPointers(Api),
}

/// The process as the kernel saw it at one moment.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Sample {
    /// The logical clock.
    pub time: u64,
    /// Since the run began.
    pub wall_ms: u64,
    /// Used by the process so far.
    pub cpu_ms: u64,
    /// Its anonymous memory less its live heap. That is cheap to ask for, so from format 6 on every sample has it.
    #[serde(skip_serializing_if = "is_default")]
    pub beside_heap: u64,
    /// Where its resident memory was, if that was looked at.
    #[serde(skip_serializing_if = "is_default")]
    pub memory: Option<Memory>,
    /// On Windows, the same for its commit size.
    #[serde(skip_serializing_if = "is_default")]
    pub commit: Option<Memory>,
    /// The unexplained part of its memory on all devices, if that was looked at.
    #[serde(skip_serializing_if = "is_default")]
    pub device_unexplained: Option<u64>,
    /// What the kernel and the driver counted, if that was looked at. Format 1 does not have it.
    #[serde(skip_serializing_if = "is_default")]
    pub books: Option<Books>,
}

/// A process's bytes as the system counts them, whatever made them. leakline's own are left out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Books {
    /// All that is resident.
    pub resident: u64,
    /// The part of that which no file is behind.
    pub anonymous: u64,
    /// The part that was written to and that no other process has. It grows as a forked worker copies pages.
    pub private: u64,
    /// The part that lies in shared memory.
    pub shared: u64,
    /// What the segments from `shm_open` take, mapped or not: its own, and those that ended processes have left.
    #[serde(skip_serializing_if = "is_default")]
    pub segments: u64,
    /// What is in swap, and so not resident.
    pub swapped: u64,
    /// What it has on all devices, if NVML knows the process.
    #[serde(skip_serializing_if = "is_default")]
    pub device: Option<u64>,
}

/// A process's resident bytes. The parts add up to its RSS.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Memory {
    /// Under live heap blocks.
    pub heap: u64,
    /// Kept by the allocator: freed blocks, and its own bookkeeping.
    pub allocator: u64,
    /// Under the mappings of anonymous and shared memory that the program made.
    pub mappings: u64,
    /// Code, data and other files.
    pub files: u64,
    /// The agent and its rings.
    pub leakline: u64,
    /// What no file was behind when leakline attached, as far as it is still resident.
    #[serde(skip_serializing_if = "is_default")]
    pub older: u64,
    /// The rest: stacks, static data, and whatever was mapped behind the hooks' back.
    pub unexplained: u64,
}

impl Memory {
    /// The RSS.
    pub fn total(&self) -> u64 {
        [self.heap, self.allocator, self.mappings, self.files, self.leakline, self.older, self.unexplained]
            .into_iter()
            .fold(0, u64::saturating_add)
    }
}

/// A Python interpreter.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Python {
    /// Its version.
    pub version: String,
    /// Whether its frames were read.
    pub frames: bool,
    /// Whether the objects in its arenas were seen.
    pub arenas: bool,
    /// The times of its last few full collections.
    pub full_collections: Vec<u64>,
    /// The time at which it began to exit, if it got that far. Since format 3, that is before its `atexit` handlers.
    pub ended: Option<u64>,
}

/// Two threads that took turns on one stream or queue.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SharedStream {
    /// Which of the two it is.
    pub resource: Resource,
    /// Where each thread was.
    pub stacks: [Stack; 2],
    /// How often the second came right after the first.
    pub turns: u64,
}

/// Calls from one stack that broke one rule.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Misuse {
    /// The rule.
    pub kind: MisuseKind,
    /// What kind of object.
    pub resource: Resource,
    /// The call.
    pub stack: Stack,
    /// How often.
    pub count: u64,
    /// Where the object was made, if known.
    pub created: Stack,
    /// Where it was released, or where the other thread was.
    pub other: Stack,
}

/// A rule that was broken.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MisuseKind {
    /// An object was released when the program had no reference left.
    ReleasedTwice,
    /// An object was used after its last release.
    UsedAfterRelease,
    /// Two threads changed an object at once.
    Raced,
    /// A pool handed out a block that overlaps a live one.
    Overlap,
}

/// A failed allocation, and who held the memory at that moment.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct OutOfMemory {
    /// The API of the call.
    pub api: Option<Api>,
    /// The API's error code.
    pub code: i32,
    /// What the call asked for, or 0.
    pub bytes: u64,
    /// The call.
    pub stack: Stack,
    /// How many calls failed in all.
    pub count: u64,
    /// Device memory held in all.
    pub device_bytes: u64,
    /// The sites that held the most, largest first.
    pub holders: Vec<Held>,
}

/// The most device memory that a process had in use. A pool's blocks count, and its spare room does not.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Peak {
    /// The logical clock.
    pub time: u64,
    /// All of it.
    pub bytes: u64,
    /// The sites that held the most, largest first.
    pub holders: Vec<Held>,
}

/// What a site held.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Held {
    /// The site.
    pub site: SiteId,
    /// How much.
    pub amount: Amount,
}

/// A busy thread, and how it got on with its work.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Worker {
    /// Its bit in [`Site::threads`].
    pub bit: u64,
    /// The times at which it began and had done each of some equal parts of its work.
    pub times: Vec<u64>,
    /// How many more blocks it made than it freed.
    pub kept: u64,
    /// It ran no kernels and kept most of its blocks, as one does that loads data.
    pub only_fills: bool,
}

impl Worker {
    /// With more threads than this, one of them ends at any time by chance.
    pub const MOST: usize = 64;
}
