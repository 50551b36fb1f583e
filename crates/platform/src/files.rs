//! Files and their names.

pub use crate::system::files::{FileId, allocated_bytes, open_without_waiting, os_string, path_of_open_file};

use std::path::Path;

/// Whether two paths lead to one and the same file.
pub fn is_same_file(first: &Path, second: &Path) -> bool {
    FileId::at(first).is_some_and(|id| Some(id) == FileId::at(second))
}
