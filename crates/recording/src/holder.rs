//! What keeps a site's objects alive. It is made of names and stacks, and has none of the program's data.

use crate::{Stack, is_default};
use serde::{Deserialize, Serialize};

/// What the search found for a sample of one site's objects.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct HeldBy {
    /// Where the path begins.
    pub kind: HolderKind,
    /// From the holder to the last thing before the object. A cycle's last step leads to its first as well.
    pub path: Vec<Step>,
    /// How many objects were followed.
    pub sampled: u32,
    /// How many of them have this path.
    pub agreeing: u32,
    /// The objects are entries of a container that holds at most so many, such as Python's `lru_cache`. One entry
    /// may have several of them.
    #[serde(skip_serializing_if = "is_default")]
    pub bound: Option<u64>,
    /// The name in Python of what grows. The path's names go on from there into its entries.
    #[serde(skip_serializing_if = "is_default")]
    pub container: Option<String>,
    /// The classes, in Python or C++, of what lies between a name in Python and the objects.
    #[serde(skip_serializing_if = "is_default")]
    pub classes: Vec<String>,
    /// If nothing holds them in a Python process: the packages whose extensions were loaded.
    #[serde(skip_serializing_if = "is_default")]
    pub extensions: Vec<String>,
    /// What is kept is a view of a small part of each object.
    #[serde(skip_serializing_if = "is_default")]
    pub is_view: bool,
}

impl HeldBy {
    /// Whether at least three quarters of the sample have this holder.
    pub fn is_of_most(&self) -> bool {
        u64::from(self.agreeing) * 4 >= u64::from(self.sampled) * 3
    }

    /// The name of the container in Python: `viewer.undo_steps`, or `results in main()`.
    pub fn container_name(&self) -> Option<&str> {
        // An older recording has only the whole path.
        let of_path = || self.path.first()?.name.as_deref()?.split("[…]").next();
        self.container.as_deref().or_else(of_path).filter(|_| self.kind == HolderKind::Python)
    }
}

/// What holds an object in the end. The most telling kind comes first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HolderKind {
    /// A name in Python.
    Python,
    /// A global variable.
    Global,
    /// A thread's stack, or one of its thread-local variables.
    Stack,
    /// A command that has not run yet.
    Command,
    /// Blocks that own each other, and that nothing else points to.
    Cycle,
    /// Nothing: the object is lost, with the blocks of its path.
    #[default]
    Nothing,
}

/// Why a search named no holder.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Unnamed {
    /// Python's objects lead to it, but only by words that may be stale pointers.
    OnlyGuesses,
    /// No name in Python leads to it, and the other holders can't be found without a list of all blocks.
    NoPythonName,
    /// No pointer to it was found, but the program's memory did not stand still.
    WasMoving,
    /// No pointer to it was found, but the blocks from before a fork were not known.
    ParentEnded,
    /// Its handles are small numbers, and no place was found that has them all.
    NumbersNotFound,
}

/// One link of a path.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default)]
pub struct Step {
    /// What sort of thing it is.
    pub kind: StepKind,
    /// A variable's name, a path in Python such as `viewer.undo_steps[…]`, or a block's C++ type.
    #[serde(skip_serializing_if = "is_default")]
    pub name: Option<String>,
    /// The file name of the module that a variable lies in. A name in Python has one only if all of it is the user's.
    #[serde(skip_serializing_if = "is_default")]
    pub module: Option<String>,
    /// Where a block was made, or where a name in Python was last given more to hold.
    #[serde(skip_serializing_if = "is_default")]
    pub stack: Stack,
    /// It stands for a list or a tree of such blocks.
    #[serde(skip_serializing_if = "is_default")]
    pub repeats: bool,
}

/// What sort of thing a step is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StepKind {
    /// A global variable.
    Global,
    /// A thread's stack.
    Stack,
    /// A thread-local variable.
    ThreadLocal,
    /// A chain of names in Python.
    Python,
    /// A heap block or a mapping.
    #[default]
    Block,
}
