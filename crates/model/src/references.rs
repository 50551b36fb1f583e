//! The form in which the verdict's data tells the inspector how the classes of libraries own each other.

use crate::NameList;
use serde::Deserialize;

/// What some classes of a library, in Python or in C++, are known to own.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct KnownReferences {
    /// The owners.
    pub from: NameList,
    /// The C++ classes that they own.
    #[serde(default)]
    pub to: NameList,
    /// What the blocks without a class are that they point to, if they own those too.
    pub plain_blocks: Option<PlainBlocks>,
    /// How far into an owner those pointers lie, if the rest of it may have stale ones.
    pub within_bytes: Option<usize>,
    /// The C++ classes that they own by pointers which may lie past that.
    #[serde(default)]
    pub further_in: NameList,
}

/// What an owner keeps in blocks that have no class.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PlainBlocks {
    /// Numbers, which point to nothing.
    Data,
    /// More of its pointers.
    Arrays,
}
