//! What could not be seen or told, and what bears on the verdict without changing it. Reports put these into words.

use leakline_recording::{Exit, Gap, Resource, Unnamed};
use std::ops::RangeInclusive;

/// Something that stands in the way of *clean*.
#[derive(Clone, Debug, PartialEq)]
pub enum Doubt {
    /// The file ended early.
    CutShort,
    /// No process was watched.
    AgentNeverLoaded,
    /// The process that was attached to never joined.
    AgentNeverAnswered,
    /// The agent could not see something.
    Gap(Gap),
    /// The program crashed or ended with a status other than 0, so the run may not be typical.
    ProgramFailed {
        /// How it ended.
        exit: Exit,
    },
    /// A program was started that no agent can enter.
    Unwatched {
        /// Its entry in `Run::unwatched`, which has the reason too.
        program: String,
    },
    /// A child was still running, so its end was not seen.
    Outlived {
        /// The path of its program.
        executable: String,
        /// Its process id.
        pid: u32,
    },
    /// Processes that had kept more and more were left out of the recording.
    GrowingProcessesLeftOut {
        /// How many.
        count: u64,
    },
    /// The objects in a Python's arenas were not seen.
    PythonObjectsUnseen {
        /// The version of that Python.
        version: String,
    },
    /// A driver ran, though no call passed the hooks.
    Bypassed {
        /// The driver's API.
        api: leakline_model::Api,
        /// The path of the program, if it is not the one that was started.
        child: Option<String>,
    },
    /// A function of a device API was called that the agent does not know.
    UnknownFunction {
        /// Its name.
        name: String,
    },
    /// A framework keeps device memory in its pool, and the hook that is meant to see into that did not bind.
    UnhookedPool {
        /// The name of the framework.
        framework: String,
        /// The setting that turns the pool off.
        setting: String,
    },
    /// A framework's pool can't be seen through.
    OpaquePool {
        /// The name of the framework.
        framework: String,
        /// The setting that turns the pool off.
        setting: String,
        /// What the pool holds.
        bytes: u64,
        /// What it gained during the work.
        grown_bytes: u64,
        /// The name in Python that keeps more and more of the framework's arrays.
        holder: Option<String>,
    },
    /// No repeating work was seen.
    NoLoop,
    /// A piece of code was run once, and has no loop of its own that would tell.
    RanOnce(leakline_recording::Piece),
    /// No repeating work was seen in a sampled heap.
    NoLoopInSample,
    /// No repeating device calls were seen, and the heap was not watched.
    NoDeviceLoop,
    /// The work did not repeat often enough.
    TooFewPasses {
        /// How often it did.
        passes: u64,
        /// How often would have been enough.
        needed: u64,
    },
    /// A loop only filled memory, and little came after it.
    SetUpOnly {
        /// The passes of that loop.
        passes: u64,
    },
    /// A figure that the system keeps went on growing, and no site explains that.
    BookGrows {
        /// The figure.
        book: Book,
        /// By how much it grew.
        bytes: u64,
        /// How fast, if there was a loop.
        bytes_per_pass: Option<f64>,
    },
    /// leakline was held up while the program did most of its work, so the system's figures were not followed.
    HeldUp {
        /// For how long.
        seconds: f64,
    },
    /// A finding can't be called a leak or a plateau yet.
    Undecided {
        /// Why not.
        why: Undecided,
        /// The finding's resource.
        resource: Resource,
        /// The name of the finding's owner.
        owner: String,
    },
    /// Some files of a job can't be read.
    UnreadableRanks {
        /// Indices into [`Job::members`](crate::Job::members).
        members: Vec<usize>,
        /// What reading them gave.
        error: String,
    },
    /// These ranks of a job have no recording.
    MissingRanks(Vec<RangeInclusive<u32>>),
    /// The ends of these members of a job were not recorded, though those of the others were.
    UnfinishedRanks(Vec<usize>),
    /// These members of a job have this doubt.
    OnRanks(Vec<usize>, Box<Doubt>),
}

/// One of the figures that the system keeps about a process's memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Book {
    /// Resident memory under no block or mapping that was seen.
    Unexplained,
    /// Free space inside the heap.
    Allocator,
    /// Shared memory.
    Shared,
    /// All memory without a file behind it, when the heap was not watched.
    Anonymous,
    /// Device memory under no object that was seen.
    Device,
}

/// Why a finding's growth is in doubt.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Undecided {
    /// It is slowing, but far from any bound.
    StillFilling,
    /// It grew steadily, but too few times.
    TooFewSteps,
    /// Commands piled up, and were still waiting at the end.
    NeverDrained,
    /// A pool takes more and more, though no more of it is in use.
    PoolGrows,
    /// The only loop built something small, which the program then gave back.
    BuiltAndFreed,
    /// It grew to the end, but no repeating work was seen.
    GrewWithoutLoop,
    /// The pages of one large block are still being touched. The block's size bounds that.
    BlockFilling,
    /// It is the heap of a runtime with its own garbage collector, which can't be seen into.
    CollectedHeap,
    /// An earlier stretch of work kept much, which is either loading or a leak.
    KeptByEarlierWork,
    /// Objects from before the watching ended meanwhile, and it may only have taken their place.
    MayReplaceOlder,
}

/// A fact that bears on the verdict and does not change it.
#[derive(Clone, Debug, PartialEq)]
pub enum Note {
    /// This entry of `Run::unwatched` could not be entered.
    Unwatched(String),
    /// Host memory was not watched.
    HeapOff,
    /// Some stacks were folded into their callers.
    StacksFolded,
    /// So many small processes were left out of the recording.
    ProcessesLeftOut(u64),
    /// A process was still running when the program ended.
    Outlived {
        /// The path of its program.
        executable: String,
        /// Its process id.
        pid: u32,
    },
    /// The frames of this version of Python can't be read.
    PythonFramesUnread(String),
    /// The passes were counted from a sample, and can be off by this part.
    PassesEstimated(f64),
    /// Much memory is no leak.
    Answer(Answer),
    /// What holds a leak is not known.
    HolderUnknown {
        /// The leak's resource and the name of its owner, unless it is the only leak.
        leak: Option<(Resource, String)>,
        /// Why not.
        why: NoHolder,
    },
    /// The suppression at this file and line matches nothing.
    UnusedSuppression(String),
    /// The leaks of a resource are not within their threshold.
    OverThreshold {
        /// The resource.
        resource: Resource,
        /// The file and line of the threshold.
        place: String,
        /// What is too much.
        excess: Excess,
    },
    /// These ranks of a job have more than one recording.
    RepeatedRanks(Vec<u32>),
    /// These members of a job have this note, and the others do not.
    OnRanks(Vec<usize>, Box<Note>),
    /// The ranks of a job have more notes than were kept.
    MoreOnRanks,
}

/// Much memory that is no leak, and that its user still needs an answer for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Answer {
    /// What it is.
    pub reason: Reason,
    /// How much.
    pub bytes: u64,
    /// Whether it is device memory.
    pub is_on_device: bool,
    /// The file and the line that it is from, or else the function.
    pub line: Option<String>,
}

/// What takes much memory without being a leak.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reason {
    /// It waited for Python's cycle collector.
    Garbage {
        /// The links of the cycle, if that was found.
        cycle: Vec<String>,
    },
    /// It is free space between the heap's live blocks.
    Holes,
    /// A forked worker copied its parent's pages, and was still copying. The parent's size bounds that.
    PagesCopied,
    /// Its holder states a bound.
    Bound {
        /// The holder's name.
        holder: String,
        /// How many entries it holds at most.
        entries: u64,
    },
    /// It is in a known cache.
    Cache {
        /// What that holds.
        holds: String,
        /// How to make it smaller.
        remedy: String,
    },
}

/// Why a leak has no holder.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum NoHolder {
    /// The process could not be searched, for the reason that the recording gives.
    NotSearched(String),
    /// A search came to no name.
    Unnamed(Unnamed),
    /// Only a part of the heap was watched, or none, and the process runs no Python.
    HeapNotExact,
    /// The program freed the objects before a search.
    Freed {
        /// The loop was over sooner than searches come.
        was_brief: bool,
    },
    /// The search did not reach the objects.
    NotFound,
    /// The process ended abruptly before a search.
    EndedEarly {
        /// The loop was over sooner than searches come.
        was_brief: bool,
    },
}

/// How leaks go beyond a threshold.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Excess {
    /// The bytes that leak each pass, and those that are allowed.
    Bytes(f64, u64),
    /// The objects that leak each pass, and those that are allowed.
    Objects(f64, f64),
    /// The threshold allows bytes, and the objects have no size.
    NoSize,
}

impl Doubt {
    /// The text in it that comes from the run, and so may need redacting.
    pub fn text_mut(&mut self) -> Option<&mut String> {
        match self {
            Doubt::Unwatched { program: text }
            | Doubt::Outlived { executable: text, .. }
            | Doubt::PythonObjectsUnseen { version: text }
            | Doubt::Undecided { owner: text, .. }
            | Doubt::UnreadableRanks { error: text, .. } => Some(text),
            Doubt::OpaquePool { holder: text, .. } | Doubt::Bypassed { child: text, .. } => text.as_mut(),
            Doubt::OnRanks(_, doubt) => doubt.text_mut(),
            _ => None,
        }
    }
}

impl Note {
    /// The texts in it that come from the run or the configuration, and so may need redacting.
    pub fn texts_mut(&mut self) -> Vec<&mut String> {
        match self {
            Note::Unwatched(text)
            | Note::Outlived { executable: text, .. }
            | Note::PythonFramesUnread(text)
            | Note::UnusedSuppression(text)
            | Note::OverThreshold { place: text, .. } => vec![text],
            Note::HolderUnknown { leak, why } => {
                let mut texts: Vec<_> = leak.iter_mut().map(|(_, owner)| owner).collect();
                if let NoHolder::NotSearched(reason) = why {
                    texts.push(reason);
                }
                texts
            }
            Note::Answer(Answer { reason, line, .. }) => {
                let names = match reason {
                    Reason::Garbage { cycle } => &mut cycle[..],
                    Reason::Bound { holder, .. } => std::slice::from_mut(holder),
                    _ => &mut [],
                };
                names.iter_mut().chain(line).collect()
            }
            Note::OnRanks(_, note) => note.texts_mut(),
            _ => Vec::new(),
        }
    }
}
