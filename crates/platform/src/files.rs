//! Files and their names: who may change them, how to write one whole or not at all, and how to lock one.

pub use crate::system::files::{
    FileId, KeptFile, allocated_bytes, copy_owner_and_rights, is_name_of_descriptor, open_without_waiting, os_string,
    path_of_open_file, recorded_path, shortened,
};
pub use crate::system::lock::LockedFile;
pub use crate::system::private::{cache_folders, is_private, is_users_or_systems, make_private_folder};
pub use crate::system::staged::StagedFile;

use std::path::Path;

/// Whether two paths lead to one and the same file.
pub fn is_same_file(first: &Path, second: &Path) -> bool {
    FileId::at(first).is_some_and(|id| Some(id) == FileId::at(second))
}
