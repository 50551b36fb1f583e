//! What a search is asked, and what it answers.

use leakline_model::{KnownReferences, NameList};
use leakline_recording::{HeldBy, SiteId, Unnamed};

/// What to search for in one process of a snapshot.
pub struct Request<'a> {
    /// The process, as an index into the snapshot.
    pub process: usize,
    /// The sites whose holders are to be found.
    pub wanted: &'a [SiteId],
    /// The sites whose garbage has a cycle to be found.
    pub garbage: &'a [SiteId],
    /// All sites that grow, wanted or not. Their blocks are taken for parts of what is kept, and not for its holder.
    pub growing: &'a [SiteId],
    /// For each of the recording's frames, whether it only allocates for its caller.
    pub plumbing: &'a [bool],
    /// For each of the process's sites, whether it is a driver's bookkeeping, which knows all objects and owns none.
    pub bookkeeping_sites: &'a [bool],
    /// The same for the variables of each of the recording's modules.
    pub bookkeeping_modules: &'a [bool],
    /// What is known of libraries by name.
    pub libraries: Libraries<'a>,
    /// How far to search.
    pub reach: Reach,
    /// Whether the program runs on, so that its memory may have changed since the census.
    pub is_moving: bool,
    /// The search gives up once this says so.
    pub is_too_late: &'a (dyn Fn() -> bool + Sync),
}

/// What is known of libraries by name.
#[derive(Clone, Copy)]
pub struct Libraries<'a> {
    /// The pointers by which native classes own each other.
    pub references: &'a [KnownReferences],
    /// Python classes that own no native memory, whatever they point to.
    pub stateless_classes: &'a NameList,
    /// Python packages that know of every array, and seldom keep one alive.
    pub frameworks: &'a NameList,
    /// The functions of device APIs that make a command, or a callback that waits for one.
    pub command_functions: &'a NameList,
    /// The classes of a notebook's shell.
    pub shell_classes: &'a NameList,
    /// A notebook's variables that lead to its shell.
    pub shell_handles: &'a NameList,
    /// Those in which the shell keeps the results of all cells.
    pub result_caches: &'a NameList,
    /// Its other variables for those results.
    pub result_aliases: &'a NameList,
}

/// How far a search goes. Each takes several times as long as the one before.
#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    /// From the user's variables in Python, with no guess.
    RealReferences,
    /// From the same, with a few guesses.
    UsersVariables,
    /// From the variables of all Python modules and running functions.
    AllOfPython,
    /// As well as that, through every pointer of every block.
    Everything,
}

/// What holds the objects of a site, or why that can't be said.
pub type Answer = Result<HeldBy, Unnamed>;

/// The answers for the sites that a search has come to.
pub type Answers = Vec<(SiteId, Answer)>;

/// Why a search gave nothing.
pub enum Failure {
    /// The process ended meanwhile, or there was no more time. Another search may do better.
    Passing,
    /// Another search would fail too. The text is the reason, as a clause.
    Lasting(String),
}
